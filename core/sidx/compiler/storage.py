"""The tables in which a plugin's rows are stored, and their indexes."""

from sidx.compiler.plan import ENTRY, EXPIRES, EntryTarget, Output, Target
from sidx.compiler.schema import columns_of
from sidx.naming import POSITION_COLUMNS
from sidx.ranges import storage_sql
from sidx_decoders.sql.expr import identifier
from sidx_templates import render


def storage_ddl(output: Output, engine_prefix: str = "") -> str:
    is_target = isinstance(output, Target)
    codecs = {each.name: each.item.codec for each in (output.table.stored if isinstance(output, Target) else ())}
    entry, order = {}, ["contract_id", "ledger", "tx_index", "op_index", "event_index"]
    if isinstance(output, EntryTarget):
        entry = {ENTRY: "FixedString(32)", EXPIRES: "UInt8"}
        order[1:1] = [*(identifier(column.name) for column in output.keyed_by_entry), ENTRY]
    columns = render(
        "ddl/decoded_columns.sql.j2",
        columns={
            identifier(name): f"{kind} {codecs.get(name, '')}".strip()
            for name, (kind, _) in columns_of(output).items()
            if name not in POSITION_COLUMNS
        }
        | entry,
        indexes=_indexes(output),
        has_outcome=is_target,
        has_claims=isinstance(output, Target) and output.has_claims,
    )
    return storage_sql(output.storage, columns, ", ".join(order), engine_prefix).strip()


def index_ddl(output: Output) -> str:
    """Gives its indexes to a table that was made without them. They then serve new and merged parts."""
    added = ", ".join(f"ADD INDEX IF NOT EXISTS {index}" for index in _indexes(output))
    return f"ALTER TABLE {output.storage} {added}"


def _indexes(output: Output) -> list[str]:
    """One transaction's rows, or one account's, are then found without reading the others."""
    stored = output.table.stored if isinstance(output, Target) else []
    # ClickHouse has no such index for nested arrays, or for one of NULLs.
    addresses = [each.name for each in stored if each.item.is_address and each.depth + each.item.optional < 2]
    indexed = {"tx_hash": output.naming.sql("tx_hash")} | {column: identifier(column) for column in addresses}
    blooms = [f"_bloom_{label} {value} TYPE bloom_filter(0.01)" for label, value in indexed.items()]
    # Every query of a `Latest` view looks for the entries that could not be read.
    return blooms + ["_by_outcome _outcome TYPE minmax GRANULARITY 1"] * isinstance(output, EntryTarget)
