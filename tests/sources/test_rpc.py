import base64
import json
import logging
import threading
import traceback

import pytest
import requests

from sidx.chains.stellar.networks import PUBNET, TESTNET
from sidx.chains.stellar.sources import open_sources
from sidx.errors import SourceError, SourceUnavailableError
from sidx.ranges.spans import Span, Spans
from sidx.sources import SourceOptions, SourceStoppedError, is_outage, is_worth_retrying
from tests.shared import LEDGERS, needs_shared
from tests.support.minio import free_port
from tests.support.rpc_server import DROP, HANG, Http, RpcError, RpcServer, header_fields
from tests.support.sep54 import ledgers_read, stand_in


@pytest.fixture
def node():
    with RpcServer({ledger: stand_in(ledger) for ledger in range(100, 150)}) as server:
        yield server


def opened(url, **options):
    (source,) = open_sources([url], PUBNET, SourceOptions(**{"rpc_rate_limit": 1e9} | options))
    return source


@pytest.fixture
def source(node, pauses):
    """It has proven its network, so the next request is the test's."""
    source = opened(node.url)
    source.latest()
    node.requests.clear()
    return source


def test_the_window_is_read_in_pages(node, source):
    assert source.available() == Spans.between(100, 149)
    assert ledgers_read(source, 105, 149) == list(range(105, 150))
    assert [request["params"]["startLedger"] for request in node.requests[1:]] == [105, 120, 140]


def test_a_short_or_empty_page_is_not_the_end_and_a_long_one_is_cut(node, source):
    pages = [[], [100], [101, 102, 103]]
    node.faults.extend({"ledgers": [node.item(ledger) for ledger in page], "cursor": "140"} for page in pages)
    assert ledgers_read(source, 100, 102) == [100, 101, 102]


def test_a_page_that_skips_a_ledger_is_refused(node, source):
    node.faults.append({"ledgers": [node.item(100), node.item(102)]})
    with pytest.raises(SourceUnavailableError, match="sent ledger 102 where 101 was due"):
        ledgers_read(source, 100, 101)


def test_a_nodes_smaller_limit_is_adopted(node, source):
    node.largest_page, node.longest_reply = 7, 5
    assert ledgers_read(source, 100, 149) == list(range(100, 150))


def test_a_page_that_takes_the_node_too_long_is_halved(node, source):
    node.faults.extend([RpcError(-32001, "request exceeded processing limit threshold")] * 3)
    assert ledgers_read(source, 100, 103) == [100, 101, 102, 103]
    assert [request["params"]["pagination"]["limit"] for request in node.requests] == [4, 2, 1, 1, 3]


def test_the_tip_is_an_outage_that_ends(node, source):
    with pytest.raises(SourceUnavailableError, match="ledger 150 has not reached the RPC yet"):
        ledgers_read(source, 149, 150)
    node.ledgers[150] = stand_in(150)
    assert (source.latest(), ledgers_read(source, 149, 150)) == (150, [149, 150])


@pytest.mark.parametrize("faults", [[], [RpcError(-32600, "worded in another way")]])
def test_a_ledger_outside_retention_is_named(node, source, faults):
    node.faults.extend(faults)
    with pytest.raises(
        SourceError, match="ledger 90 is outside the RPC's retention window; it holds 100-149"
    ) as caught:
        ledgers_read(source, 90, 110)
    assert not isinstance(caught.value, SourceUnavailableError)
    assert source.available(Span(90, 110)) == Spans.between(100, 110)
    assert source.why_missing(Span(90, 99)) == str(caught.value)


def test_an_archive_serves_older_ledgers_when_they_are_asked_for(node, source):
    node.retention = 10
    assert source.available() == Spans.between(140, 149)
    assert source.available(Span(120, 200)) == Spans.between(120, 149)
    assert source.available(Span(50, 200)) == Spans.between(100, 149)


def test_another_network_is_refused_before_any_ledger(node):
    node.passphrase = TESTNET
    with pytest.raises(SourceError, match="another network: 'Test SDF"):
        ledgers_read(opened(node.url), 100, 100)
    assert [request["method"] for request in node.requests] == ["getNetwork"]


PASSING_FAULTS = [Http(503), Http(504), Http(429), Http(200, b"<html>"), Http(404), RpcError(-32001, "slow"), DROP]


@pytest.mark.parametrize("fault", PASSING_FAULTS, ids=str)
def test_an_outage_is_retried_with_backoff_and_then_named(node, source, pauses, fault):
    node.faults.extend([fault] * 5)
    assert ledgers_read(source, 100, 101) == [100, 101]
    assert len(pauses) == 5
    assert pauses == sorted(pauses)
    node.outage = fault
    with pytest.raises(SourceUnavailableError, match=node.url):
        source.latest()


def test_a_request_whose_tries_are_spent_is_an_outage_that_no_outer_loop_repeats(node, source):
    node.faults.extend([Http(503)] * 6)
    with pytest.raises(SourceUnavailableError, match="HTTP 503") as caught:
        source.latest()
    assert (is_outage(caught.value), is_worth_retrying(caught.value)) == (True, False)
    assert is_worth_retrying(SourceUnavailableError("from a source that has no retries of its own"))


def test_retry_after_is_obeyed(node, source, pauses):
    node.faults.append(Http(429, headers=[("Retry-After", "17")]))
    assert (source.latest(), pauses) == (149, [17])


def test_requests_are_spaced_by_the_rate_limit(node, pauses):
    ledgers_read(opened(node.url, rpc_rate_limit=0.001), 100, 149)
    assert pauses == pytest.approx([1000, 2000, 3000], abs=100)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Http(401), "credentials in the URL are wrong"),
        (RpcError(-32601, "method not found"), "getLedgers failed: method not found"),
        ({"ledgers": [{"sequence": 100, "metadataXdr": "A?=="}]}, "ledger 100 is damaged"),
    ],
)
def test_a_lasting_fault_is_named_at_once(node, source, pauses, fault, cause):
    node.faults.append(fault)
    with pytest.raises(SourceError, match=cause):
        ledgers_read(source, 100, 100)
    assert pauses == []


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Http(200, b"<html>"), "not a Stellar RPC's"),
        (Http(200, b'{"error": {"message": "no such route"}}'), "not a Stellar RPC's"),
        ({"chainId": 1}, "not a Stellar RPC's"),
        (Http(404), "HTTP 404"),
        (Http(501), "HTTP 501"),
        (Http(302, headers=[("Location", "/elsewhere")]), "HTTP 302"),
    ],
)
def test_a_url_that_has_never_answered_as_an_rpc_is_no_outage(node, fault, cause):
    node.outage = fault
    with pytest.raises(SourceError, match=f"{cause}. Check that this is the URL") as caught:
        opened(node.url).latest()
    assert (type(caught.value), len(node.requests)) == (SourceError, 1)


def test_https_to_a_plain_port_is_no_outage(node):
    with pytest.raises(SourceError, match=r"the connection failed: \[SSL.*Check that this is the URL"):
        opened(node.url.replace("http", "https"), source_retries=0, source_timeout=2).latest()


@pytest.mark.parametrize("fault", [Http(503), DROP, RpcError(-32603, "starting")], ids=str)
def test_a_node_that_is_still_starting_is_waited_for(node, pauses, fault):
    node.faults.append(fault)
    assert opened(node.url).latest() == 149


def test_silence_and_a_closed_port_are_outages(node):
    node.outage = HANG
    with pytest.raises(SourceUnavailableError, match=r"no answer within 0\.05 s"):
        opened(node.url, source_timeout=0.05, source_retries=0).latest()
    with pytest.raises(SourceUnavailableError, match="Connection refused"):
        opened(f"http://127.0.0.1:{free_port()}", source_retries=0).latest()


@pytest.mark.parametrize("outage", [HANG, Http(503, headers=[("Retry-After", "60")])], ids=["hanging", "waiting"])
def test_stopping_ends_a_request(node, outage):
    node.outage, stop = outage, threading.Event()
    threading.Timer(0.1, stop.set).start()
    with pytest.raises(SourceStoppedError):
        opened(node.url, stop=stop, source_timeout=600).latest()


@pytest.mark.parametrize(
    "fault", [*PASSING_FAULTS, Http(403), RpcError(-32600, "bad /v1/s3cr3t-path?key=s3cr3t-query")], ids=str
)
def test_the_urls_secrets_are_sent_and_never_shown(node, pauses, caplog, fault):
    caplog.set_level(logging.DEBUG)
    node.outage = fault
    url = node.url.replace("//", "//user:s3cr3t-word@") + "/v1/s3cr3t-path?key=s3cr3t-query"
    source = opened(url, source_retries=1)
    with pytest.raises(SourceError) as caught:
        source.latest()
    assert "s3cr3t" not in source.name + caplog.text + "".join(traceback.format_exception(caught.value))
    assert node.requests[0]["path"] == "/v1/s3cr3t-path?key=s3cr3t-query"
    assert node.requests[0]["authorization"] == "Basic " + base64.b64encode(b"user:s3cr3t-word").decode()


@needs_shared
@pytest.mark.parametrize("name", ["getLedgers-testnet-36233.json", "getLedgers-empty-ledgers-10-11.json"])
def test_the_test_server_answers_as_recorded_nodes_did(name, pauses):
    recorded = json.loads((LEDGERS / "rpc" / name).read_text())["result"]
    metas = {item["sequence"]: base64.b64decode(item["metadataXdr"]) for item in recorded["ledgers"]}
    window = dict.fromkeys(range(recorded["oldestLedger"], recorded["latestLedger"] + 1))
    params = {"startLedger": min(metas), "pagination": {"limit": len(metas)}}
    with RpcServer(window | metas, describe=header_fields) as node:
        served = requests.post(node.url, json={"jsonrpc": "2.0", "id": 1, "method": "getLedgers", "params": params})
        assert served.json()["result"] == {key: recorded[key] for key in recorded if not key.endswith("CloseTime")}
        node.faults.extend([None, recorded])
        (page,) = opened(node.url).objects(Span(min(metas), max(metas)))
        assert page.read()[12:] == b"".join(metas.values())
