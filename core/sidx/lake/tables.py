"""What the commit log says of the lake's ledgers and datasets, and the clean-up of its tables."""

from collections.abc import Iterable

from sidx.chain import LAKE, LEDGERS
from sidx.errors import SettingsError
from sidx.lake.base import state_tables
from sidx.lake.coverage import is_selection
from sidx.lake.state import BASE, base_line
from sidx.ranges import GRACE_SECONDS, Commit, CommitLog, Ownership, Spans, collect_garbage, compact
from sidx.store import Store
from sidx.store.tables import base_name


def datasets_to_load(db: Store, names: Iterable[str] | None, offered: Iterable[str] = ()) -> frozenset[str]:
    """The datasets that are named, or else those that the lake has, or else those offered, or the chain's defaults."""
    known = [dataset.name for dataset in db.chain.datasets]
    if names is None:
        stored = frozenset(by_dataset(db, lake_owners(db)) or set(offered).intersection(known))
        return stored or frozenset(dataset.name for dataset in db.chain.datasets if dataset.is_default)
    if unknown := sorted((chosen := frozenset(names)).difference(known)):
        raise SettingsError(
            f"unknown dataset {unknown[0]!r}: choose among {', '.join(known)}. Those are the datasets of "
            f"{db.passphrase!r}, the network that the database is on. For another chain, see --network"
        )
    return chosen


def lake_owners(db: Store) -> Ownership:
    """The owners of the headers. A commit's `parts` are all the datasets of its ledgers."""
    return CommitLog(db).owners([LAKE])[LAKE]


def holding(lake: Ownership, datasets: frozenset[str]) -> Spans:
    """The complete ledgers that have all these datasets."""
    return lake.where(lambda commit: datasets <= commit.parts).complete


def by_dataset(db: Store, lake: Ownership) -> dict[str, Spans]:
    """The complete ledgers that have each dataset, of those that any has."""
    held = {dataset.name: holding(lake, frozenset([dataset.name])) for dataset in db.chain.datasets}
    return {name: spans for name, spans in held.items() if spans}


def not_in_source(commit: Commit) -> frozenset[str]:
    """The datasets that a commit of the lake was asked for, and that its source did not hold."""
    return frozenset(() if is_selection(commit) else filter(None, commit.context.split(",")))


def partial_ledgers(db: Store, lake: Ownership) -> Spans:
    """The ledgers of which only an excerpt is stored. The rest of an event file's span is simply missing."""
    selected = lake.where(is_selection).spans
    files = lake.where(lambda commit: commit.is_excerpt and not is_selection(commit))
    rows = db.rows(f"SELECT ledger FROM {LEDGERS} WHERE {files.sql_filter()}") if files else []
    return selected | Spans.of(ledger for (ledger,) in rows)


def tidy(db: Store, grace: float = GRACE_SECONDS) -> None:
    """Free the space of ledgers that were replaced or dropped at least `grace` seconds ago, and compact the log."""
    lines = {table.storage: table.line for table in db.chain.tables}
    if CommitLog(db).entries([BASE]):
        lines |= {base_name(table.storage): base_line(table.line) for table in state_tables(db)}
    collect_garbage(db, lines, grace)
    compact(db, grace)
