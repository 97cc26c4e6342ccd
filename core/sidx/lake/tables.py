"""The lake's tables, and what the commit log says of them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from sidx.database import Database
from sidx.errors import SettingsError
from sidx.ranges import GRACE_SECONDS, Commit, CommitLog, Ownership, Spans, collect_garbage

if TYPE_CHECKING:
    import pyarrow

LAKE = "lake"
"""The lake's dataset in the commit log."""

KEPT = "kept"
"""The dataset of the rows that outlive `--keep`. They stand in tables of their own, under their original attempts."""

PARTITION_LEDGERS = 1_000_000

LEDGERS = "_ledgers"
EVENTS = "_soroban_events"
CALLS = "_contract_calls"
VERSIONS = "_contract_versions"
CONTRACT_STORAGE = "_contract_storage"

COUNT_COLUMNS = {
    EVENTS: "event_count",
    CALLS: "call_count",
    VERSIONS: "version_count",
    CONTRACT_STORAGE: "storage_count",
}
"""For each other table, the column of `_ledgers` that says how many rows a ledger has in it."""

STORAGE = (LEDGERS, *COUNT_COLUMNS)
"""In the order of writing. Clean-up relies on `_ledgers` being first."""


def choose_datasets(names: Iterable[str] | None) -> frozenset[str]:
    from sidx_decoders.stellar.ledger import DATASETS

    chosen = frozenset(DATASETS if names is None else names)
    if unknown := sorted(chosen.difference(DATASETS)):
        raise SettingsError(f"unknown dataset {unknown[0]!r}: choose among {', '.join(DATASETS)}")
    return chosen


def lake_owners(db: Database) -> Ownership:
    return CommitLog(db).owners([LAKE])[LAKE]


def not_in_source(commit: Commit) -> frozenset[str]:
    """The datasets that a commit of the lake was asked for, and that its source's meta did not hold."""
    return frozenset(filter(None, commit.context.split(",")))


def kept_name(table: str) -> str:
    return f"_{KEPT}{table}"


def partial_ledgers(db: Database, lake: Ownership) -> Spans:
    """The ledgers of which only an excerpt is stored. The rest of an excerpt's span is simply missing."""
    excerpts = lake.where(lambda commit: commit.is_excerpt)
    if not excerpts:
        return Spans()
    return Spans.of(ledger for (ledger,) in db.rows(f"SELECT ledger FROM {LEDGERS} WHERE {excerpts.sql_filter()}"))


def insert_stamped(db: Database, storage_name: str, rows: "pyarrow.Table", attempt: int) -> None:
    import pyarrow

    if rows.num_rows:
        # From a buffer, because `pyarrow.array` imports pandas.
        stamps = pyarrow.py_buffer(attempt.to_bytes(8, "little") * rows.num_rows)
        column = pyarrow.Array.from_buffers(pyarrow.uint64(), rows.num_rows, [None, stamps])
        db.insert(storage_name, rows.append_column("_attempt", column))


def tidy(db: Database, grace: float = GRACE_SECONDS) -> None:
    """Free the space of ledgers that were replaced or dropped at least `grace` seconds ago."""
    collect_garbage(db, LAKE, STORAGE, grace, witness=LEDGERS)
