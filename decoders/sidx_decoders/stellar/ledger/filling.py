"""Runs the walker, the collector and the passes on one input after another, and keeps the memory that they write to.

Each step from Python into a kernel costs about as much as a pass does, so one kernel runs them all.
"""

from collections.abc import Callable, Collection

import numpy as np
from numpy.typing import NDArray

from sidx_decoders.stellar import strkey
from sidx_decoders.stellar.ledger.collector import collect
from sidx_decoders.stellar.ledger.kernel import Words, inlined, kernel, with_known_types
from sidx_decoders.stellar.ledger.marks import FIRST_OPTIONAL, Mark
from sidx_decoders.stellar.ledger.passes import PASSES
from sidx_decoders.stellar.ledger.passes.common import Pass
from sidx_decoders.stellar.ledger.schema import WORD, stellar_schema
from sidx_decoders.stellar.ledger.sha256 import SCRATCH_WORDS
from sidx_decoders.stellar.ledger.tables import COLLECTED, LISTS, TABLES, record
from sidx_decoders.stellar.ledger.walker import Fault, Root, walk
from sidx_decoders.stellar.ledger.workspace import BUCKETS, GROWING, MOST_ROWS, STATE, Rows, Workspace

Numbers = NDArray[np.int64]

_NO_WORDS = np.frombuffer(b"", np.uint32)
_MOST_ROWS = MOST_ROWS | {
    table: each.most for each in PASSES.values() for table in (each.table, LISTS.get(each.table)) if table
}


def _in_turn(first: Pass, *others: Pass) -> Callable[[Workspace, Numbers, int], None]:
    """A routine that runs each pass whose bit is set in `chosen`, unless the input can give it no row."""
    fill, most = first.fill, tuple(map(int, first.most))
    run_others = _in_turn(*others) if others else inlined(lambda _work, _counts, _chosen: None)

    @inlined
    def run(work: Workspace, counts: Numbers, chosen: int) -> None:
        found = 0
        for mark in most:
            found += counts[mark]
        if chosen & 1 and found:
            fill(work)
        run_others(work, counts, chosen >> 1)

    return run


_run_passes = _in_turn(*PASSES.values())


@kernel
def _fill(work: Workspace, counts: Numbers, room: Numbers, chosen: int, first: int, last: int) -> tuple[int, int, int]:
    """Returns a fault, and the first and the last ledger that were read. `room` is the most of each mark that fit."""
    for mark in range(len(counts)):
        if counts[mark] > room[mark]:
            return Fault.MORE_ROOM.value, 0, 0
    state = work.state[0]
    state.first, state.last = first, last
    work.at[:] = -1
    fault = collect(work)
    if fault == Fault.NONE:
        _run_passes(work, counts, chosen)
    return fault.value, state.first_read, state.ledger


class Filler:
    rows: tuple[tuple[Numbers, ...], Numbers]
    """Each table's rows from the last input, end to end, and their counts."""

    def __init__(self, passphrase: str, datasets: Collection[str]) -> None:
        passes = [each for dataset, each in PASSES.items() if dataset in datasets]
        self._chosen = sum(1 << bit for bit, dataset in enumerate(PASSES) if dataset in datasets)
        self._wanted = sum({1 << mark - FIRST_OPTIONAL for each in passes for mark in each.marks})
        settings = np.zeros(1, STATE)
        for dataset in set(datasets) & set(COLLECTED):
            settings[dataset] = True
        settings["pairs_all"] = any(each.needs_envelopes for each in passes)
        self._settings = settings.view(np.int64)
        self._signed = strkey.network_id(passphrase) + stellar_schema().value("ENVELOPE_TYPE_TX").to_bytes(WORD, "big")
        self._fill = _fill
        self._marks = np.empty(2**14, np.int64)
        self._counts, self._room = np.zeros((2, len(Mark) + 1), np.int64)
        self._make_room()

    def load(self) -> None:
        """Compiles the kernels, or loads them from the cache."""
        self.walk(_NO_WORDS, Root.LedgerCloseMeta)
        self.fill(_NO_WORDS, 0, 0, 0)
        self._fill = with_known_types(_fill)

    def walk(self, words: Words, root: Root) -> tuple[int, int]:
        """A fault and where it lies, or else the count of marks."""
        while (result := walk(words, int(root), self._marks, self._counts, self._wanted))[0] == Fault.MORE_MARKS:
            self._marks = np.empty(4 * len(self._marks), np.int64)
        return result

    def fill(self, words: Words, marks: int, first: int, last: int) -> tuple[int, int, int]:
        """Makes rows of the input that was just walked. Returns a fault, and the first and the last ledger read."""
        while True:
            # Not in the kernel, whose `view` would have each start import much of numba.
            self._state[:] = self._settings
            self._ledgers.fill(0)
            work = Workspace(words, self._marks[:marks], *self._arrays)
            result = self._fill(work, self._counts, self._room, self._chosen, first, last)
            if result[0] != Fault.MORE_ROOM:
                return result
            np.maximum(self._room, self._counts * 3 // 2, out=self._room)
            self._make_room()

    def _make_room(self) -> None:
        most = {table: int(self._room[list(marks)].sum()) for table, marks in _MOST_ROWS.items()}
        rows = [np.empty(most[table], record(*columns)) for table, columns in TABLES.items()]
        work = Workspace(
            _NO_WORDS,
            self._marks,
            state=np.zeros(1, STATE),
            at=np.zeros(len(Mark) + 1, np.int64),
            signed_prefix=np.frombuffer(self._signed, np.uint32),
            scratch=np.empty(SCRATCH_WORDS, np.uint32),
            for_passes=np.empty(BUCKETS + 3 * max(most.values()), np.int64),
            rows=Rows(*rows),
            **{name: np.empty(self._room[mark] + besides, kind) for name, (kind, mark, besides) in GROWING.items()},
        )
        self._arrays, self._state, self._ledgers = work[2:], work.state.view(np.int64), work.rows.ledgers.view(np.int64)
        self.rows = tuple(each.view(np.int64) for each in rows), self._state[: len(TABLES)]
