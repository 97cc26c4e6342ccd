"""Finds the ledger of a moment in a source, by bisection."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Self

from sidx.errors import SourceError
from sidx.ranges import Span, Spans
from sidx.sources import EventSource, LedgerSource, Source
from sidx.sources.base import FROM_THE_FIRST, LedgerGoneError, Oldest
from sidx_decoders.errors import WireError

if TYPE_CHECKING:
    import pyarrow

_GONE = -(2**63)
"""Stands for the close time of a ledger that the source let go during the search."""


@dataclass(frozen=True)
class Timeline:
    """A source's ledgers, and the way to learn when one closed. Moments are seconds since the epoch."""

    ledgers: Spans
    close_time: Callable[[int], int]

    @classmethod
    def of(cls, source: Source, passphrase: str) -> Self:
        if isinstance(source, EventSource):
            times = {ledger: moment for batch in source.batches() for ledger, moment in _close_times(batch).items()}
            return cls(Spans.of(times), times.__getitem__)
        return cls(source.available(FROM_THE_FIRST), cache(partial(_read_close_time, source, passphrase)))

    def first_from(self, moment: int) -> int | None:
        edge = self._edge(moment)
        if not self.ledgers or edge > self.ledgers.last:
            return None
        is_oldest = edge == self.ledgers.first or self.close_time(edge - 1) == _GONE
        return Oldest(self._next_ledger(edge)) if is_oldest else self._next_ledger(edge)

    def last_until(self, moment: int) -> int | None:
        edge = self._edge(moment + 1)
        return edge - 1 if self.ledgers and edge > self.ledgers.first else None

    def _edge(self, moment: int) -> int:
        """The number that follows the last ledger which closed before the moment."""
        if not self.ledgers:
            return 0
        numbers = range(self.ledgers.first, self.ledgers.last + 1)
        return numbers.start + bisect_left(numbers, moment, key=lambda n: self.close_time(self._next_ledger(n)))

    def _next_ledger(self, number: int) -> int:
        return next(self.ledgers.clip(Span(number, self.ledgers.last))).first


def _read_close_time(source: LedgerSource, passphrase: str, ledger: int) -> int:
    from sidx_decoders.stellar.ledger import Scanner

    scanner = Scanner(passphrase, ())
    for each in source.objects(Span(ledger, ledger)):
        try:
            scanner.add(each.read(), each.is_batch, ledger, ledger)
        except LedgerGoneError:
            return _GONE
        except WireError as error:
            raise SourceError(f"{each.name}: {error}") from None
    if (moment := _close_times(scanner.take()["ledgers"]).get(ledger)) is None:
        raise SourceError(f"{source.name} does not hold ledger {ledger}, which it lists")
    return moment


def _close_times(table: "pyarrow.Table") -> dict[int, int]:
    return dict(zip(table["ledger"].to_pylist(), table["ledger_close_time"].cast("int64").to_pylist(), strict=True))
