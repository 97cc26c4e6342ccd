"""What becomes of a node's replies: the proofs, malformed values, and faults that other indexers have had."""

import json

import pytest
import zstandard

from sidx import Indexer
from sidx.chains.evm.proofs import HASH, PROOFS, has_true_hash
from sidx.chains.evm.sources import open_sources
from sidx.errors import SourceError, SourceUnavailableError
from sidx.lake import lake_owners
from sidx.ranges import Spans
from sidx.sources.base import SourceOptions
from sidx.testing import evm
from tests.shared import needs_shared
from tests.support.evm_lake import ALICE, BOB, DATASETS, TOKEN, VAULT, busy_chain, rows_of
from tests.support.evm_node import BLOCK, DIFFS, FRAMES, RECEIPTS, TRACES, FakeNode
from tests.support.evm_recordings import RECORDINGS, recorded

NEEDED = {BLOCK: "blocks", RECEIPTS: "logs", TRACES: "traces", DIFFS: "balance_diffs"}


@pytest.fixture(scope="module")
def indexer(tmp_path_factory):
    with Indexer(db=str(tmp_path_factory.mktemp("db")), network="ethereum", source_retries=1) as opened:
        yield opened


@pytest.fixture
def load(indexer, tmp_path):
    """Loads blocks from recordings, and gives a function that selects from their rows."""

    def load(blocks, *datasets):
        indexer.ingest(evm.write_recordings(tmp_path, blocks), datasets=datasets)
        within = f"block_number BETWEEN {blocks[0].number} AND {blocks[-1].number}"
        return lambda columns, name, order="ALL": indexer.writer().rows(
            f"SELECT {columns} FROM evm_{name} WHERE {within} ORDER BY {order}"
        )

    return load


def read(indexer, source, datasets, network="evm:1", **options):
    """The blocks that the reader passes, and its error."""
    db, passed = indexer.writer(), []
    [opened] = open_sources([source], network, SourceOptions(**options))
    try:
        for batch in db.chain.reader(db, frozenset(datasets)).read(opened, opened.available(), lambda _: None):
            passed += [header.ledger for header in batch.headers]
    except SourceError as error:
        return passed, str(error)
    return passed, None


def setting(*path_and_value):
    *path, last, value = path_and_value

    def change(result):
        inner = result
        for step in path:
            inner = inner[step]
        inner[last] = value(inner[last]) if callable(value) else value
        return result

    return change


def changed(chain, method, change, place=-1):
    chain[place].replies[method] = change(chain[place].replies[method])
    return chain


def one_block(*parts):
    chain = busy_chain(0)
    chain.add(*parts)
    return chain


OTHER_HASH = "0x" + "ab" * 32
BROKEN = [
    ("does not give its hash", BLOCK, setting("gasLimit", "0x1")),
    ("used gas, and has no transactions", BLOCK, setting("transactions", [])),
    ("receipts are not those", RECEIPTS, lambda receipts: receipts[1:]),
    ("receipts are not those", RECEIPTS, setting(1, "blockHash", OTHER_HASH)),
    ("does not add up", RECEIPTS, setting(0, "gasUsed", "0x1")),
    ("does not add up", RECEIPTS, setting(1, "cumulativeGasUsed", "0x1")),
    ("not numbered from 0", RECEIPTS, setting(0, "logs", lambda logs: logs[1:])),
    ("bloom filter", RECEIPTS, setting(1, "logs", [])),
    ("traces are not those", TRACES, lambda traces: []),
    ("traces are not those", TRACES, setting(2, "blockHash", OTHER_HASH)),
    ("other children", TRACES, lambda traces: traces[:1] + traces[2:]),
    ("state diffs are not those", DIFFS, lambda diffs: diffs[:1]),
]


def test_every_proof_has_a_case():
    assert all(any(words in proof.failure for words, *_ in BROKEN) for proof in (*PROOFS, HASH))


@pytest.mark.parametrize(("words", "method", "change"), BROKEN)
def test_a_block_that_fails_a_proof_is_not_passed(indexer, tmp_path, words, method, change):
    chain = changed(busy_chain(1), method, change)
    passed, error = read(indexer, evm.write_recordings(tmp_path, chain), [NEEDED[method]])
    assert not passed
    assert f"block {chain[0].number}: " in error
    assert words in error


def test_a_proof_can_be_turned_off_by_the_name_in_its_message(indexer, tmp_path):
    folder = evm.write_recordings(tmp_path, chain := changed(busy_chain(1), RECEIPTS, setting(1, "logs", [])))
    _, error = read(indexer, folder, ["logs"])
    assert error.index("Try again, or use another node") < error.index('add "bloom" to the setting skip_proofs')
    assert read(indexer, folder, ["logs"], skip_proofs=["bloom"]) == ([chain[0].number], None)


def test_the_hash_is_not_checked_on_an_unknown_chain(indexer, tmp_path):
    folder = evm.write_recordings(tmp_path, chain := changed(busy_chain(1), BLOCK, setting("gasLimit", "0x1")))
    assert read(indexer, folder, ["blocks"], network="evm:7") == ([chain[0].number], None)


@pytest.mark.parametrize(
    ("words", "method", "change"),
    [
        ("`log.data`", RECEIPTS, setting(0, "logs", 0, "data", "0xzz")),
        ("`log.data`", RECEIPTS, setting(0, "logs", 0, "data", "0x123")),
        ("`log.data`", RECEIPTS, setting(0, "logs", 0, "data", None)),
        ("`log.address`", RECEIPTS, setting(0, "logs", 0, "address", "0x1234")),
        ("`log.topics[2]`", RECEIPTS, setting(0, "logs", 0, "topics", 1, "0x12")),
        ("`gasUsed`", RECEIPTS, setting(0, "gasUsed", "0x1" + "0" * 16)),
        ("`gasUsed`", RECEIPTS, setting(0, "gasUsed", 21000)),
        ("not the shape", RECEIPTS, lambda receipts: {"receipts": receipts}),
        ("not the shape", TRACES, setting(0, "subtraces", "many")),
        ("`stateDiff`", DIFFS, setting(0, "stateDiff", ALICE, "balance", {"?": "0x1"})),
        ("holds null", RECEIPTS, lambda _: None),
    ],
)
def test_a_malformed_value_is_named(indexer, tmp_path, words, method, change):
    chain = changed(busy_chain(1), method, change)
    passed, error = read(indexer, evm.write_recordings(tmp_path, chain), [NEEDED[method]])
    assert not passed
    assert words in error


def test_the_blocks_before_a_malformed_one_are_passed_though_the_engine_stops_reading(indexer, tmp_path):
    chain = busy_chain(3)
    chain.add(evm.raw_log(TOKEN, 1, data=bytes(3 << 20)))
    changed(chain, RECEIPTS, lambda _: "no receipts", place=2)
    passed, error = read(indexer, evm.write_recordings(tmp_path, chain), ["logs"])
    assert passed == [chain[0].number, chain[1].number]
    assert f"block {chain[2].number}: " in error


def test_the_hashes_of_a_contracts_two_codes_are_not_swapped(load):
    select = load(one_block(evm.creation(VAULT, code=b"runs", init=b"makes")), "contracts")
    hashes = tuple(f"0x{evm.keccak(code).hex()}" for code in (b"runs", b"makes"))
    assert select("code_hash, init_code_hash", "contracts") == [hashes]


def test_wide_numbers_are_exact(load):
    chain = one_block(evm.call(BOB, value=2**256 - 1))
    select = load(changed(chain, TRACES, setting(0, "action", "gas", "0x7fffffffffffffff")), "traces")
    assert select("action_gas, action_value", "traces") == [(2**63 - 1, 2**256 - 1)]


def test_what_a_prestate_leaves_out_is_not_taken_for_zero(load):
    chain, word = one_block(evm.call(BOB)), lambda value: f"0x{value:064x}"
    states = {
        "pre": {
            ALICE: {"balance": "0x5", "nonce": 1, "code": "0xef", "storage": {word(1): word(8)}},
            VAULT: {"balance": "0x3"},
        },
        "post": {ALICE: {"nonce": 2, "codeHash": f"0x{evm.keccak(b'').hex()}"}, BOB: {"balance": "0x3"}},
    }
    del chain[0].replies[DIFFS]
    chain[0].replies["debug_traceBlockByNumber.prestateTracer"] = [{"result": states}]
    select, columns = (
        load(chain, "balance_diffs", "nonce_diffs", "code_diffs", "storage_diffs"),
        "address, from_value, to_value",
    )
    assert select(columns, "balance_diffs") == sorted([(VAULT, 3, 0), (BOB, 0, 3)])
    assert select(columns, "nonce_diffs") == [(ALICE, 1, 2)]
    assert select(columns, "code_diffs") == [(ALICE, "0xef", "0x")]
    assert select(columns, "storage_diffs") == [(ALICE, word(8), word(0))]


END, PAYMENT = evm.call(VAULT, inside=[evm.selfdestruct(BOB, 3)]), evm.call(VAULT, value=1)
UNDONE = evm.call(BOB, inside=[END], reverts=True)


def shown_as_deleted(*calls):
    chain = one_block(evm.call(TOKEN, inside=calls))
    del chain[0].replies[DIFFS], chain[0].replies[TRACES]
    states = {"pre": {VAULT: {"balance": "0x3", "code": "0xef"}, BOB: {}}, "post": {BOB: {"balance": "0x1"}}}
    chain[0].replies["debug_traceBlockByNumber.prestateTracer"] = [{"result": states}]
    return chain


@pytest.mark.parametrize("more", [(), ("traces",)])
@pytest.mark.parametrize(
    ("calls", "is_deleted"),
    [([END], True), ([UNDONE, END], True), ([UNDONE], False), ([evm.call(VAULT, kind="staticcall"), UNDONE], False)],
)
def test_a_prestate_deletes_a_contract_only_if_its_selfdestruct_lasted(load, calls, is_deleted, more):
    select = load(shown_as_deleted(*calls), "balance_diffs", "code_diffs", *more)
    assert select("address, to_value", "balance_diffs") == sorted([(BOB, 1), *[(VAULT, 0)] * is_deleted])
    assert select("address, to_value", "code_diffs") == [(VAULT, "0x")] * is_deleted


@pytest.mark.parametrize("other", [PAYMENT, evm.call(ALICE, inside=[evm.selfdestruct(VAULT, 1)])])
def test_changes_that_a_prestate_hides_stop_the_job(load, other):
    with pytest.raises(SourceError, match=f"hides how transaction 0x.* changed {VAULT}"):
        load(shown_as_deleted(other, UNDONE), "balance_diffs")


def test_since_cancun_a_contract_that_is_shown_as_deleted_lives_on(load):
    chain = shown_as_deleted(END)
    chain[0].replies[BLOCK]["parentBeaconBlockRoot"] = "0x" + "01" * 32
    with pytest.raises(SourceError, match=f"changed {VAULT}, which outlived its selfdestruct"):
        load(chain, "code_diffs")


@pytest.mark.parametrize("method", [TRACES, FRAMES])
def test_traces_that_lack_the_selfdestruct_do_not_take_a_deletion_back(load, method):
    chain = shown_as_deleted(END)
    if method == TRACES:
        chain[0].replies[TRACES] = one_block(evm.call(TOKEN, inside=[UNDONE, END]))[0].replies[TRACES][:-1]
        for trace in chain[0].replies[TRACES]:
            trace["transactionHash"] = chain[0].tx_hashes[0]
    else:
        del chain[0].replies[FRAMES][0]["result"]["calls"]
    with pytest.raises(SourceError, match=f"are too few to show whether it deleted {VAULT}"):
        load(chain, "code_diffs")


def test_a_deleted_account_may_end_at_null_as_on_nethermind(load):
    chain = one_block(evm.transaction(evm.call(BOB), evm.state_diff(VAULT, balance=(3, 4))))
    account = {"balance": {"*": {"from": "0x3", "to": None}}, "code": {"*": {"from": "0xef", "to": None}}}
    changed(chain, DIFFS, setting(0, "stateDiff", {VAULT: account | {"nonce": "=", "storage": {}}}))
    select = load(chain, "balance_diffs", "code_diffs")
    assert select("from_value, to_value", "balance_diffs") == [(3, 0)]
    assert select("from_value, to_value", "code_diffs") == [("0xef", "0x")]


def test_an_empty_reply_is_asked_for_again_and_never_committed(indexer):
    chain = busy_chain(3)
    first, second, third = (block.number for block in chain)
    with FakeNode(chain) as node:
        node.tamper(RECEIPTS, second, lambda receipts: [], times=1)
        node.tamper(RECEIPTS, third, lambda receipts: [each | {"logs": []} for each in receipts])
        with pytest.raises(SourceUnavailableError, match=f"block {third}: its bloom filter"):
            indexer.ingest(node.url, first, datasets=["logs"])
    assert lake_owners(indexer.writer()).complete & Spans.between(first, third) == Spans.of([first, second])
    assert [row[0] for row in rows_of(indexer.writer(), chain, ["logs"])["logs"]] == [first] * 3 + [second] * 3


@pytest.mark.parametrize("lacks", [FRAMES, TRACES])
def test_value_that_never_moved_is_no_transfer_and_an_undone_creation_no_contract(load, lacks):
    failing = evm.call(TOKEN, value=1, reverts=True)
    undone = evm.call(VAULT, value=7, reverts=True, inside=[failing, evm.call(BOB, value=5), evm.creation(TOKEN)])
    borrowed = evm.call(VAULT, value=100, kind="delegatecall", inside=[evm.selfdestruct(ALICE, 2)])
    chain = one_block(evm.call(TOKEN, value=100, inside=[undone, borrowed]), evm.call(BOB, value=3))
    del chain[0].replies[lacks]
    select = load(chain, "traces", "contracts", "native_transfers")
    moved = select("transfer_index, to_address, value", "native_transfers")
    assert moved == [(0, TOKEN, 100), (6, ALICE, 2), (7, BOB, 3)]
    assert select("1", "contracts") == []
    paths = select("trace_address, is_undone", "traces", "transaction_index, trace_index")
    assert [path for path, is_undone in paths if is_undone] == ["0", "0_0", "0_1", "0_2"]


def test_calls_as_deep_as_the_machine_allows_are_read_from_frames(load, tmp_path):
    chain = one_block(evm.call(BOB))
    frame = json.dumps(chain[0].replies.pop(FRAMES)[0]["result"]).removesuffix("}")
    del chain[0].replies[TRACES]
    nested = f'{frame},"calls":[' * 1024 + frame + "}" + "]}" * 1024
    (tmp_path / f"{chain[0].number}.{FRAMES}.json").write_text(f'[{{"result":{nested}}}]')
    assert load(chain, "traces")("count()", "traces") == [(1025,)]


def test_two_rewards_both_stay_and_are_of_no_transaction(load):
    chain = one_block(evm.call(BOB))
    reward = {"type": "reward", "blockHash": chain[0].hash, "subtraces": 0, "traceAddress": [], "result": None}
    chain[0].replies[TRACES] += [
        reward | {"action": {"author": ALICE, "rewardType": kind, "value": "0x2"}} for kind in ("block", "uncle")
    ]
    select = load(chain, "traces", "native_transfers")
    assert select("action_reward_type, transaction_index, transaction_hash", "traces")[1:] == [
        ("reward", None, ""),
        ("uncle", None, ""),
    ]
    assert select("from_address, to_address", "native_transfers") == [("0x" + "00" * 20, ALICE)] * 2


def test_a_receipt_without_a_status_does_not_tell_of_failure(load):
    chain = one_block(evm.call(BOB), evm.call(BOB), evm.call(BOB, reverts=True))
    chain[0].replies[RECEIPTS][0]["root"] = OTHER_HASH
    del chain[0].replies[RECEIPTS][0]["status"]
    assert load(chain, "transactions")("success", "transactions", "transaction_index") == [(None,), (True,), (False,)]


def test_logs_of_no_transaction_are_kept(load):
    chain = busy_chain(1)
    receipts = chain[0].replies[RECEIPTS]
    own = {"transactionHash": chain[0].hash, "transactionIndex": "0x2"}
    logs = [receipts[1]["logs"][0] | own | {"logIndex": "0x3"}]
    receipts.append(receipts[1] | own | {"gasUsed": "0x0", "cumulativeGasUsed": "0x0", "logs": logs})
    select = load(chain, "transactions", "logs")
    assert select("count()", "transactions") == [(2,)]
    assert select("log_index, transaction_hash", "logs")[2:] == [(2, chain[0].tx_hashes[1]), (3, chain[0].hash)]


def test_since_amsterdam_the_receipts_gas_need_not_be_the_headers(indexer, tmp_path):
    chain = busy_chain(2)
    for block in chain:
        block.replies[BLOCK] |= {"gasUsed": "0xfffff", "blockAccessListHash": OTHER_HASH, "slotNumber": "0x1"}
    changed(chain, RECEIPTS, setting(0, "gasUsed", "0x1"))
    passed, error = read(indexer, evm.write_recordings(tmp_path, chain), ["logs"])
    assert passed == [chain[0].number]
    assert "does not add up" in error


@pytest.mark.parametrize("lacks", [FRAMES, TRACES])
@pytest.mark.parametrize(("sender", "passes"), [("0x" + "00" * 20, True), (ALICE, False)])
def test_only_a_state_sync_may_go_untraced(indexer, tmp_path, lacks, sender, passes):
    chain = busy_chain(1)
    del chain[0].replies[lacks]
    changed(chain, BLOCK, setting("transactions", lambda txs: [*txs, txs[0] | {"hash": OTHER_HASH, "from": sender}]))
    passed, _ = read(indexer, evm.write_recordings(tmp_path, chain), ["traces", "balance_diffs"])
    assert passed == [chain[0].number] * passes


def test_times_come_from_the_reply_and_not_from_stored_blocks(load):
    select = load(chain := busy_chain(2), "logs")
    assert select("1", "blocks") == []
    assert select("DISTINCT block_timestamp", "logs") == [(block.time,) for block in chain]


def test_hex_in_upper_case_gives_the_same_rows(indexer, load):
    chain = busy_chain(1)
    changed(chain, RECEIPTS, setting(0, "logs", 0, "address", lambda text: "0x" + text[2:].upper()))
    assert load(chain, "logs")("address", "logs", "log_index")[0] == (TOKEN,)


@needs_shared
@pytest.mark.parametrize(
    ("chain", "network", "number", "datasets"),
    [
        ("ethereum", "evm:1", 0, DATASETS),
        ("ethereum", "evm:1", 4370006, ["transactions", "logs", "traces"]),
        ("ethereum", "evm:7", 4306306, ["transactions", "logs"]),
        ("base-goerli", "evm:84531", 1041847, ["transactions", "logs", "traces"]),
        ("arbitrum-sepolia", "evm:421614", 185232421, ["blocks", "transactions", "logs", "withdrawals"]),
        ("gnosis", "evm:100", 20000000, ["blocks", "withdrawals"]),
    ],
)
def test_real_blocks_pass_by_default(indexer, tmp_path, chain, network, number, datasets):
    folder = evm.write_recordings(tmp_path, [recorded(number, chain)])
    assert read(indexer, folder, datasets, network) == ([number], None)


@needs_shared
def test_real_headers_give_their_hashes_and_no_longer_once_changed():
    files = [*RECORDINGS.glob(f"ethereum/*.{BLOCK}.*"), *RECORDINGS.glob(f"gnosis/[34]*.{BLOCK}.*")]
    blocks = [zstandard.decompress(path.read_bytes()) for path in files]
    assert len(blocks) > 10
    assert all(map(has_true_hash, blocks))
    assert not any(has_true_hash(block.replace(b'"gasLimit":"0x', b'"gasLimit":"0x1')) for block in blocks)


@pytest.mark.parametrize(
    ("save", "words"),
    [
        (lambda text: text.encode("utf-8-sig"), None),
        (lambda text: json.dumps(json.loads(text), indent=2).replace("\n", "\r\n").encode(), None),
        (lambda text: text.encode("utf-16"), "Save it as UTF-8"),
        (lambda text: text[:-9].encode(), "damaged or cut off"),
        (lambda text: b"", "damaged or cut off"),
        (lambda text: f'{{"jsonrpc":"2.0","id":1,"result":{text}}}'.encode(), "only its `result`"),
    ],
)
def test_a_recording_as_people_save_it(indexer, tmp_path, save, words):
    path = evm.write_recordings(tmp_path, chain := busy_chain(1)) / f"{chain[0].number}.{BLOCK}.json"
    path.write_bytes(save(path.read_text()))
    passed, error = read(indexer, tmp_path, ["blocks"])
    assert (passed, error) == ([chain[0].number], None) if words is None else words in error and path.name in error


def test_loose_files_make_one_source_and_one_that_is_absent_is_named(indexer, tmp_path):
    number = busy_chain(1)
    folder, number = evm.write_recordings(tmp_path, number), number[0].number
    block, receipts = (folder / f"{number}.{method}.json" for method in (BLOCK, RECEIPTS))
    with pytest.raises(SourceError, match=f"there is no {receipts.name}"):
        indexer.ingest(block, datasets=["logs"])
    assert indexer.ingest([block, receipts], datasets=["logs"]).events == 3
