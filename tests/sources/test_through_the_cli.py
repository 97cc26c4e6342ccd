"""Whole synthetic ledgers, from each kind of source to the lake."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from types import ModuleType

import pytest

from sidx.registry import plugin_manager
from sidx.testing import builders as b
from tests.support.rpc_server import Http, RpcServer

EVENTS = """
SELECT ledger, ledger_close_time, tx_hash, tx_index, op_index, event_index, contract_id, topics_xdr, body_xdr
FROM soroban_events ORDER BY ALL
"""


@pytest.fixture(scope="module")
def chain():
    chain = b.Chain(first=1000)
    for amount in range(4):
        chain.add(b.event(b.contract(1), "a", "b", "c", "d", "e", amount, data=amount))
    return chain


@pytest.fixture
def expected(sidx, chain, workdir):
    b.write_lake(workdir / "lake", chain, ledgers_per_batch=2)
    sidx("ingest", "lake", "--db", "from-directory")
    rows = sidx.rows(EVENTS, "--db", "from-directory")
    assert len(rows) == 4
    return rows


def metas(chain):
    return {sequence: ledger.meta.to_xdr_bytes() for sequence, ledger in enumerate(chain, 1000)}


def test_a_bucket_gives_the_rows_of_a_directory(sidx, expected, minio, workdir):
    files = {str(path.relative_to(workdir)): path for path in (workdir / "lake").rglob("*") if path.is_file()}
    minio.put(bucket := minio.new_bucket(), files)
    sidx("ingest", f"s3://{bucket}/lake")
    assert sidx.rows(EVENTS) == expected


def test_an_event_file_gives_the_rows_of_a_directory(sidx, expected, chain):
    Path("events.jsonl").write_text("\n".join(b.event_lines(chain)))
    sidx("ingest", "events.jsonl")
    assert sidx.rows(EVENTS) == expected


def test_a_node_gives_the_rows_of_a_directory_and_names_its_retention(sidx, expected, chain):
    with RpcServer(metas(chain)) as node:
        refusal = sidx("ingest", node.url, "--from", 990, code=1).stderr
    assert "ledger 990 is outside the RPC's retention window; it holds 1000-1003" in refusal
    assert sidx.rows(EVENTS) == expected


def test_follow_gives_up_on_a_url_that_serves_a_web_page(sidx):
    with RpcServer({}) as node:
        node.outage = Http(200, b"<html>")
        assert "Check that this is the URL of a Stellar RPC" in sidx("follow", node.url, code=1).stderr


def test_the_source_in_the_docs_gives_the_rows_of_a_directory(sidx, expected, chain):
    page = (Path(__file__).parents[2] / "docs" / "sources.md").read_text()
    plugin = ModuleType("sidx_sqlite")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], vars(plugin))
    with closing(sqlite3.connect("ledgers.sqlite")) as connection, connection:
        connection.execute("CREATE TABLE ledgers (sequence, meta)")
        connection.executemany("INSERT INTO ledgers VALUES (?, ?)", metas(chain).items())
    plugin_manager().register(plugin)
    try:
        sidx("ingest", "ledgers.sqlite")
    finally:
        plugin_manager().unregister(plugin)
    assert sidx.rows(EVENTS) == expected
