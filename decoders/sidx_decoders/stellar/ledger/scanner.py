"""Ledger bytes in, Arrow tables out."""

import threading
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa

from sidx_decoders.errors import OtherNetworkError, WireError
from sidx_decoders.stellar.ledger.columns import ColumnBuffers
from sidx_decoders.stellar.ledger.filling import Filler
from sidx_decoders.stellar.ledger.kernel import Words, announcing_compilation
from sidx_decoders.stellar.ledger.keys import strkeys
from sidx_decoders.stellar.ledger.passes import PASSES
from sidx_decoders.stellar.ledger.schema import WORD
from sidx_decoders.stellar.ledger.tables import DATASETS, LISTS, TABLES
from sidx_decoders.stellar.ledger.walker import MAX_DEPTH, Fault, Root, walk
from sidx_decoders.stellar.strkey import ACCOUNT

LAST_LEDGER = 2**32 - 1
MAX_INPUT_SIZE = 2**31 - 1

MESSAGES = {
    Fault.TRUNCATED: "the ledger data is cut short: it ends inside a value, after {size} bytes",
    Fault.TRAILING: "the ledger data is damaged: it goes on after its end at byte {offset}",
    Fault.UNKNOWN_CASE: "the ledger data is damaged, or of a newer protocol: unknown variant at byte {offset}",
    Fault.TOO_LONG: "the ledger data is damaged: the length at byte {offset} is over its limit",
    Fault.PADDING: "the ledger data is damaged: the padding at byte {offset} is not zero",
    Fault.TOO_DEEP: f"the ledger data is nested more than {MAX_DEPTH} deep at byte {{offset}}",
    Fault.HEADER_HASH: "ledger {ledger} is damaged: its header does not match its hash",
    Fault.CLOSE_TIME: "ledger {ledger} is damaged: it closes after the year 2106",
    Fault.NETWORK: "ledger {ledger} is of another network: its transactions were not made for {passphrase!r}",
    Fault.UNPAIRED: "ledger {ledger} is damaged: its transactions do not match their results",
    Fault.BATCH: "the batch is damaged: its ledgers are not those that it names",
}

_first_use = threading.Lock()


class Scanner:
    """Collects the lake's rows from ledgers of one network. Use one per thread: it works without the GIL."""

    def __init__(
        self, passphrase: str, datasets: Collection[str] = DATASETS, order: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        """`order` has the tables' sorting keys. With it, rows may be taken in that order, and not as they came."""
        if unknown := set(datasets) - set(DATASETS):
            raise ValueError(f"unknown datasets: {', '.join(sorted(unknown))}")
        self._passphrase, self._order, self._buffers = passphrase, order or {}, ColumnBuffers(TABLES)
        unwanted = {each.table for dataset, each in PASSES.items() if dataset not in datasets}
        self._tables = [table for table in TABLES if table not in {*unwanted, *LISTS.values()}]
        self._filler = Filler(passphrase, datasets)
        with _first_use, announcing_compilation():
            self._filler.load()
            self._buffers.append(_as_words(b"").view(np.uint8), *self._filler.rows)
            strkeys(np.empty(0, np.uint8), ACCOUNT)

    @property
    def buffered_bytes(self) -> int:
        """About the size of the tables that `take` would return."""
        return sum(self._buffers.sizes.tolist())

    @property
    def largest_table(self) -> str:
        """The lake table, other than `ledgers`, that has the most bytes buffered."""
        return max(self._tables[1:], key=dict(zip(TABLES, self._buffers.sizes.tolist(), strict=True)).__getitem__)

    @property
    def largest_bytes(self) -> int:
        """About the size of that table."""
        return int(max(self._buffers.sizes[1:].tolist()))

    def add(self, data: bytes | memoryview, batch: bool, first: int = 0, last: int = LAST_LEDGER) -> range:
        """Scans a LedgerCloseMetaBatch, or one bare LedgerCloseMeta, and keeps the ledgers from `first` to `last`.

        Returns the ledgers kept. On a WireError nothing of `data` is kept.
        """
        words, filler = _as_words(data), self._filler
        fault, position = filler.walk(words, Root.LedgerCloseMetaBatch if batch else Root.LedgerCloseMeta)
        if len(data) % WORD and not fault:
            fault, position = Fault.TRAILING, len(words)
        if fault:
            raise WireError(MESSAGES[Fault(fault)].format(offset=position * WORD, size=len(data)))
        fault, first_read, last_read = filler.fill(words, position, first, last)
        if fault:
            error = OtherNetworkError if fault == Fault.NETWORK else WireError
            raise error(MESSAGES[Fault(fault)].format(ledger=last_read, passphrase=self._passphrase))
        self._buffers.append(words.view(np.uint8), *filler.rows)
        return range(max(first, first_read), min(last, last_read) + 1)

    def take(self, lent: bool = False, only: str | None = None) -> dict[str, pa.Table]:
        """The rows added since they were last taken, by lake table: of all tables, or `only` one.

        `lent` tables hold only until the next `add`, which reuses their memory. That is much the faster way.
        """
        return {table: self._take(table, lent) for table in ([only] if only else self._tables)}

    def _take(self, table: str, lent: bool) -> pa.Table:
        arrays = self._buffers.take(table, lent, self._passphrase, self._order.get(table, ()))
        return pa.Table.from_arrays([*arrays.values()], [*arrays])


def is_too_deep(value: bytes) -> bool:
    """Whether an SCVal from outside a ledger is nested more deeply than one inside may be."""
    no_marks = np.empty(0, np.int64)
    with _first_use, announcing_compilation():
        fault, _ = walk(_as_words(value), Root.SCVal.value, no_marks, no_marks, 0)
    return fault == Fault.TOO_DEEP


def _as_words(data: bytes | memoryview) -> Words:
    if len(data) > MAX_INPUT_SIZE:
        raise WireError("the ledger data is larger than 2 GiB")
    words = np.frombuffer(data, np.uint32, len(data) // WORD)
    words = words if words.flags.aligned else words.copy()
    # Writable arrays are another type to numba, and would be compiled for again.
    words.flags.writeable = False
    return words
