"""What a lake holds of one contract's inputs, and where it cannot tell."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from more_itertools import map_reduce

from sidx.authoring.events import Layout
from sidx.compiler.inputs import POSITION
from sidx.lake.state import Lake
from sidx.lake.tables import holding, not_in_source
from sidx.language import Language
from sidx.language.steps import Input
from sidx.ranges import Spans
from sidx.store import Store
from sidx.store.tables import base_name
from sidx_decoders.sql.render import expression
from sidx_decoders.sql.vocabulary import InputTable

_MOST_RANGES = 3


@dataclass
class Sample:
    layouts: list[Layout] = field(default_factory=list)
    """Of events, storage changes, and calls that were not undone."""
    failed: list[Layout] = field(default_factory=list)
    """Of calls that were."""
    totals: dict[str, int] = field(default_factory=dict)
    """By `NOUNS`. The rarest may be in no layout."""
    code: dict[str, bytes] = field(default_factory=dict)
    """By hash, the oldest first. It is empty where only the hash is known."""

    def __add__(self, later: "Sample") -> "Sample":
        totals = {noun: self.totals.get(noun, 0) + later.totals.get(noun, 0) for noun in self.totals | later.totals}
        code = {digest: self.code.get(digest) or later.code.get(digest, b"") for digest in self.code | later.code}
        return Sample(self.layouts + later.layouts, self.failed + later.failed, totals, code)

    def add(self, layouts: list[Layout], total: int) -> None:
        if layouts:
            self.layouts += layouts
            self.totals[NOUNS[layouts[0].first.input]] = total


NOUNS = {Input.EVENT: "event", Input.CALL: "call", Input.INVOCATION: "call", Input.STORAGE: "storage change"}


class Missing(NamedTuple):
    """Ledgers of the lake that say nothing of a dataset."""

    dataset: str
    ledgers: Spans
    is_unsourced: bool
    """Whether it was asked for, and the source did not hold it."""
    is_everywhere: bool


def missing_of(db: Store, datasets: Iterable[str]) -> list[Missing]:
    """A lake may have no ledger at all, and only the base of state."""
    lake, found = Lake.read(db), []
    in_base = {
        name for table in db.chain.tables if lake.base_owners(table.storage) for name in db.chain.datasets_of(table)
    }
    for dataset in datasets:
        unsourced = _unsourced(lake, dataset)
        unloaded = lake.headers.spans - holding(lake.headers, frozenset([dataset])) - unsourced
        for ledgers in filter(None, [unloaded, unsourced]):
            is_everywhere = not (lake.headers.spans - ledgers or dataset in in_base)
            found.append(Missing(dataset, ledgers, ledgers is unsourced, is_everywhere))
        if not (lake.headers.spans or dataset in in_base):
            found.append(Missing(dataset, Spans(), is_unsourced=False, is_everywhere=True))
    return found


def missing_inputs(db: Store, language: Language, sample: Sample) -> list[Missing]:
    """Event files hold no dataset whole, so events count as missing only where there is none."""
    has_events = NOUNS[Input.EVENT] in sample.totals
    wanted = [name for kind, name in language.datasets.items() if not (kind is Input.EVENT and has_events)]
    return missing_of(db, wanted)


def nothing_of(db: Store, address: str, missing: Iterable[Missing]) -> str:
    unit = db.chain.unit
    caveats = "".join(f". {line}" for line in missing_lines(missing, unit))
    return f"the lake holds nothing of {address}. Ingest {unit}s in which it was active{caveats}"


def missing_lines(missing: Iterable[Missing], unit: str) -> Iterator[str]:
    alike = map_reduce(missing, lambda each: (each.is_unsourced, each.is_everywhere, tuple(each.ledgers)))
    for first, *others in alike.values():
        count, ranges = first.ledgers.count, ", ".join(map(str, islice(first.ledgers, _MOST_RANGES)))
        some = f" for {count:,} {unit}{'s' * (count > 1)} ({ranges}{', …' * (len(first.ledgers) > _MOST_RANGES)})"
        cause = "Not in this source" if first.is_unsourced else "Not loaded"
        datasets = ", ".join(each.dataset for each in (first, *others))
        yield f"{cause}{'' if first.is_everywhere else some}, and so not shown: {datasets}"


def known_in(lake: Lake, dataset: str) -> Spans:
    return holding(lake.headers, frozenset([dataset])) - _unsourced(lake, dataset)


def _unsourced(lake: Lake, dataset: str) -> Spans:
    return lake.headers.where(lambda commit: dataset in not_in_source(commit)).complete


def input_columns(table: InputTable, kind: Input, index: str = "") -> str:
    """Those of `Scope.source`, for a reader that has no plugin. `index` tells apart the inputs of an operation."""
    read = {"event_index": table.place, **table.columns, "topics_xdr": table.topics}
    named = [f"{expression(value)} AS {name}" for name, value in read.items()]
    own = f"toUInt32({index or expression(table.place)}) AS _index, {kind.value} AS _input, 0 AS _possible"
    return ", ".join([*(column for column in POSITION if column not in read), *named, own])


def selected(lake: Lake, table: str, columns: str, condition: str) -> list[str]:
    """A SELECT, or none if the table was never loaded: a reader of an older database may not even find it."""
    return [lake.select(table, columns, condition)] if lake.owners(table) else []


def selected_in_base(lake: Lake, table: str, columns: str, condition: str) -> list[str]:
    """The same for the entries of the base of state, but for those whose last change the lake holds too."""
    if not (owners := lake.base_owners(table)):
        return []
    unheld = f"NOT ({lake.owners(table).complete.sql_filter()})"
    return [f"SELECT {columns} FROM {base_name(table)} WHERE {owners.sql_filter()} AND {unheld} AND {condition}"]


def rows_of(db: Store, template: str, selects: list[str]) -> list[tuple[Any, ...]]:
    """The rows of a query in which `{}` stands for the union of `selects`."""
    return db.rows(template.replace("{}", f"({' UNION ALL '.join(selects)})", 1)) if selects else []


def counts(db: Store, selects: list[str]) -> dict[str, int]:
    """How many rows have each `label`. The most frequent come first."""
    return dict(rows_of(db, "SELECT label, count() AS n FROM {} GROUP BY label ORDER BY n DESC, label", selects))
