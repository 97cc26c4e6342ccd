"""When to ask a remote source for its newest ledger: often around the time that one is due, and seldom otherwise."""

import threading
from abc import abstractmethod
from collections import deque
from statistics import median
from time import monotonic

from sidx.sources.base import LedgerSource

_USUAL_PERIOD = 5.0
_SHORTEST_STEP = 0.07
_LONGEST_PAUSE = 5.0
_OVERDUE_PAUSE = 1.1
"""A little over a second, which saves up requests for finding the rhythm again."""
_SAVED_REQUESTS = 6
_REQUESTS_PER_LEDGER = 2
"""The poll that finds it, and its download."""


class Rhythm:
    """Learns how far apart ledgers appear, and how regularly. Each request is paid for with one second."""

    def __init__(self, now: float) -> None:
        self.newest: int | None = None
        self.seen_at = self._asked_at = now
        self._paid_until = now
        self._intervals: deque[float] = deque(maxlen=15)
        self._has_seen_one_appear = False
        self._misses = self._first_poll_hits = 0
        self._blur = 0.0
        """How long the newest ledger may have been there before it was seen, if that is known."""

    def note(self, newest: int | None, now: float) -> None:
        """Take in the answer to a poll."""
        cost = 1.0
        if newest is None or self.newest is None or newest <= self.newest:
            self._misses += 1
        else:
            if self._has_seen_one_appear:
                self._intervals.append((now - self.seen_at) / (newest - self.newest))
            self._first_poll_hits = 0 if self._misses else min(self._first_poll_hits + 1, 8)
            self._blur = now - self._asked_at if self._misses else 0.0
            self._has_seen_one_appear, self.seen_at, self._misses = True, now, 0
            # On a faster network there is more to fetch, and the follower must not fall behind for it.
            cost = _REQUESTS_PER_LEDGER * min(1.0, self._period / _USUAL_PERIOD)
        self.newest = max(self.newest or 0, newest or 0) or None
        self._asked_at, self._paid_until = now, max(self._paid_until, now - _SAVED_REQUESTS) + cost

    def next_poll(self) -> float:
        if not self._has_seen_one_appear:
            return self._asked_at + 1
        step = max(self._step, self._blur / 4)
        # A first poll that finds a ledger may have come late, so the next one comes earlier.
        opening = self.seen_at + self._period - max(step, self._blur) - step * 2.5**self._first_poll_hits
        overdue = self._asked_at - self.seen_at - self._period
        due = max(opening, self._asked_at + min(_OVERDUE_PAUSE, max(step, overdue / 3)))
        longest_pause = _LONGEST_PAUSE if self._intervals else _USUAL_PERIOD / 3
        return max(self._paid_until, min(due, self._asked_at + longest_pause))

    @property
    def _period(self) -> float:
        return median(self._intervals or [_USUAL_PERIOD])

    @property
    def _step(self) -> float:
        """The time between polls: the less regular the ledgers, the wider the same few polls must reach."""
        if len(self._intervals) < 3:
            return self._period / 16
        period = self._period
        return max(_SHORTEST_STEP, 0.8 * median(abs(interval - period) for interval in self._intervals))


class PolledSource(LedgerSource):
    """A source whose requests are rationed. A follower makes about one a second."""

    def __init__(self) -> None:
        self._rhythm = Rhythm(monotonic())
        self._is_followed = self._has_waited = False

    @abstractmethod
    def ask_latest(self) -> int | None:
        """The newest ledger, by a request."""

    def latest(self) -> int | None:
        """A follower asks again as soon as it has loaded a ledger, when the next cannot be there yet."""
        if self._is_followed and not self._has_waited and monotonic() < self._rhythm.next_poll():
            return self._rhythm.newest
        newest = self.ask_latest()
        self._has_waited = False
        self._rhythm.note(newest, monotonic())
        return newest

    def wait(self, after: int, stop: threading.Event) -> None:
        self._is_followed = self._has_waited = True
        stop.wait(max(0.0, self._rhythm.next_poll() - monotonic()))
