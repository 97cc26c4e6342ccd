"""The eleven tables have cryo-indexer's columns, types and spelling."""

import re
from collections import Counter

import pyarrow.parquet
import pytest

from sidx.cryo.views import COLUMNS, create_views
from sidx.indexer import Indexer
from sidx.testing import evm
from tests.cryo.synthetic import ALICE, NETWORK, TOKEN
from tests.support.anvil import Anvil, freeze, needs_anvil, needs_cryo
from tests.support.evm_node import FakeNode

DIFF = "block_number UInt32, transaction_index UInt32, transaction_hash, address"
# As cryo-indexer has them. `A>B` is a type that is widened here.
THEIRS = {
    "blocks": "block_number UInt32, block_hash, parent_hash, uncles_hash, author, state_root, transactions_root, "
    "receipts_root, gas_used UInt64, gas_limit UInt64, extra_data, logs_bloom, timestamp UInt32, size UInt64, "
    "mix_hash, nonce, base_fee_per_gas UInt64>UInt256, withdrawals_root",
    "transactions": "block_number UInt32, transaction_index UInt64, transaction_hash, nonce UInt64, from_address, "
    "to_address, value_*, input, gas_limit UInt64, gas_used UInt64, gas_price UInt64>UInt256, "
    "transaction_type UInt32, max_priority_fee_per_gas UInt64>UInt256, max_fee_per_gas UInt64>UInt256, success UInt8, "
    "n_input_bytes UInt32, n_input_zero_bytes UInt32, n_input_nonzero_bytes UInt32, n_rlp_bytes UInt32, "
    "timestamp UInt32, r, s, v UInt32>UInt64, block_hash",
    "logs": "block_number UInt32, block_hash, transaction_index UInt32, log_index UInt32, transaction_hash, address, "
    "topic0, topic1, topic2, topic3, data, n_data_bytes UInt32",
    "contracts": "block_number UInt32, block_hash, create_index UInt32, transaction_hash, contract_address, deployer, "
    "factory, init_code, code, init_code_hash, n_init_code_bytes UInt32, n_code_bytes UInt32, code_hash",
    "native_transfers": "block_number UInt32, block_hash, transaction_index UInt32, transfer_index UInt32, "
    "transaction_hash, from_address, to_address, value_*",
    "traces": "action_from, action_to, action_value, action_gas UInt32>UInt64, action_input, action_call_type, "
    "action_init, action_reward_type, action_type, result_gas_used UInt32>UInt64, result_output, result_code, "
    "result_address, trace_address, subtraces UInt32, transaction_index UInt32, transaction_hash, "
    "block_number UInt32, block_hash, error",
    "balance_diffs": f"{DIFF}, from_value_*, to_value_*",
    "code_diffs": f"{DIFF}, from_value, to_value",
    "nonce_diffs": f"{DIFF}, from_value UInt64, to_value UInt64",
    "storage_diffs": f"{DIFF}, slot, from_value, to_value",
    "withdrawals": "block_number UInt32, block_hash, withdrawals_root, withdrawal_index, validator_index, address, "
    "amount",
}
AMOUNT = 2**200 + 256
LACKING_IN_CRYO = "block_timestamp uncles_hash gas_limit mix_hash nonce withdrawals_root r s v n_data_bytes"


@pytest.fixture(scope="class")
def db(tmp_path_factory):
    chain = evm.Chain(first=0, network=NETWORK)
    chain.add_empty(1)
    inner = evm.call(ALICE, b"", inside=[evm.call(TOKEN, b"", kind="staticcall"), evm.call(TOKEN, b"", reverts=True)])
    call = evm.call(TOKEN, b"\0\xab\0", value=AMOUNT, inside=[inner, evm.raw_log(TOKEN, 7)])
    chain.add(evm.transaction(call), evm.withdrawal(ALICE, 0xA0B))
    with FakeNode(chain) as node, Indexer(tmp_path_factory.mktemp("views") / "db", NETWORK) as indexer:
        indexer.ingest(node.url, 0, 1, datasets=COLUMNS)
        create_views(indexer.writer(), 100, renew=True)
        yield indexer.writer()


class TestOnSyntheticBlocks:
    @pytest.mark.parametrize("table", THEIRS)
    def test_columns_and_types(self, db, table):
        spelt_out = re.sub(r"(\w+)_\*", r"\1_binary, \1_string, \1_f64 Float64", THEIRS[table])
        columns = [[*re.sub(r"\w+>", "", each).split(), "String"][:2] for each in spelt_out.split(", ")]
        expected = [(name, f"Nullable({kind})") for name, kind in [*columns, ("chain_id", "UInt64")]]
        expected += [] if table == "blocks" else [("block_timestamp", "DateTime64(0, 'UTC')")]
        assert [row[:2] for row in db.rows(f"DESCRIBE (SELECT * FROM {table} FINAL)")] == expected

    def test_columns_that_a_star_leaves_out(self, db):
        [row] = db.rows(
            "SELECT toTypeName(block_timestamp), block_timestamp = timestamp, "
            "abs(insert_version / 1e9 - toUnixTimestamp(now())) < 3600 FROM blocks WHERE block_number = 1"
        )
        assert row == ("DateTime", True, True)

    def test_spelling(self, db):
        assert db.rows(
            "SELECT to_address, input, value_binary, value_string, value_f64, chain_id FROM transactions"
        ) == [(TOKEN[2:], "00ab00", f"{AMOUNT:064x}", str(AMOUNT), float(AMOUNT), 31337)]
        assert db.rows("SELECT topic0, topic1, data FROM logs") == [(f"{7:064x}", None, None)]
        assert db.rows("SELECT withdrawal_index, address, amount FROM withdrawals") == [("0x0", ALICE, "0xa0b")]
        assert db.rows("SELECT trace_address, action_call_type, action_value, error FROM traces ORDER BY 1") == [
            ("0", "call", "0", None),
            ("0_0", "static_call", "0", None),
            ("0_1", "call", "0", "Reverted"),
            (None, "call", str(AMOUNT), None),
        ]

    @pytest.mark.parametrize("table", ["blocks", "logs", "traces"])
    def test_a_filter_on_the_block_reaches_the_primary_key(self, db, table):
        plan = "\n".join(
            line for (line,) in db.rows(f"EXPLAIN indexes = 1 SELECT * FROM {table} WHERE block_number = 1")
        )
        assert re.search(r"PrimaryKey\s+Keys:\s+ledger\s+Condition: .*ledger.* in \[1, 1\]", plan)


def as_loaded(value):
    """What cryo-indexer's loader makes of one of Cryo's values."""
    return (value.hex() if isinstance(value, bytes) else value) if value not in (b"", "") else None


@pytest.mark.slow
@needs_anvil
@needs_cryo
def test_values_equal_those_of_cryo(tmp_path):
    # It stores its input's size, logs it with one topic, and sends what it was paid back.
    code = "365f55365f5fa15f5f5f5f34335af100"
    datasets = [name for name in COLUMNS if name != "withdrawals"]
    with Anvil() as node, Indexer(tmp_path / "db", node.network) as indexer:
        contract = node.deploy(f"6f{code}5f5260106010f3", value=5)
        node.send(contract, b"\0\1\0", value=10**18 + 1)
        node.send(node.accounts[1], value=7)
        freeze(node.url, datasets, 1, node.head, tmp_path)
        indexer.ingest(node.url, 1, datasets=datasets)
        create_views(db := indexer.writer(), 100, renew=True)
        for name in datasets:
            [path] = tmp_path.glob(f"*__{name}__*.parquet")
            theirs = pyarrow.parquet.read_table(path).to_pylist()
            if name == "contracts":
                theirs = [
                    row | {"code_hash": row["init_code_hash"], "init_code_hash": row["code_hash"]} for row in theirs
                ]
            ours = [row[0] for row in db.rows(f"DESCRIBE (SELECT * FROM {name})")]
            shared = [column for column in ours if column in theirs[0]]
            assert set(ours) - set(shared) <= set(LACKING_IN_CRYO.split())
            expected = Counter(tuple(as_loaded(row[column]) for column in shared) for row in theirs)
            assert Counter(db.rows(f"SELECT {', '.join(shared)} FROM {name}")) == expected, (name, shared)
