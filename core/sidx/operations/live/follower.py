"""Stays at the tip: loads each new ledger and decodes it at once."""

import logging
import os
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from sidx.errors import BoundsError, SourceError
from sidx.lake import lake_owners
from sidx.lake.chain import BrokenChainError
from sidx.operations.live.outages import outlast
from sidx.operations.live.run import ROUND_LEDGERS, Run, Worker
from sidx.operations.live.upkeep import Upkeep
from sidx.ranges import Span, Spans
from sidx.sources.base import ALL_LEDGERS

LONGEST_CATCH_UP = 500
"""Further behind than this, the follower jumps to the tip and leaves a gap to be healed."""
TRIES = 4
"""A file that is still being written looks damaged, and the second look may find it whole."""

log = logging.getLogger(__name__)


class Follower:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._worker = Worker(run)
        self._decoders = ThreadPoolExecutor(os.cpu_count(), "sidx-tip")
        self._seconds: dict[str, float] = defaultdict(float)
        self._next = 0

    def follow(self) -> None:
        """Return when told to stop, or when every ledger up to `last` is loaded and decoded."""
        run = self._run
        while (first := outlast("tip", self._start, run.monitor, run.stop)) is None:
            run.monitor.round_ended()
            run.source.wait(0, run.stop)
            if run.stop.is_set():
                return
        outlast("tip", self._worker.adopt_plugins, run.monitor, run.stop)
        with Upkeep(run, first, self._next - 1) as upkeep, self._decoders:
            while not run.stop.is_set() and (run.last is None or self._next <= run.last):
                has_moved = self._round()
                run.monitor.round_ended()
                upkeep.advance(self._next - 1)
                if not has_moved:
                    run.source.wait(self._next - 1, run.stop)
        if not run.stop.is_set():
            upkeep.finish()

    def _start(self) -> int | None:
        """The first ledger to look after. None while neither the lake nor the source has any, unless one is given."""
        run, stored = self._run, lake_owners(self._run.db).complete
        latest = run.source.latest()
        first = run.first if run.first is not None else stored.first if stored else latest
        if first is None:
            return None
        first = max(first, ALL_LEDGERS.first)
        if run.last is not None and run.last < first:
            raise BoundsError(f"following would start at ledger {first}, after {run.last}. Give --from")
        kept = stored & Spans.between(first, run.last)
        if not kept and not run.keep and latest and first < latest:
            self._require_offered(Span(first, first))
        self._next = kept.last + 1 if kept else first
        log.info("following %s from ledger %d", run.source.name, self._next)
        return first

    def _require_offered(self, span: Span) -> None:
        """A ledger that the source is known to have let go will not come by waiting."""
        if not self._run.source.available(span) and (reason := self._run.source.why_missing(span)):
            raise SourceError(reason)

    def _round(self) -> bool:
        run = self._run
        latest = outlast("tip", run.source.latest, run.monitor, run.stop, TRIES) or 0
        run.monitor.source_ledger.set(latest)
        tip = latest if run.last is None else min(latest, run.last)
        if tip < self._next:
            return False
        if tip - self._next >= min(LONGEST_CATCH_UP, run.keep or LONGEST_CATCH_UP):
            log.info("going to the tip at %d; ledgers before it are filled in meanwhile", tip)
            self._next = tip
        span = Span(self._next, min(tip, self._next + ROUND_LEDGERS - 1))
        with run.monitor.round_seconds.time():
            self._load_or_leave(span)
            outlast("tip", lambda: self._decode(span), run.monitor, run.stop)
        run.monitor.lake_ledger.set(span.last)
        for plugin in self._sound_plugins():
            run.monitor.decoded_ledger.labels(plugin).set(span.last)
        self._next = span.last + 1
        return True

    def _load_or_leave(self, span: Span) -> None:
        """A ledger that cannot be read must not hold up those after it. It stays a failed range until it is healed."""
        run = self._run
        try:
            outlast("tip", lambda: self._load(span), run.monitor, run.stop, TRIES)
        except SourceError as error:
            # With nothing loaded yet, it is more likely the source that is wrong.
            if run.stop.is_set() or isinstance(error, BrokenChainError) or not lake_owners(run.db).complete:
                raise

    def _load(self, span: Span) -> None:
        run, lake = self._run, lake_owners(self._run.db)
        wanted = Spans([span]) - lake.complete - lake.dropped
        # The newest ledger is known to be there, and asking for more costs a listing or a request.
        self._worker.load(wanted & run.source.available(span) if span.count > 1 else wanted)

    def _decode(self, span: Span) -> None:
        """The slowest plugins go first, so that none of them is left to run alone at the end."""

        def timed(plugin: str) -> None:
            started = time.monotonic()
            self._worker.decode(plugin, span)
            self._seconds[plugin] += time.monotonic() - started

        list(self._decoders.map(timed, sorted(self._sound_plugins(), key=self._seconds.__getitem__, reverse=True)))

    def _sound_plugins(self) -> list[str]:
        return [plugin for plugin in self._worker.projectors if plugin not in self._run.faults]
