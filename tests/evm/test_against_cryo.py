"""Every column equals Cryo's, on a real node and on real blocks, but for the differences that docs/evm.md lists."""

from collections import Counter

import pyarrow.parquet
import pytest
import rlp

from sidx import Indexer
from sidx.chains.evm.chain import EVM
from sidx.chains.evm.proofs import _IS_INTEGER, _encoded
from sidx.chains.evm.sources import blocks
from sidx.testing import evm
from tests.shared import needs_shared
from tests.support.anvil import Anvil, compiled, freeze, needs_cryo
from tests.support.evm_node import BLOCK, DIFFS, RECEIPTS, FakeNode
from tests.support.evm_recordings import recorded

pytestmark = pytest.mark.slow

BASIC = ["blocks", "transactions", "logs"]
TRACED = ["traces", "contracts", "native_transfers"]
CHANGES = ["balance_diffs", "code_diffs", "nonce_diffs", "storage_diffs"]
TABLES = {table.name: table for table in EVM.tables}

ANTICS = """
pragma solidity ^0.8.20;
contract Child {
    uint public kept = 7;
    constructor(bool fails) payable { require(!fails); }
    function end(address payable heir) external { selfdestruct(heir); }
}
contract Antics {
    event Did(address indexed who, uint indexed what, bytes how);
    uint counter;
    function payAndRevert(address payable to) external payable { to.transfer(5); new Child(false); revert("no"); }
    function count() external payable { counter ^= 1; emit Did(msg.sender, counter, "odd"); }
    function seen() external view returns (uint) { return counter; }
    function all(address payable to) external payable {
        try this.payAndRevert{value: 7}(to) {} catch {}
        (bool done,) = address(this).delegatecall(abi.encodeCall(this.count, ()));
        require(done && this.seen() < 2);
        try new Child{value: 1}(true) {} catch {}
        new Child{value: 3}(false).end(to);
        new Child{salt: bytes32(block.number)}(false);
        assembly { log0(0, 0) }
    }
}
"""


def plain(value):
    return f"0x{value.hex()}" if isinstance(value, bytes) else value


def cryo_rows(folder, dataset):
    """In sidx's spelling: one exact integer for an amount, and empty text for absent text."""
    rows = [
        row for file in sorted(folder.glob(f"*__{dataset}__*")) for row in pyarrow.parquet.read_table(file).to_pylist()
    ]
    types = {column.name: column.type or "String" for column in TABLES[f"evm_{dataset}"].columns}
    for row in rows:
        for name in list(row):
            value = row.pop(name)
            if name.endswith(("_binary", "_f64", "chain_id")) or name.startswith("total_difficulty"):
                continue
            name = name.removesuffix("_string")
            if isinstance(value, str) and "Int" in types[name]:
                value = int(value)
            row[name] = "" if value is None and "String" in types[name] else plain(value)
    return rows


def corrected(dataset, rows, traces):
    """Cryo's rows, mended by the rules of the docs. `traces` are Cryo's own."""
    failed = [(t["transaction_hash"], f"{t['trace_address']}_".lstrip("_")) for t in traces if t["error"]]
    live = [
        trace
        for trace in traces
        if not any(
            trace["transaction_hash"] == tx and f"{trace['trace_address']}_".startswith(path) for tx, path in failed
        )
    ]
    if dataset == "native_transfers":
        moved = [t for t in live if t["action_value"] and t["action_call_type"] not in ("delegate_call", "call_code")]
        return [row for row, trace in zip(rows, traces, strict=True) if any(trace is each for each in moved)]
    if dataset == "contracts":
        created = [trace for trace in traces if trace["result_address"]]
        rows = [row for row, trace in zip(rows, created, strict=True) if any(trace is each for each in live)]
        return [row | {"code_hash": row["init_code_hash"], "init_code_hash": row["code_hash"]} for row in rows]
    if dataset in CHANGES:
        return [row for row in rows if row["from_value"] != row["to_value"]]
    return rows


def compare(indexer, url, datasets, first, last, folder):
    """The number of rows of each dataset: Cryo's, and then sidx's."""
    freeze(url, datasets, first, last, folder)
    indexer.ingest(url, first, last, datasets=datasets, force=True)
    counts = {}
    for dataset in datasets:
        theirs = cryo_rows(folder, dataset)
        expected = corrected(dataset, theirs, cryo_rows(folder, "traces"))
        names = sorted(theirs[0]) if theirs else ["block_number"]
        found = indexer.writer().rows(
            f"SELECT {', '.join(names)} FROM evm_{dataset} WHERE block_number BETWEEN {first} AND {last}"
        )
        wanted = Counter(tuple(row[name] for name in names) for row in expected)
        assert (Counter(found) - wanted, wanted - Counter(found)) == ({}, {}), (dataset, names)
        counts[dataset] = len(theirs), len(found)
    return counts


@pytest.fixture(scope="module")
def indexer(tmp_path_factory):
    with Indexer(db=str(tmp_path_factory.mktemp("db")), network="evm:31337") as opened:
        yield opened


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with Anvil() as anvil:
        antics = anvil.deploy(compiled(ANTICS, tmp_path_factory.mktemp("solidity"))["Antics"])
        payee, listed = evm.account("payee"), [{"address": antics, "storageKeys": ["0x" + "00" * 32] * 3}] * 2
        anvil.send(antics, "all(address)", payee, value=100)
        anvil.send(antics, "all(address)", payee, value=100, type="0x1", gasPrice=hex(10**10), accessList=listed)
        anvil.send(antics, "payAndRevert(address)", payee, value=9, may_fail=True)
        anvil.send(payee, b"\x01", value=2**70, type="0x0", gasPrice=hex(10**10))
        anvil.send(payee, b"\x80")
        yield anvil


@needs_cryo
def test_on_a_real_node(indexer, node, tmp_path):
    counts = compare(indexer, node.url, [*BASIC, *TRACED, *CHANGES], 1, node.head, tmp_path)
    assert all(ours for _, ours in counts.values())
    assert counts["contracts"][0] > counts["contracts"][1] == 5
    assert counts["balance_diffs"][0] > counts["balance_diffs"][1]


def test_the_tracers_of_a_real_node_give_what_its_trace_methods_do(indexer, node, monkeypatch):
    def load():
        indexer.ingest(node.url, 1, node.head, datasets=[*BASIC, *TRACED, *CHANGES], force=True)
        shown = {"traces": "* EXCEPT (error, action_gas, result_gas_used, result_output, result_code, result_address)"}
        shown |= {"contracts": "* EXCEPT create_index"}
        return {
            name: sorted(
                indexer.writer().rows(f"SELECT {shown.get(name, '*')} FROM evm_{name} WHERE block_number < 99")
            )
            for name in [*BASIC, *TRACED, *CHANGES]
        }

    direct = load()
    monkeypatch.setattr(blocks, "METHODS", {reply: methods[-1:] for reply, methods in blocks.METHODS.items()})
    assert load() == direct


def test_the_encoded_sizes_are_those_of_a_real_nodes_raw_transactions(indexer, node):
    indexer.ingest(node.url, 1, node.head, datasets=BASIC)
    sizes = indexer.writer().rows("SELECT transaction_hash, n_rlp_bytes FROM evm_transactions WHERE block_number < 99")
    assert len(sizes) == node.head
    assert sizes == [(each, len(node.rpc("eth_getRawTransactionByHash", each)) // 2 - 1) for each, _ in sizes]


@needs_cryo
@needs_shared
@pytest.mark.parametrize(
    ("number", "datasets"),
    [
        *((number, BASIC) for number in (4370006, 11098450, 15753009, 17053184, 18000000)),
        *((number, [*TRACED, *CHANGES]) for number in (1000004, 2000044, 4417196, 6452018, 17073191)),
        (15537394, ["blocks", *TRACED]),
    ],
)
def test_on_a_real_block(indexer, tmp_path, number, datasets):
    with FakeNode([recorded(number)], "evm:31337") as fake:
        counts = compare(indexer, fake.url, datasets, number, number, tmp_path)
    assert counts[datasets[1 if "blocks" in datasets else 0]][1] > 0
    if number == 17073191:
        assert counts["native_transfers"] == (799, 105)


@needs_shared
def test_prestates_of_a_real_block_give_its_state_diffs(indexer, tmp_path):
    def load(without):
        folder = evm.write_recordings(tmp_path / without, [recorded(17073191, without=[without])])
        indexer.ingest(folder, datasets=CHANGES, force=True)
        return [
            sorted(indexer.writer().rows(f"SELECT * FROM evm_{name} WHERE block_number = 17073191")) for name in CHANGES
        ]

    direct = load("debug_traceBlockByNumber.prestateTracer")
    assert load(DIFFS) == direct
    assert sum(map(len, direct)) >= 785


@needs_shared
@pytest.mark.parametrize("number", [19900000, 22431084, 22431088, 23223655])
def test_the_encoded_sizes_of_a_real_blocks_transactions_add_up_to_its_size(indexer, tmp_path, number):
    """These have blobs and authorizations, where Cryo is wrong or has no answer."""
    block = recorded(number).replies[BLOCK]
    receipts = [
        {"transactionHash": tx["hash"], "blockHash": block["hash"], "gasUsed": "0x0", "cumulativeGasUsed": "0x0"}
        for tx in block["transactions"]
    ]
    evm.write_recordings(tmp_path, [recorded(number)._replace(replies={BLOCK: block, RECEIPTS: receipts})])
    with Indexer(db=indexer.settings.db, skip_proofs=["gas", "bloom"]) as lenient:
        lenient.ingest(tmp_path, datasets=["transactions"], force=True)
    found = indexer.writer().rows(
        f"SELECT n_rlp_bytes, transaction_type FROM evm_transactions WHERE block_number = {number}"
    )

    header = len(_encoded({name: block.get(name) for name in _IS_INTEGER}))
    body = sum(len(rlp.encode(bytes(size))) if kind else size for size, kind in found)
    withdrawals = [
        [*(int(w[name], 16) for name in ("index", "validatorIndex", "amount")), bytes(20)] for w in block["withdrawals"]
    ]
    content = header + len(rlp.encode(bytes(body))) + 1 + len(rlp.encode(withdrawals))
    assert len(rlp.encode(bytes(content))) == int(block["size"], 16)
