"""`follow --only`. A round takes all the ledgers that have closed since the last, however many, so one thread does."""

import logging
import time
from functools import partial

from sidx.errors import BoundsError, SourceError
from sidx.lake import tidy
from sidx.lake.coverage import is_selection
from sidx.lake.snapshots import after_snapshot
from sidx.lake.state import Lake
from sidx.live.outages import retry_outages
from sidx.live.retention import Retention, require_consent
from sidx.live.run import Run, Worker
from sidx.projector import Round
from sidx.projector.selecting import Choice, Selecting
from sidx.ranges import GRACE_SECONDS, LAST_LEDGER, Span, Spans
from sidx.sources.base import Oldest

TRIES = 4
RETRY_SECONDS = 60.0
"""Before a plugin that has failed is tried again."""
SHARE_OF_RATE_LIMIT = 0.5
"""What the rounds use of it on average. The rest is for new members, retries and the user's other programs."""

log = logging.getLogger(__name__)


class SelectiveFollower:
    def __init__(self, run: Run, choice: Choice) -> None:
        self._run, self._worker, self._rate = run, Worker(run), run.rate_limit * SHARE_OF_RATE_LIMIT
        projectors = [self._worker.projectors[protocol.name] for protocol in choice.protocols]
        self._selecting = Selecting(run.db, run.source, choice, projectors)
        self._retention = Retention(run, run.keep) if run.keep else None
        self._first = self._reached = 0
        self._gaps = Spans()
        self._known: frozenset[str] | None = None
        self._retry_at = self._tidy_at = 0.0

    def follow(self) -> None:
        """Return when told to stop, or when every ledger up to `last` is loaded and decoded."""
        run = self._run
        retry = partial(retry_outages, "tip", monitor=run.monitor, stop=run.stop)
        retry(self._start)
        retry(self._worker.adopt_plugins)
        while not run.stop.is_set() and (run.last is None or self._reached < run.last):
            started = time.monotonic()
            latest = retry(run.source.latest, tries=TRIES) or 0
            run.monitor.source_ledger.set(latest)
            if has_moved := (tip := min(latest, run.last or LAST_LEDGER)) > self._reached:
                with run.monitor.round(is_urgent=self._reached >= self._first):
                    retry(partial(self._round, tip), tries=TRIES)
            run.monitor.round_ended()
            if not has_moved:
                run.source.wait(self._reached, run.stop)
            elif tip != run.last:
                run.stop.wait(started + (self._selecting.requests_per_scan + 1) / self._rate - time.monotonic())
        if not run.stop.is_set():
            retry(partial(self._clean_up, is_final=True))
            for error in run.faults.values():
                raise error
            if self._gaps:
                raise SourceError(self._selecting.absence(self._gaps))

    def _start(self) -> None:
        """Where the lake does, or else at the tip."""
        run, offered, lake = self._run, self._selecting.offered(), Lake.read(self._run.db)
        stored = lake.headers.complete | lake.headers.where(is_selection).spans
        first = run.first if run.first is not None else stored.first if stored else after_snapshot(lake) or offered.last
        first = max(first, offered.first if isinstance(first, Oldest) else run.db.chain.first_ledger)
        if run.last is not None and run.last < first:
            raise BoundsError(f"following would start at ledger {first}, after {run.last}. Give --from")
        if run.keep:
            require_consent(run, run.keep, first, min(offered.last, run.last or LAST_LEDGER))
        elif run.first is not None and not stored & Spans.between(first, run.last):
            self._selecting.require_reach(Spans.between(first, run.last))
        self._first, self._reached = first, first - 1
        log.info("following some contracts of %s from ledger %d", run.source.name, first)

    def _round(self, tip: int) -> None:
        run, selecting = self._run, self._selecting
        window = Spans.between(self._first, tip) - self._spared(tip)
        try:
            selecting.load(window, may_slip=self._reached < self._first and isinstance(run.first, Oldest))
        finally:
            loaded, selecting.loaded = selecting.loaded, Spans()
            run.monitor.ingested_ledgers.inc(loaded.count)
            run.announce(None, loaded)
        if self._reached < self._first and isinstance(run.first, Oldest) and (held := selecting.held() & window):
            self._first, window = held.first, window & Spans.between(held.first)
        run.monitor.lake_ledger.set(tip)
        self._decode(tip)
        self._reached = tip
        self._report(window)
        self._clean_up()

    def _spared(self, tip: int) -> Spans:
        lake = Lake.read(self._run.db)
        return lake.headers.dropped | (self._retention.spared(lake, tip) if self._retention else Spans())

    def _decode(self, tip: int) -> None:
        """Over all ledgers, since a new member may have changed old ones."""
        run = self._run
        if may_retry := time.monotonic() >= self._retry_at or tip == run.last:
            self._retry_at = time.monotonic() + RETRY_SECONDS
        oldest = max(run.first or 0, self._retention.oldest(tip) if self._retention else 0)
        round = Round(run.db, self._worker.plans)
        due = [plugin for plugin in self._worker.projectors if may_retry or plugin not in run.faults]
        try:
            decoded = {plugin: self._worker.decode(plugin, Span(min(oldest, tip), tip), round) for plugin in due}
        finally:
            round.close()
        for plugin, spans in decoded.items():
            run.announce(plugin, spans)
            if plugin not in run.faults:
                run.monitor.decoded_ledger.labels(plugin).set(tip)

    def _report(self, window: Spans) -> None:
        """Says once what can no longer be had."""
        gaps = window - self._selecting.held()
        gaps &= Spans.between(self._retention.oldest(self._reached) if self._retention else None)
        if gaps - self._gaps and self._reached != self._run.last:
            log.warning("%s", self._selecting.absence(gaps))
        self._gaps = gaps
        self._run.monitor.missing_ledgers.set(gaps.count)
        if self._known != self._selecting.contracts:
            self._known = self._selecting.contracts
            for plugin, (spans, cause) in self._selecting.incomplete(window).items():
                log.warning("%s is incomplete in ledgers %s: %s", plugin, spans, cause)

    def _clean_up(self, is_final: bool = False) -> None:
        if self._retention:
            self._retention.expire(self._reached, is_final, awaited=Spans())
        if is_final or time.monotonic() >= self._tidy_at:
            self._tidy_at = time.monotonic() + GRACE_SECONDS / 2
            tidy(self._run.db, GRACE_SECONDS)
            for projector in self._worker.projectors.values():
                projector.tidy(GRACE_SECONDS)
