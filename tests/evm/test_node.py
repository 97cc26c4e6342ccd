"""Nodes as they really are. Nothing here needs a database but the search."""

import json
import logging
import socket
import threading

import pytest

from sidx.chains.choosing import open_store
from sidx.chains.evm.replies import REPLIES
from sidx.chains.evm.sources import open_sources, searching
from sidx.chains.stellar.networks import PUBNET
from sidx.chains.stellar.sources import open_sources as open_stellar
from sidx.errors import OTHER_NETWORK, SourceError, SourceUnavailableError
from sidx.lake.keeping import create_tables
from sidx.ranges import Span, Spans
from sidx.sources import retrying
from sidx.sources.base import LedgerGoneError, SourceOptions
from sidx.testing import evm
from tests.support.evm_lake import TOKEN, TRANSFER, VAULT, add_busy_block, busy_chain
from tests.support.evm_node import BLOCK, DIFFS, RECEIPTS, TRACES, FakeNode
from tests.support.rpc_server import Http, RpcError, RpcServer

KEY = "s3cr3t-key"
WHOLE = Span(0, 39)


@pytest.fixture(scope="module")
def chain():
    return busy_chain(WHOLE.count, first=0)


@pytest.fixture
def node(chain):
    with FakeNode(chain) as fake:
        yield fake


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """They are noted, and not waited for."""
    noted = []
    monkeypatch.setattr(retrying.Requester, "pause", lambda self, seconds: noted.extend([seconds] * (seconds > 0)))
    return noted


def opened(node, network="evm:1", **options):
    [source] = open_sources([f"{node.url}/v3/{KEY}"], network, SourceOptions(**options))
    return source


def replies(source, span=WHOLE, names=REPLIES):
    return [
        block.fault or {name: json.loads(bytes(reply)) for name, reply in block.replies.items()}
        for block in source.blocks(span, names)
    ]


def served(blocks):
    methods = dict(zip(REPLIES, (BLOCK, RECEIPTS, TRACES, DIFFS), strict=True))
    return [{name: block.replies[method] for name, method in methods.items()} for block in blocks]


def test_all_datasets_take_fewer_than_five_calls_a_block_and_no_pause(node, chain, pauses):
    assert replies(opened(node)) == served(chain)
    assert node.calls.total() < 4.2 * len(chain)
    assert not pauses


def test_a_rate_limit_that_the_user_set_holds_for_a_local_node(node, pauses):
    replies(opened(node, rpc_rate_limit=10))
    assert pauses


def test_receipts_are_asked_for_one_by_one_if_need_be(node, chain):
    node.without = {RECEIPTS}
    assert replies(opened(node), Span(1, 9)) == served(chain[1:10])
    assert node.calls[RECEIPTS] == 1


def test_call_frames_stand_in_for_traces(node, chain):
    node.without = {TRACES}
    [found] = replies(opened(node), Span(5, 5), ["block", "traces"])
    outlines = [
        [(each["transactionHash"], each["traceAddress"], each["action"]["value"]) for each in traces]
        for traces in (found["traces"], chain[5].replies[TRACES])
    ]
    assert outlines[0] == outlines[1]


@pytest.mark.parametrize(
    "refusal",
    [
        RpcError(-32601, "no"),
        RpcError(-32600, "trace_block is not available on the Free tier"),
        Http(403, b'{"jsonrpc":"2.0","id":1,"error":{"code":-32052,"message":"Method is not allowed"}}'),
    ],
)
def test_a_node_without_any_way_to_trace_is_told_so(node, refusal):
    (source := opened(node)).latest()
    node.faults += [bytes, refusal, refusal]
    with pytest.raises(SourceError, match=r"traces of block 5: .*trace_block.*debug_traceBlockByNumber") as caught:
        replies(source, Span(5, 5), ["block", "traces"])
    assert not isinstance(caught.value, SourceUnavailableError)


@pytest.mark.parametrize("limit", [0, 3])
def test_batches_shrink_to_what_the_node_takes(node, chain, limit):
    node.batch_limit = limit
    assert replies(opened(node)) == served(chain)
    assert sum(size > limit for size in node.batches) <= 4 * 3


@pytest.mark.parametrize(
    "fault",
    [
        Http(429, headers=(("Retry-After", "7"),)),
        Http(413),
        Http(502, b"<html>Bad gateway</html>"),
        Http(200, b"<html>Sign in</html>"),
        Http(200),
        RpcError(-32005, "daily request count exceeded, request rate limited"),
        lambda body: body[: len(body) // 2],
        lambda body: json.dumps(json.loads(body)[:2]).encode(),
        lambda body: body.replace(b'"result"', b'"error":{"code":-32003,"message":"response too large"},"x"', 1),
    ],
)
def test_a_passing_fault_in_a_batch_loses_nothing(node, chain, fault):
    source = opened(node)
    replies(source, Span(1, 1))
    node.faults.append(fault)
    assert replies(source) == served(chain)
    assert not node.faults


def test_a_rate_limit_in_a_successful_reply_is_waited_out(node, pauses):
    node.faults += [RpcError(429, "slow down")] * 2
    assert opened(node).latest() == WHOLE.last
    assert len(pauses) == 2


def test_a_lasting_fault_is_an_outage_and_never_shows_the_key(node, caplog):
    caplog.set_level(logging.DEBUG)
    (source := opened(node, source_retries=1)).latest()
    node.faults += [RpcError(-32000, f"project {KEY} is over its budget")] * 2
    with pytest.raises(SourceUnavailableError, match="over its budget") as caught:
        source.latest()
    assert "budget" in caplog.text
    assert KEY not in f"{caught.value} {caplog.text} {source.name}"


def test_a_closed_port_is_an_outage():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        url = f"http://me:{KEY}@127.0.0.1:{probe.getsockname()[1]}"
    with pytest.raises(SourceUnavailableError, match="Connection refused") as caught:
        open_sources([url], "evm:1", SourceOptions(source_retries=0))[0].latest()
    assert KEY not in str(caught.value)


def test_a_node_that_lags_is_not_taken_for_a_pruned_one(node, chain):
    node.lag = 2
    assert replies(opened(node), Span(37, 39)) == [*served(chain[37:38]), *[f"{BLOCK} gives null"] * 2]


def test_a_reorg_between_calls_is_noticed_though_state_diffs_do_not_name_their_block(node, chain):
    add_busy_block(other := chain.fork(1))
    assert other[-1].tx_hashes == chain[-1].tx_hashes
    node.before_answer = lambda method, _: method == DIFFS and setattr(node, "chain", other)
    assert replies(opened(node), Span(39, 39), ["block", "diffs"]) == ["it was replaced while it was read"]


def test_pruned_blocks_are_not_on_offer(node):
    node.pruned = {BLOCK: 17}
    source = opened(node)
    assert source.available() == Spans.between(17, 39)
    assert "has pruned block 3: the first that it has is 17" in source.why_missing(Span(3, 16))


@pytest.mark.parametrize("method", [RECEIPTS, TRACES])
def test_pruned_replies_name_the_first_block_that_has_them(node, method):
    node.pruned = {method: 23}
    with pytest.raises(LedgerGoneError, match=rf"pruned block 2 \({method} failed.*the first that it has is 23"):
        replies(opened(node), Span(2, 30))


@pytest.mark.parametrize(
    "words",
    [
        "required historical state unavailable (reexec=128)",
        "historical state is not available",
        "state at block #2 is pruned",
        "old data not available due to pruning",
        "seek with txNum=5 but data before txNum=90 is not available",
    ],
)
def test_pruned_state_is_recognised_in_the_words_of_geth_reth_and_erigon(node, words):
    def refuse(method, params):
        if method == TRACES and int(params[0], 16) < 23:
            raise RpcError(-32000, words)

    node.before_answer = refuse
    with pytest.raises(LedgerGoneError, match="the first that it has is 23"):
        replies(opened(node), Span(2, 2))


def test_a_node_of_another_chain_is_refused(node):
    with pytest.raises(SourceError, match=r"of ethereum \(evm:1\), not of gnosis.*--network evm:1,") as caught:
        opened(node, "evm:100").latest()
    assert caught.value.code == OTHER_NETWORK


def test_each_kind_of_node_is_recognised_in_the_place_of_the_other(node):
    with RpcServer({}) as stellar, pytest.raises(SourceError, match="is a Stellar RPC, not an EVM node"):
        opened(stellar).latest()
    with pytest.raises(SourceError, match=r"is an EVM node.*Give --network evm:1,"):
        open_stellar([node.url], PUBNET)[0].latest()


@pytest.mark.parametrize(("confirmations", "latest"), [(0, 39), (12, 27), (39, 0), (40, None)])
def test_the_latest_block_is_the_head_less_the_confirmations(node, confirmations, latest):
    source = opened(node, confirmations=confirmations)
    assert source.latest() == latest
    assert source.available() == (Spans() if latest is None else Spans.between(0, latest))


@pytest.mark.parametrize("confirmations", [0, 3])
def test_an_idle_poll_is_one_call_and_sees_a_reorg_that_keeps_the_height(node, chain, confirmations):
    source = opened(node, confirmations=confirmations)

    def poll():
        return f"0x{source.hash_of(source.latest()).hex()}"

    assert poll() == chain[-1 - confirmations].hash
    node.calls.clear()
    poll()
    assert node.calls.total() == 1
    (other := chain.fork(5)).add_empty(5)
    node.chain = other
    assert poll() == other[-1 - confirmations].hash
    assert source.hash_of(40) is None


def test_only_a_remote_node_is_polled_at_a_rhythm(node):
    class Stop(threading.Event):
        def wait(self, seconds):
            waits.append(seconds)

    waits, local, remote = [], opened(node), opened(node)
    remote._client.is_local = False
    for source in (local, remote):
        source.latest()
        source.wait(39, Stop())
    assert waits[0] <= 0.1 < waits[1]


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with open_store(str(tmp_path_factory.mktemp("db")), "evm:1") as store:
        create_tables(store)
        yield store


@pytest.mark.parametrize("has_log_times", [False, True])
def test_a_search_stores_logs_with_their_times(node, chain, db, has_log_times):
    node.has_log_times, attempt = has_log_times, 1 + has_log_times
    topic = evm.log(TOKEN, TRANSFER, TOKEN, TOKEN, 0).topics[0]
    [(span, batch)] = opened(node).search(Span(0, 9), [TOKEN, VAULT], [topic])
    assert (span, batch.store(db, "_kept_evm_logs", attempt, {})) == (Span(0, 9), dict.fromkeys(range(1, 10), 1))
    stored = db.rows(f"SELECT ledger_close_time, transaction_hash FROM _kept_evm_logs WHERE _attempt = {attempt}")
    assert stored == [(block.time, block.tx_hashes[0]) for block in chain[1:10]]
    assert node.calls[BLOCK] == (2 if has_log_times else 11)


@pytest.mark.parametrize("limit", [{"longest_range": 7}, {"most_logs": 20}])
def test_a_search_goes_down_in_ranges_that_the_node_allows(node, limit):
    vars(node).update(limit)
    found = list(opened(node).search(WHOLE, [], []))
    spans = [span for span, _ in found]
    assert [span.last for span in spans] == [39, *(span.first - 1 for span in spans[:-1])]
    assert sorted(number for _, batch in found for number in batch.blocks) == list(range(1, 40))
    assert node.calls["eth_getLogs"] <= len(found) + 3


def test_a_search_does_not_believe_a_reply_of_a_round_length(node, monkeypatch):
    monkeypatch.setattr(searching, "_ROUND_COUNTS", (30,))
    assert [span for span, _ in opened(node).search(Span(1, 10), [], [])] == [Span(6, 10), Span(1, 5)]


def test_a_search_does_not_trust_a_node_that_lags(node):
    node.lag = 1
    with pytest.raises(SourceUnavailableError, match="does not have block 39"):
        next(opened(node).search(WHOLE, [TOKEN], []))


@pytest.mark.parametrize("method", [BLOCK, RECEIPTS])
def test_a_search_goes_as_far_as_a_pruned_node_does_and_then_says_so(node, method):
    node.pruned, spans = {method: 17}, []
    with pytest.raises(LedgerGoneError, match="the first that it has is 17"):
        spans.extend(span for span, _ in opened(node).search(WHOLE, [TOKEN], []))
    assert Spans(spans) == Spans.between(17, 39)


def test_empty_blocks_do_not_hide_that_receipts_are_pruned():
    chain = busy_chain(1, first=0)
    for _ in range(10):
        chain.add_empty(3)
        add_busy_block(chain)
    with FakeNode(chain) as node:
        node.receipts_from, spans = 21, []
        with pytest.raises(LedgerGoneError, match="the first that it has is 21"):
            spans.extend(span for span, _ in opened(node).search(Span(0, 40), [TOKEN], []))
        assert Spans(spans) == Spans.between(21, 40)
        with pytest.raises(LedgerGoneError, match="the first that it has is 21"):
            replies(opened(node), Span(4, 4), ["block", "receipts"])


def test_a_search_does_not_trust_a_node_without_any_receipts(node):
    node.receipts_from = WHOLE.count
    with pytest.raises(SourceUnavailableError, match="has no receipts from block 1 on"):
        next(opened(node).search(WHOLE, [TOKEN], []))


def test_a_search_takes_more_contracts_than_one_filter_may_name(node):
    between = [f"0x{int(min(TOKEN, VAULT), 16) + step:040x}" for step in range(1, node.most_addresses)]

    def logs(contracts):
        [(_, batch)] = opened(node).search(Span(5, 5), contracts, [])
        return sorted(log["logIndex"] for log in json.loads(batch.blocks[5]["receipts"])[0]["logs"])

    assert logs([TOKEN, *between, VAULT]) == logs([TOKEN, VAULT]) == ["0x0", "0x1"]
