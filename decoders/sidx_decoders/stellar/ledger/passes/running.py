"""Runs a pass on one input after another, and keeps the memory that it writes to."""

import numpy as np
from numpy.typing import NDArray

from sidx_decoders.stellar.ledger.passes.common import Pass
from sidx_decoders.stellar.ledger.tables import LISTS, PASS_TABLES, record
from sidx_decoders.stellar.ledger.workspace import BUCKETS


class Runner:
    def __init__(self, pass_: Pass) -> None:
        self._pass = pass_
        self.tables = {pass_.table: PASS_TABLES[pass_.table]}
        """The columns of the pass's table and, under the name of its column of lists, of their items."""
        if pass_.table in LISTS:
            self.tables |= [LISTS[pass_.table]]
        self._make_room(0)

    def most(self, mark_counts: list[int]) -> int:
        """How many rows an input may have. With none, the pass need not run."""
        return sum(mark_counts[mark] for mark in self._pass.most)

    def run(self, inputs: tuple[object, ...], most: int) -> dict[str, NDArray[np.void]]:
        """The rows and the items, where there are any. They hold until the next run."""
        if most > len(self._outputs[0]):
            self._make_room(most)
        counts = self._pass.fill(*inputs, self._outputs[0], self._outputs[-1], self._scratch)
        found = zip(self.tables, self._outputs, counts, strict=False)
        return {name: rows[:count] for name, rows, count in found if count}

    def _make_room(self, most: int) -> None:
        self._outputs = [np.empty(most, record(*columns)) for columns in self.tables.values()]
        self._scratch = np.empty(BUCKETS + 3 * most, np.int64)
