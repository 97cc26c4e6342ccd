"""Tables whose rows carry an attempt, and the views that show only the owners' rows."""

from collections.abc import Mapping, Sequence

from sidx.database import Database, quote
from sidx.errors import DatabaseUnavailableError
from sidx.ranges.ownership import Ownership
from sidx_templates import render

PARTITION_LEDGERS = 1_000_000
PARTS_MERGED_AT_ONCE = 80
"""Twice the lake's, since a backfill writes smaller parts than an ingest."""
GRANULE_ROWS = 4096
"""An account's rows are scattered, and each costs a whole granule to read."""
WIDE_PART_BYTES = 256 << 20
"""A smaller part is one file. Scattered rows then cost a third less to read than from a file for each column."""
COUNTING = {"optimize_use_projections": 0, "optimize_move_to_prewhere": 0}
"""For a count of an attempt's rows. Neither can help it, and trying them takes a third of a small one's time."""


def storage_sql(storage_name: str, columns_ddl: str, order_by: str, engine_prefix: str = "") -> str:
    """The DDL of a storage table. The columns include `ledger`, and `_attempt` is added to them."""
    return render(
        "ddl/storage.sql.j2",
        name=storage_name,
        columns=columns_ddl,
        order_by=order_by,
        partition_ledgers=PARTITION_LEDGERS,
        merged_at_once=PARTS_MERGED_AT_ONCE,
        tuning=f"index_granularity = {GRANULE_ROWS}, min_bytes_for_wide_part = {WIDE_PART_BYTES}, ",
        engine_prefix=engine_prefix,
    )


def owner_view_sql(dataset: str, storage_name: str, select_list: str, where: str | None = None) -> str:
    """The SELECT of a view. Put it in parentheses to unite it with another."""
    return render("ddl/owner_view.sql.j2", dataset=quote(dataset), name=storage_name, select=select_list, where=where)


def count_rows(db: Database, storage_names: Sequence[str], condition: str) -> dict[str, int]:
    counts = [f"SELECT {quote(name)}, count() FROM {name} WHERE {condition}" for name in storage_names]
    found = dict(db.rows(" UNION ALL ".join(counts), settings=COUNTING)) if counts else {}
    return {name: found[name] for name in storage_names}


def count_by_span(db: Database, ledgers_sql: str, owners: Ownership) -> dict[int, int]:
    """How many rows of a query stand in each of the owners' spans, by the span's first ledger."""
    firsts = [span.first for span, _ in owners]
    return dict(db.rows(f"SELECT roundDown(ledger, {firsts}) AS first, count() FROM ({ledgers_sql}) GROUP BY first"))


def require_rows(db: Database, expected: Mapping[str, int], condition: str) -> None:
    """Count before a commit, since an insert may have been lost, repeated, or not have reached this replica yet."""
    for name, found in count_rows(db, list(expected), condition).items():
        require_count(db, name, expected[name], found)


def require_count(db: Database, storage_name: str, written: int, found: int) -> None:
    if found != written:
        raise DatabaseUnavailableError(
            f"{db.name}: {written} rows were written to {storage_name}, but it shows {found}"
        )
