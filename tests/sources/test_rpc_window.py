"""`ingest` takes all that a node serves. Ledgers 1000 to 1299 close a minute apart, from 2026-01-01 on."""

from datetime import timedelta

import pytest

from sidx.testing import builders as b
from tests.support.rpc_server import RpcServer

STORED = "SELECT min(sequence), max(sequence), count() FROM ledgers"


@pytest.fixture(scope="module")
def metas():
    return {each.sequence: each.meta.to_xdr_bytes() for each in b.Chain(interval=timedelta(minutes=1)).add_empty(300)}


@pytest.fixture
def node(metas, workdir, monkeypatch):
    monkeypatch.setenv("SIDX_RPC_RATE_LIMIT", "1e9")
    with RpcServer(metas) as server:
        yield server


@pytest.mark.parametrize("bounds", [[], ["--from", "2025-12-31"]], ids=["no start", "an earlier date"])
def test_a_window_that_slides_with_every_request_is_loaded_without_a_gap(sidx, node, bounds):
    node.before_answer = lambda: node.ledgers.pop(min(node.ledgers))
    assert "left their source before they could be read" in sidx("ingest", node.url, *bounds).stderr
    [(first, last, count)] = sidx.rows(STORED)
    assert first < min(node.ledgers)
    assert (last, count) == (1299, 1300 - first)
    assert "No gaps" in sidx("validate").stdout


def test_a_named_ledger_that_slides_away_is_a_failure_after_the_rest_is_loaded(sidx, node):
    node.before_answer = lambda: node.requests[-1]["method"] == "getLedgers" and node.ledgers.pop(1000, None)
    assert "ledger 1000 is outside the RPC's retention" in sidx("ingest", node.url, "--from", 1000, code=1).stderr
    assert sidx.rows(STORED) == [(1001, 1299, 299)]


def test_a_node_that_is_behind_gives_its_window(sidx, node):
    node.is_behind, node.retention = True, 64
    sidx("ingest", node.url)
    assert sidx.rows(STORED) == [(1236, 1299, 64)]


@pytest.mark.parametrize("claims_all_history", [False, True])
def test_bounds_reach_into_the_lake_behind_a_node(sidx, node, claims_all_history):
    node.retention, node.claims_all_history = 64, claims_all_history
    assert "(1000-1009)" in sidx("ingest", node.url, "--to", 1009).stdout
    assert "(1060-1120)" in sidx("ingest", node.url, "--from", "2026-01-01T01:00", "--to", "2026-01-01T02:00").stdout
    sidx("ingest", node.url, "--from", "2026-01-01")
    assert sidx.rows(STORED) == [(1000, 1299, 300)]
    refusal = sidx("ingest", node.url, "--from", 2, code=1)
    assert "Skipped 300 ledgers" in refusal.stdout
    assert "ledger 2 is outside the RPC's retention window; it holds 1000-1299" in refusal.stderr
