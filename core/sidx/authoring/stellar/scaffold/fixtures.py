"""A new plugin's fixtures from the lake."""

from collections.abc import Iterable

from sidx.authoring.events import Event, Shape
from sidx.authoring.stellar.excerpts import effect_of, line_of
from sidx.language.steps import Input
from sidx.testing import builders as b

_MOST = {Input.EVENT: 6, Input.CALL: 3, Input.INVOCATION: 3, Input.STORAGE: 3}
_FIRST_FREE_LEDGER = 4
"""The synthetic fixtures come before it, with a gap, as their hashes make no chain with it."""


class LakeFixtures:
    """Events are as the lake has them. Calls and storage changes stand in one made-up ledger, a transaction each.

    With its real number, that ledger would hide the events of the real one, and clash with a captured one.
    """

    def __init__(self, shapes: Iterable[Shape]) -> None:
        self._kept = {shape: _spread(shape) for shape in shapes}
        inputs = sorted({each for kept in self._kept.values() for each in kept})
        self._events = [each for each in inputs if each.input is Input.EVENT]
        self._others = [each for each in inputs if each.input is not Input.EVENT]
        taken = {event.ledger for event in self._events}
        self._ledger = min(set(range(_FIRST_FREE_LEDGER, _FIRST_FREE_LEDGER + len(taken) + 1)) - taken)

    def files(self, passphrase: str) -> dict[str, bytes]:
        files = {"lake.jsonl": "".join(map(line_of, self._events)).encode()}
        if self._others:
            files["lake.xdr"] = b.batch_bytes([b.Chain(self._ledger, passphrase).add(*map(effect_of, self._others))])
        return files

    def shapes_at(self, failures: Iterable[tuple[int, int, int, int]]) -> list[Shape]:
        """Those that have a fixture at one of these positions."""
        positions = set(failures)
        transactions = {tx_index for ledger, tx_index, *_ in positions if ledger == self._ledger}
        missed = {event for event in self._events if event.position in positions}
        missed |= {each for place, each in enumerate(self._others, 1) if place in transactions}
        return [shape for shape, kept in self._kept.items() if missed.intersection(kept)]


def _spread(shape: Shape) -> list[Event]:
    """From the first to the last."""
    examples = shape.examples
    most = _MOST[examples[0].input]
    return [examples[place] for place in sorted({number * (len(examples) - 1) // (most - 1) for number in range(most)})]
