"""The DDL of a lake table, from its declaration."""

from collections.abc import Iterator
from functools import partial

from sidx.chain import Column, LakeTable
from sidx.database import quote
from sidx.ranges.storage import PARTITION_LEDGERS
from sidx_templates import render

_LONG_BLOCKS = " SETTINGS (min_compress_block_size = 524288)"
_WIDE_PARTS = "min_bytes_for_wide_part = 1048576, "
"""Only a part with a file for each column can compress several granules at a time."""


def kept_name(storage: str) -> str:
    """The table of the rows that outlive `--keep`."""
    return f"_kept{storage}"


def base_name(storage: str) -> str:
    """The table of the entries that the base of state holds."""
    return f"_base{storage}"


def lake_table_sql(table: LakeTable, engine_prefix: str) -> Iterator[str]:
    """The statements that create whatever is absent of a table. Its view comes last."""
    columns = [column for column in table.columns if column.type]
    definitions = [_definition(each) + (_LONG_BLOCKS if each.name in table.long_blocks else "") for each in columns]
    yield render(
        "ddl/storage.sql.j2",
        name=table.storage,
        partition_ledgers=PARTITION_LEDGERS,
        columns=",\n".join([*definitions, *(f"INDEX {index}" for index in table.indexes)]),
        order_by=", ".join(table.order_by),
        tuning=f"index_granularity = {table.granule_rows}, " + (_WIDE_PARTS if table.long_blocks else ""),
        engine_prefix=engine_prefix,
    )
    if table.staging:
        yield render("ddl/staging.sql.j2", table=table, columns=table.stored_columns, engine_prefix=engine_prefix)
    if table.entries and table.entries.is_shown:
        yield base_sql(table, engine_prefix)
    yield f"CREATE VIEW IF NOT EXISTS {table.name} {_signature(table)} AS\n{view_select(table)}"


def _signature(table: LakeTable) -> str:
    """Spares the engine the analysis of a new view's query, which is most of the time that making one takes."""
    shown = [each for each in table.columns if each.doc]
    return f"({', '.join(f'{each.name} {each.type}' for each in shown)})" if all(each.type for each in shown) else ""


def view_select(table: LakeTable) -> str:
    shown = [each.name if each.type else f"{each.alias} AS {each.name}" for each in table.columns if each.doc]
    owned = partial(render, "ddl/owner_view.sql.j2", select=", ".join(shown), where=None)
    rows = owned(dataset=quote(table.line), name=table.storage)
    if not (table.entries and table.entries.is_shown):
        return rows
    base = owned(dataset=quote(f"base.{table.name}"), name=base_name(table.storage))
    return f"SELECT * FROM ({rows}) UNION ALL SELECT * FROM ({base})"


def kept_sql(table: LakeTable, engine_prefix: str) -> str:
    key = ", ".join(dict.fromkeys([*table.order_by, *table.key]))
    return render(
        "ddl/kept.sql.j2",
        partition_ledgers=PARTITION_LEDGERS,
        name=kept_name(table.storage),
        like=table.storage,
        key=key,
        engine_prefix=engine_prefix,
    )


def base_sql(table: LakeTable, engine_prefix: str) -> str:
    assert table.entries
    columns = ",\n".join(_definition(column) for column in table.columns if column.type)
    name, key = base_name(table.storage), ", ".join(table.entries.key)
    return render("ddl/base.sql.j2", name=name, columns=columns, key=key, table=table, engine_prefix=engine_prefix)


def _definition(column: Column) -> str:
    return f"{column.name} {column.type} " + (f"ALIAS {column.alias}" if column.alias else f"CODEC({column.codec})")
