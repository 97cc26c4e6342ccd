"""cryo-indexer's tables, as views of the lake's committed rows and of the commit log."""

from collections.abc import Iterator

from sidx.chain import LakeTable
from sidx.chains.evm.networks import chain_id_of
from sidx.database import quote, quote_all
from sidx.errors import DatabaseError
from sidx.ranges.commits import COMPLETE, UNIQUE_BITS
from sidx.store import Store
from sidx_templates import render

COMMENT = "Made by `sidx cryo`."
STATE = "indexing_state"

_DIFF = "block_number transaction_index transaction_hash address"
COLUMNS = {
    "blocks": "block_number block_hash parent_hash uncles_hash author state_root transactions_root receipts_root "
    "gas_used gas_limit extra_data logs_bloom timestamp size mix_hash nonce base_fee_per_gas withdrawals_root",
    "transactions": "block_number transaction_index transaction_hash nonce from_address to_address value* input "
    "gas_limit gas_used gas_price transaction_type max_priority_fee_per_gas max_fee_per_gas success n_input_bytes "
    "n_input_zero_bytes n_input_nonzero_bytes n_rlp_bytes timestamp r s v block_hash",
    "logs": "block_number block_hash transaction_index log_index transaction_hash address topic0 topic1 topic2 topic3 "
    "data n_data_bytes",
    "contracts": "block_number block_hash create_index transaction_hash contract_address deployer factory init_code "
    "code init_code_hash n_init_code_bytes n_code_bytes code_hash",
    "native_transfers": "block_number block_hash transaction_index transfer_index transaction_hash from_address "
    "to_address value*",
    "traces": "action_from action_to action_value action_gas action_input action_call_type action_init "
    "action_reward_type action_type result_gas_used result_output result_code result_address trace_address subtraces "
    "transaction_index transaction_hash block_number block_hash error",
    "balance_diffs": f"{_DIFF} from_value* to_value*",
    "code_diffs": f"{_DIFF} from_value to_value",
    "nonce_diffs": f"{_DIFF} from_value to_value",
    "storage_diffs": f"{_DIFF} slot from_value to_value",
    "withdrawals": "block_number block_hash withdrawals_root withdrawal_index validator_index address amount",
}
"""Each is a column of the lake's table of that dataset. One with a star is an amount, and is shown in three forms."""

_AMOUNT = {
    "binary": ("String", "lower(hex(reverse(reinterpretAsFixedString({}))))"),
    "string": ("String", "toString({})"),
    "f64": ("Float64", "toFloat64({})"),
}
_BARE_HEX, _TEXT = ("String", "nullIf(substring({}, 3), '')"), ("String", "nullIf({}, '')")
_QUANTITY = ("String", "concat('0x', replaceRegexpOne(lower(hex({})), '^0', ''))")
_SPELLINGS = {
    "transactions": {"transaction_index": ("UInt64", "{}"), "success": ("UInt8", "{}")},
    "traces": {"action_value": _AMOUNT["string"]}
    | dict.fromkeys(("action_call_type", "action_reward_type", "action_type", "trace_address", "error"), _TEXT),
    "withdrawals": {"address": _TEXT} | dict.fromkeys(("withdrawal_index", "validator_index", "amount"), _QUANTITY),
}
"""A type and an expression. Elsewhere a number keeps the lake's type, and text is hex that loses its `0x`."""

# A follower keeps one attempt for as long as it can, so the attempt's own time may lie before the block's.
_INSERT_VERSION = (
    f"greatest(bitShiftRight(bitAnd(_attempt, {COMPLETE - 1}), {UNIQUE_BITS}), toUInt64(ledger_close_time) * 1000) "
    "* 1000000"
)
_STATE_COLUMNS = (
    "dataset String, start_block UInt32, end_block UInt32, status String, worker_id String, attempt_count UInt8, "
    "created_at DateTime, completed_at Nullable(DateTime), rows_indexed Nullable(UInt64), "
    "error_message Nullable(String), insert_version UInt64 MATERIALIZED 0"
)


def create_views(db: Store, range_size: int, renew: bool) -> None:
    """Create those that are absent, or with `renew` all. `indexing_state` has a row for each `range_size` blocks."""
    views = dict(_views(db, range_size))
    found = db.rows(
        f"SELECT name, comment = {quote(COMMENT)} FROM system.tables "
        f"WHERE database = currentDatabase() AND name IN {quote_all(views)}"
    )
    if taken := sorted(name for name, is_ours in found if not is_ours and name != STATE):
        raise DatabaseError(f"{db.name} has a table or view {taken[0]} that `sidx cryo` did not make. Rename it")
    staying = set() if renew else {name for name, is_ours in found if is_ours}
    for name, (columns, query) in views.items():
        if name not in staying:
            db.command(render("ddl/view.sql.j2", name=name, columns=columns, query=query, doc=quote(COMMENT)))


def _views(db: Store, range_size: int) -> Iterator[tuple[str, tuple[list[str], str]]]:
    """Each name with its declared columns, if it needs any, and its query. A view comes after those that it reads."""
    tables = {dataset.name: dataset.tables[0] for dataset in db.chain.datasets}
    for name in COLUMNS:
        yield name, _dataset_view(name, tables[name], chain_id_of(db.passphrase))
    counts = {name: f"sum({table.count_column})" for name, table in tables.items()}
    counts["blocks"] += f" + {counts.pop('withdrawals')}"
    lines = quote_all(table.line for table in tables.values())
    for name in ("indexing_commits", STATE, "indexing_progress", "continuous_ranges", "indexing_summary"):
        query = render(f"cryo/{name}.sql.j2", size=range_size, lines=lines, counts=counts)
        yield name, ([_STATE_COLUMNS] if name == STATE else [], query)


def _dataset_view(dataset: str, table: LakeTable, chain_id: int) -> tuple[list[str], str]:
    """A view takes the value of a MATERIALIZED column from its query, and `SELECT *` leaves that column out."""
    declared = {column.name: column for column in table.columns}
    read, shown = ["_attempt", "ledger_close_time"], []
    for word in COLUMNS[dataset].split():
        column = declared[name := word.removesuffix("*")]
        read.append(name if column.type else f"{column.alias} AS {name}")
        kind = str(column.type or declared[column.alias].type).removeprefix("Nullable(").removesuffix(")")
        spelling = _SPELLINGS.get(dataset, {}).get(name, _BARE_HEX if "String" in kind else (kind, "{}"))
        forms = {name: spelling} if word == name else {f"{name}_{form}": each for form, each in _AMOUNT.items()}
        shown += [(form, f"Nullable({kind})", "", sql.format(f"lake.{name}")) for form, (kind, sql) in forms.items()]
    time_type, hidden = ("DateTime", "MATERIALIZED 0") if dataset == "blocks" else ("DateTime64(0, 'UTC')", "")
    shown += [
        ("chain_id", "Nullable(UInt64)", "", str(chain_id)),
        ("block_timestamp", time_type, hidden, "ledger_close_time"),
        ("insert_version", "UInt64", "MATERIALIZED 0", _INSERT_VERSION),
    ]
    rows = render(
        "ddl/owner_view.sql.j2", dataset=quote(table.line), name=table.storage, select=", ".join(read), where=None
    )
    select = ", ".join(f"CAST({sql}, {quote(kind)}) AS {name}" for name, kind, _, sql in shown)
    return [f"{name} {kind} {hidden}" for name, kind, hidden, _ in shown], f"SELECT {select} FROM ({rows}) AS lake"
