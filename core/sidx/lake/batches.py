"""What a chain hands to the lake's writer: some ledgers, and rows that store themselves."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from sidx.chain import Chain, LakeTable
from sidx.ranges import Span, Spans
from sidx.sources.base import LedgerSource
from sidx.store import Store

if TYPE_CHECKING:
    import pyarrow

_PIECE_ROWS = 65_536
"""An insert is copied twice on its way into the engine. In pieces, those copies reuse a little memory."""


class Header(NamedTuple):
    ledger: int
    hash: bytes
    previous_hash: bytes
    origin: str
    """Where it was read, for messages."""
    not_in_source: frozenset[str] | None
    """The datasets that its source cannot give. None if the ledger is too empty to show that."""


class Batch(ABC):
    headers: Sequence[Header]
    """Ascending."""

    @abstractmethod
    def store(self, db: Store, storage: str, attempt: int, numbers: Mapping[str, Sequence[int]]) -> dict[int, int]:
        """Insert the rows of one table under an attempt, and return how many each ledger has.

        Several tables may be stored at once. For the table of headers, `numbers` gives columns that replace its own.
        """


class RowsAhead(NamedTuple):
    """Rows of one table, of ledgers whose headers a later batch brings."""

    storage: str
    rows: "pyarrow.Table"

    @property
    def tables(self) -> Mapping[str, "pyarrow.Table"]:
        return {self.storage: self.rows}


class Reader(ABC):
    """Reads some datasets. Threads may share one."""

    @abstractmethod
    def read(self, source: LedgerSource, spans: Spans, on_read: Callable[[int], None]) -> Iterator[Batch | RowsAhead]:
        """Every ledger of the spans in order, or else those before a failure and then a `SourceError`.

        A batch holds only until the next is asked for. `on_read` is told of each few ledgers, and may raise a
        `SourceError` to end the reading.
        """


class RowSource(LedgerSource):
    """A source that holds a lake's rows, and so needs no reader of the chain's."""

    datasets: frozenset[str]
    """Those that it holds. Ledgers from it simply lack the others, which another source can add."""

    @abstractmethod
    def pieces(self, ledgers: Spans) -> list[Spans]:
        """The ledgers, in the groups that are stored together."""

    @abstractmethod
    def reader(self, chain: Chain, datasets: frozenset[str], tables: Sequence[LakeTable]) -> Reader: ...

    @abstractmethod
    def load_rest(self, db: Store, bounds: Span) -> list[str]:
        """Load what it holds beside whole ledgers, and say in words what was loaded."""

    @abstractmethod
    def close_time(self, ledger: int) -> int: ...


def datasets_from(source: LedgerSource, wanted: frozenset[str]) -> frozenset[str]:
    return wanted & source.datasets if isinstance(source, RowSource) else wanted


@dataclass(frozen=True)
class ArrowBatch(Batch):
    headers: Sequence[Header]
    tables: Mapping[str, "pyarrow.Table"]
    """By storage name. Rows of ledgers after the last header are left out."""

    def store(self, db: Store, storage: str, attempt: int, numbers: Mapping[str, Sequence[int]]) -> dict[int, int]:
        rows, last = self.tables[storage], self.headers[-1].ledger
        counts = {ledger: count for ledger, count in count_by_ledger(rows).items() if ledger <= last}
        if sum(counts.values()) < rows.num_rows:
            import pyarrow.compute

            rows = rows.filter(pyarrow.compute.less_equal(rows["ledger"], _integers(array("Q", [last]))[0]))
        for name, values in numbers.items():
            rows = rows.drop_columns(name).append_column(name, _integers(array("Q", values)))
        insert_stamped(db, storage, rows, attempt)
        return counts


def count_by_ledger(rows: "pyarrow.Table") -> dict[int, int]:
    import numpy as np

    if not rows.num_rows:
        return {}
    ledgers, counts = np.unique(np.from_dlpack(rows["ledger"].combine_chunks()), return_counts=True)
    return dict(zip(ledgers.tolist(), counts.tolist(), strict=True))


def insert_stamped(
    db: Store, storage: str, rows: "pyarrow.Table", attempt: int, on_copied: Callable[[], None] = lambda: None
) -> None:
    import pyarrow

    if rows.num_rows:
        # The engine checks and converts each column that may have NULLs. That is wanted only for a dictionary: one
        # that is large and not converted takes hundreds of megabytes more.
        fields = [
            field.with_nullable(rows[field.name].null_count > 0 or pyarrow.types.is_dictionary(field.type))
            for field in rows.schema
        ]
        schema = pyarrow.schema([*fields, pyarrow.field("_attempt", pyarrow.uint64(), nullable=False)])
        stamps = _integers(array("Q", [attempt]) * min(rows.num_rows, _PIECE_ROWS))
        pieces = [
            pyarrow.RecordBatch.from_arrays([*piece.columns, stamps[: len(piece)]], schema=schema)
            for piece in rows.to_batches(_PIECE_ROWS)
        ]
        db.insert(storage, pyarrow.Table.from_batches(pieces), on_copied)


def _integers(values: "array[int]") -> "pyarrow.Array":
    import pyarrow

    # From a buffer, because `pyarrow.array` imports pandas.
    return pyarrow.Array.from_buffers(pyarrow.uint64(), len(values), [None, pyarrow.py_buffer(values)])
