"""Ledger bytes in, Arrow tables out."""

import threading
from collections.abc import Collection

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sidx_decoders.errors import OtherNetworkError, WireError
from sidx_decoders.stellar import strkey
from sidx_decoders.stellar.ledger import workspace
from sidx_decoders.stellar.ledger.arrays import lists_of
from sidx_decoders.stellar.ledger.collector import collect
from sidx_decoders.stellar.ledger.columns import ColumnBuffers
from sidx_decoders.stellar.ledger.kernel import Words, announcing_compilation
from sidx_decoders.stellar.ledger.keys import strkeys
from sidx_decoders.stellar.ledger.marks import FIRST_OPTIONAL, Mark
from sidx_decoders.stellar.ledger.passes import PASSES
from sidx_decoders.stellar.ledger.passes.running import Runner
from sidx_decoders.stellar.ledger.schema import WORD, stellar_schema
from sidx_decoders.stellar.ledger.sha256 import SCRATCH_WORDS
from sidx_decoders.stellar.ledger.tables import COLLECTED, DATASETS, LISTS, OWN_TOPIC_COLUMNS, TABLES
from sidx_decoders.stellar.ledger.walker import MAX_DEPTH, Fault, Root, walk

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

    def __init__(self, passphrase: str, datasets: Collection[str] = DATASETS) -> None:
        if unknown := set(datasets) - set(DATASETS):
            raise ValueError(f"unknown datasets: {', '.join(sorted(unknown))}")
        self._passphrase = passphrase
        passes = [each for dataset, each in PASSES.items() if dataset in datasets]
        self._wanted = sum({1 << mark - FIRST_OPTIONAL for each in passes for mark in each.marks})
        self._runners = [Runner(each) for each in passes]
        self._row_tables = [table for table in TABLES if table not in ("ledgers", "later_topics")]
        self._row_tables += [each.table for each in passes]
        with _first_use, announcing_compilation():
            columns = dict(TABLES) | {name: kinds for runner in self._runners for name, kinds in runner.tables.items()}
            self._buffers = {table: ColumnBuffers(kinds) for table, kinds in columns.items()}
            self._marks = np.empty(2**14, np.int64)
            self._most_marks = np.full(len(Mark) + 1, -1)
            self._settings = np.zeros(1, workspace.STATE)
            for dataset in set(datasets) & set(COLLECTED):
                self._settings[dataset] = True
            self._settings["pairs_all"] = any(each.needs_envelopes for each in passes)
            self._work = _empty_workspace(passphrase)
            self._load_kernels()

    def _load_kernels(self) -> None:
        self._walk(self._work.words, Root.LedgerCloseMeta)
        collect(self._work, self._marks[:0])
        self._buffers["ledgers"].append(self._work.words.view(np.uint8), self._work.ledgers)
        for runner in self._runners:
            runner.run(_inputs(self._work, self._marks, 0, 0), 0)
        if self._runners:
            strkeys(np.empty(0, np.uint8), strkey.ACCOUNT)

    @property
    def buffered_bytes(self) -> int:
        """About the size of the tables that `take` would return."""
        return sum(buffers.size for buffers in self._buffers.values())

    @property
    def largest_table(self) -> str:
        """The lake table, other than `ledgers`, that has the most bytes buffered."""
        return max(self._row_tables, key=lambda table: self._buffers[table].size)

    @property
    def largest_bytes(self) -> int:
        """About the size of that table."""
        return self._buffers[self.largest_table].size

    def add(self, data: bytes | memoryview, batch: bool, first: int = 0, last: int = LAST_LEDGER) -> range:
        """Scans a LedgerCloseMetaBatch, or one bare LedgerCloseMeta, and keeps the ledgers from `first` to `last`.

        Returns the ledgers kept. On a WireError nothing of `data` is kept.
        """
        words = _as_words(data)
        fault, position, counts = self._walk(words, Root.LedgerCloseMetaBatch if batch else Root.LedgerCloseMeta)
        if len(data) % WORD and not fault:
            fault = Fault.TRAILING
        if fault:
            raise WireError(MESSAGES[Fault(fault)].format(offset=position * WORD, size=len(data)))
        work = self._prepare(words, counts, first, last)
        fault = collect(work, self._marks[: counts.sum()])
        state = dict(zip(workspace.STATE.names or (), work.state.item(), strict=True))
        if fault:
            error = OtherNetworkError if fault == Fault.NETWORK else WireError
            raise error(MESSAGES[fault].format(ledger=state["ledger"], passphrase=self._passphrase))
        rows = {table: getattr(work, table)[: state[table]] for table in TABLES if state[table]}
        inputs, found = _inputs(work, self._marks, state["ledgers"], state["applied"]), counts.tolist()
        for runner in self._runners:
            if most := runner.most(found):
                rows |= runner.run(inputs, most)
        self._keep(words.view(np.uint8), rows)
        return range(max(first, state["first_read"]), min(last, state["ledger"]) + 1)

    def take(self, lent: bool = False, only: str | None = None) -> dict[str, pa.Table]:
        """The rows added since they were last taken, by lake table: of all tables, or `only` one.

        `lent` tables hold only until the next `add`, which reuses their memory. That is much the faster way.
        """
        names = [only] if only else ["ledgers", *self._row_tables]
        tables = {table: self._buffers[table].take(lent, self._passphrase) for table in names}
        for table in tables.keys() & LISTS.keys():
            column = LISTS[table][0]
            [items] = self._buffers[column].take(lent).values()
            tables[table][column] = lists_of(items, np.from_dlpack(tables[table][column]).view(np.uint32))
        if events := tables.get("soroban_events"):
            later_counts = np.maximum(np.from_dlpack(events["topic_count"]), OWN_TOPIC_COLUMNS) - OWN_TOPIC_COLUMNS
            events["later_topic_sizes"] = lists_of(self._buffers["later_topics"].take(lent)["byte_count"], later_counts)
        return {table: pa.Table.from_arrays([*arrays.values()], [*arrays]) for table, arrays in tables.items()}

    def _walk(self, words: Words, root: Root) -> tuple[int, int, NDArray[np.int64]]:
        while True:
            counts = np.zeros(len(Mark) + 1, np.int64)
            fault, at = walk(words, root.value, self._marks, counts, self._wanted)
            if fault != Fault.MORE_MARKS:
                return fault, at, counts
            self._marks = np.empty(4 * len(self._marks), np.int64)

    def _prepare(self, words: Words, counts: NDArray[np.int64], first: int, last: int) -> workspace.Workspace:
        if (counts > self._most_marks).any():
            self._most_marks = np.maximum(self._most_marks, counts)
            for name, (kind, mark, besides) in workspace.GROWING.items():
                if len(getattr(self._work, name)) < (size := self._most_marks[mark] + besides):
                    self._work = self._work._replace(**{name: np.empty(size, kind)})
        state = self._settings.copy()
        state["first"], state["last"] = first, last
        self._work.at.fill(-1)
        self._work.ledgers.view(np.int64).fill(0)
        return self._work._replace(words=words, state=state)

    def _keep(self, data: NDArray[np.uint8], by_table: dict[str, NDArray[np.void]]) -> None:
        grown = [self._buffers[table].append(data, rows) for table, rows in by_table.items()]
        for table, (count, size) in zip(by_table, grown, strict=True):
            self._buffers[table].count, self._buffers[table].size = count, size


def is_too_deep(value: bytes) -> bool:
    """Whether an SCVal from outside a ledger is nested more deeply than one inside may be."""
    no_marks = np.empty(0, np.int64)
    with _first_use, announcing_compilation():
        fault, _ = walk(_as_words(value), Root.SCVal.value, no_marks, no_marks, 0)
    return fault == Fault.TOO_DEEP


def _inputs(work: workspace.Workspace, marks: NDArray[np.int64], ledgers: int, applied: int) -> tuple[object, ...]:
    """What every pass reads."""
    return work.words, marks, work.ledgers, work.frames[:ledgers], work.applied[:applied], work.invocations


def _as_words(data: bytes | memoryview) -> Words:
    if len(data) > MAX_INPUT_SIZE:
        raise WireError("the ledger data is larger than 2 GiB")
    words = np.require(np.frombuffer(data, np.uint32, len(data) // WORD), requirements=["ALIGNED"])
    # Writable arrays are another type to numba, and would be compiled for again.
    words.flags.writeable = False
    return words


def _empty_workspace(passphrase: str) -> workspace.Workspace:
    transaction_tag = stellar_schema().value("ENVELOPE_TYPE_TX").to_bytes(WORD, "big")
    return workspace.Workspace(
        words=_as_words(b""),
        state=np.zeros(1, workspace.STATE),
        at=np.zeros(len(Mark) + 1, np.int64),
        signed_prefix=_as_words(strkey.network_id(passphrase) + transaction_tag),
        scratch=np.empty(SCRATCH_WORDS, np.uint32),
        **{name: np.empty(0, kind) for name, (kind, *_) in workspace.GROWING.items()},
    )
