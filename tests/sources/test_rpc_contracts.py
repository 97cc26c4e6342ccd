"""`getEvents`: the test node keeps to stellar-rpc's limits, and the client outlasts the faults of a real one."""

import json

import pytest

from sidx.chains.stellar.sources.rpc_contracts import NodeContracts
from sidx.errors import SourceError, SourceUnavailableError
from sidx.ranges import Span
from sidx.sources import SourceOptions
from sidx.sources.rpc_client import RpcClient
from sidx.testing import builders as b
from tests.support.rpc_server import Http, RpcError, serving

TOKEN, OTHER = b.contract("token"), b.contract("other")
END_OF_LEDGER = "-4294967295"


@pytest.fixture
def node():
    chain = b.Chain(first=100)
    chain.add(b.deployment(TOKEN, b.wasm_hash(1)), b.event(TOKEN, "made"), b.event(OTHER, "made"))
    chain.add(b.transaction(b.event(TOKEN, "one"), b.event(TOKEN, "two"), fee=100))
    chain.add(b.upgrade(TOKEN, b.wasm_hash(1), b.wasm_hash(2)))
    with serving(chain) as served:
        served.chain = chain
        yield served


def events(node, **params):
    return node.answer("getEvents", {"filters": [{"contractIds": [TOKEN]}]} | params)


def test_pages_follow_one_another_and_the_last_ends_with_the_scan(node):
    first = events(node, startLedger=100, pagination={"limit": 3})
    second = events(node, pagination={"limit": 3, "cursor": first["cursor"]})
    expected = [each for each in map(json.loads, b.event_lines(node.chain)) if each["contractId"] == TOKEN]
    assert first["events"] + second["events"] == expected
    assert (first["cursor"], second["cursor"]) == (expected[2]["id"], f"{(103 << 32) - 1:019}{END_OF_LEDGER}")
    assert [each["ledger"] for each in events(node, startLedger=100, endLedger=101)["events"]] == [100]


def test_a_scan_ends_after_ten_thousand_ledgers_with_an_empty_page(node):
    node.ledgers |= {30_000: node.ledgers[102]}
    page = events(node, startLedger=103)
    assert (page["events"], page["cursor"]) == ([], f"{(10_103 << 32) - 1:019}{END_OF_LEDGER}")


@pytest.mark.parametrize(
    ("params", "refusal"),
    [
        ({"startLedger": 100}, "within the ledger range: 101 - 102"),
        ({"startLedger": 103}, "within the ledger range: 101 - 102"),
        ({"startLedger": 101, "filters": [{"contractIds": [TOKEN] * 6}]}, "maximum 5 contract IDs"),
        ({"startLedger": 101, "filters": [{}] * 6}, "maximum 5 filters"),
        ({"startLedger": 101, "pagination": {"limit": 10_001}}, "must not exceed 10000"),
        ({"endLedger": 102, "pagination": {"cursor": f"{101 << 32}-0"}}, "cannot both be set"),
    ],
)
def test_what_a_node_refuses(node, params, refusal):
    node.retention = 2
    with pytest.raises(RpcError, match=refusal):
        events(node, **params)


def loaded(node):
    client = RpcClient(node.url, "a Stellar RPC", SourceOptions(rpc_rate_limit=1e9))
    pages = NodeContracts(client).events(Span(100, 102), [TOKEN])
    return [ledger for page in pages for ledger in page["ledger"].to_pylist()]


def test_a_balancer_may_pass_on_to_a_node_that_lacks_the_newest_ledger(node, pauses):
    newest = node.ledgers.pop(102)
    node.before_answer = lambda: len(node.requests) > 3 and node.ledgers.setdefault(102, newest)
    assert loaded(node) == [100, 101, 101, 102]
    assert [request["params"]["startLedger"] for request in node.requests] == [100, 102, 102, 102]


@pytest.mark.parametrize("cause", ["database is locked\ndb read failed for requested parameter", "disk I/O error"])
def test_a_failing_database_is_an_outage_although_its_code_blames_the_request(node, pauses, cause):
    node.faults.extend([RpcError(-32600, cause)] * 2)
    assert loaded(node) == [100, 101, 101, 102]
    node.outage = RpcError(-32600, cause)
    with pytest.raises(SourceUnavailableError, match=cause):
        loaded(node)


@pytest.mark.parametrize(("fault", "requests"), [(RpcError(-32602, "filter 1 invalid"), 1), (Http(503), 6)])
def test_a_wrong_request_is_made_once_and_no_outage_has_its_tries_twice(node, pauses, fault, requests):
    node.outage = fault
    with pytest.raises(SourceError):
        loaded(node)
    assert len(node.requests) == requests
