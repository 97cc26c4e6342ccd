"""Stays at the tip: loads each new ledger and decodes it at once."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial

from sidx.database.engine import CORES
from sidx.errors import BoundsError, SidxError, SourceError, SourceUnavailableError
from sidx.lake import LAKE, lake_owners
from sidx.lake.coverage import is_selection
from sidx.lake.hash_chain import BrokenChainError
from sidx.lake.snapshots import after_snapshot
from sidx.lake.state import Lake
from sidx.lake.tables import holding
from sidx.live.monitoring import Monitor
from sidx.live.outages import retry_outages
from sidx.live.retention import require_consent
from sidx.live.run import ROUND_LEDGERS, Run, Worker
from sidx.live.selecting import SelectiveFollower
from sidx.live.upkeep import Upkeep
from sidx.projector import Round
from sidx.ranges import LAST_LEDGER, Commit, CommitLog, Span, Spans, Status

LONGEST_CATCH_UP = 500
"""Further behind than this, the follower jumps to the tip and leaves a gap to be healed."""
ROUND_SECONDS = 1.0
"""How long a round waits for its plugins. A slower one goes on by itself, and then takes all that it has missed."""
MOST_PLUGINS = 1024
"""Each has a thread while it decodes."""
TRIES = 4
"""A file that is still being written looks damaged, and the second look may find it whole."""

log = logging.getLogger(__name__)


def follow(prepare: Callable[[], Run], monitor: Monitor, stop: threading.Event) -> None:
    """Follow until told to stop. `prepare` is tried again through any outage."""
    try:
        run = retry_outages("start", prepare, monitor, stop)
        (SelectiveFollower(run, run.only) if run.only else Follower(run)).follow()
    except SidxError:
        # Stopping cuts waits and statements short, and they then fail.
        if not stop.is_set():
            raise


class Follower:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._worker = Worker(run)
        self._decoding = _Decoding(run, self._worker)
        self._first = self._next = 0

    def follow(self) -> None:
        """Return when told to stop, or when every ledger up to `last` is loaded and decoded."""
        run = self._run
        while (first := retry_outages("tip", self._start, run.monitor, run.stop)) is None:
            run.monitor.round_ended()
            run.source.wait(0, run.stop)
            if run.stop.is_set():
                return
        retry_outages("tip", self._worker.adopt_plugins, run.monitor, run.stop)
        retry_outages("tip", self._has_gone_back, run.monitor, run.stop)
        self._decoding.skip_to(self._next)
        with Upkeep(run, first, self._next - 1) as upkeep, self._decoding.threads:
            has_moved = True
            while not run.stop.is_set() and (run.last is None or self._next <= run.last):
                # One that is catching up would keep requests waiting all the time.
                has_moved = self._round(is_urgent=not has_moved)
                run.monitor.round_ended()
                upkeep.advance(self._next - 1)
                if not has_moved:
                    self._decoding.advance(self._next - 1)
                    run.source.wait(self._next - 1, run.stop)
            while not run.stop.is_set() and self._decoding.advance(self._next - 1, is_final=True):
                run.monitor.round_ended()
        if not run.stop.is_set():
            upkeep.finish()

    def _start(self) -> int | None:
        """The first ledger to look after. None while neither the lake nor the source has any, unless one is given."""
        run, lake = self._run, Lake.read(self._run.db)
        stored, latest = lake.headers.complete, run.source.latest()
        # Under `keep`, a pause that could not be read yet lies before the lake's first ledger.
        known = stored | lake.kept.complete if run.keep else stored
        selected = lake.headers.where(is_selection).spans
        start = known.first if known else selected.last + 1 if selected else latest
        first = run.first if run.first is not None else after_snapshot(lake) or start
        if first is None:
            return None
        first = max(first, run.db.chain.first_ledger)
        if run.last is not None and run.last < first:
            raise BoundsError(f"following would start at {run.db.chain.unit} {first}, after {run.last}. Give --from")
        if run.keep:
            require_consent(run, run.keep, first, min(latest or 0, run.last or LAST_LEDGER))
        kept = stored & Spans.between(first, run.last)
        if not kept and not run.keep and latest and first < latest:
            self._require_offered(Span(first, first))
        self._first, self._next = first, kept.last + 1 if kept else first
        log.info("following %s from %s %d", run.source.name, run.db.chain.unit, self._next)
        return first

    def _require_offered(self, span: Span) -> None:
        """A ledger that the source is known to have let go will not come by waiting."""
        if not self._run.source.available(span) and (reason := self._run.source.why_missing(span)):
            raise SourceError(reason)

    def _round(self, is_urgent: bool) -> bool:
        run = self._run
        if (latest := retry_outages("tip", run.source.latest, run.monitor, run.stop, TRIES)) is None:
            return False
        run.monitor.source_ledger.set(latest)
        tip = latest if run.last is None else min(latest, run.last)
        is_far_behind = tip - self._next >= min(LONGEST_CATCH_UP, run.keep or LONGEST_CATCH_UP)
        # Otherwise the next ledger shows a reorg, by the hash that it names.
        if tip < self._next or is_far_behind:
            has_gone_back = retry_outages("tip", partial(self._has_gone_back, latest), run.monitor, run.stop)
            if has_gone_back or not is_far_behind:
                return has_gone_back
            log.info("going to the tip at %d; %ss before it are filled in meanwhile", tip, run.db.chain.unit)
            retry_outages("tip", partial(self._begin, Span(self._next, tip - 1)), run.monitor, run.stop)
            self._next = tip
            self._decoding.skip_to(tip)
        span = Span(self._next, min(tip, self._next + ROUND_LEDGERS - 1))
        with run.monitor.round(is_urgent):
            if self._load_or_leave(span):
                run.monitor.lake_ledger.set(span.last)
                self._decoding.advance(span.last)
                self._next = span.last + 1
        return True

    def _has_gone_back(self, latest: int | None = None) -> bool:
        """After a reorg, go on from the common ancestor."""
        if retracted := self._worker.rewind(latest):
            self._next = min(self._next, max(self._first, retracted.first))
            self._decoding.back_to(self._next)
        return bool(retracted)

    def _begin(self, skipped: Span) -> None:
        """Say that the window's skipped ledgers are to come, so that `complete_through` and an audit wait for them."""
        commits, keep = CommitLog(self._run.db), self._run.keep
        window = Spans.between(skipped.last + 2 - keep if keep else None)
        begun = Commit(LAKE, commits.new_attempt(), skipped, Status.PROCESSING, parts=self._run.datasets)
        commits.record(replace(begun, span=span) for span in window.clip(skipped))

    def _load_or_leave(self, span: Span) -> bool:
        """Tells whether to move on, as after anything but a reorg.

        A ledger that cannot be read must not hold up those after it. It stays a failed range until it is healed.
        """
        run = self._run
        try:
            return retry_outages("tip", lambda: self._load(span), run.monitor, run.stop, TRIES)
        except SourceError as error:
            # With nothing loaded yet, it is more likely the source that is wrong.
            if run.stop.is_set() or isinstance(error, BrokenChainError) or not lake_owners(run.db).complete:
                raise
        return True

    def _load(self, span: Span) -> bool:
        run, lake = self._run, lake_owners(self._run.db)
        wanted = Spans([span]) - holding(lake, run.datasets) - run.passed_over(lake)
        try:
            # The newest ledger is known to be there, and asking for more costs a listing or a request.
            self._worker.load(wanted & (offered := run.source.available(span) if span.count > 1 else Spans([span])))
        except SourceError as error:
            if not run.stop.is_set() and self._has_gone_back():
                return False
            if isinstance(error, BrokenChainError) and run.source.reorg_depth:
                # The fork changed during the read, or the nodes behind one URL do not agree yet.
                raise SourceUnavailableError(str(error)) from None
            raise
        # A fork may be shorter than the one that was polled.
        return span.last in offered or not run.source.reorg_depth


class _Decoding:
    """Each plugin's way to the tip. None waits long for another, and the lake waits for none."""

    def __init__(self, run: Run, worker: Worker) -> None:
        self._run, self._worker = run, worker
        self.threads = ThreadPoolExecutor(MOST_PLUGINS, "sidx-tip")
        self._cores = threading.Semaphore(CORES)
        self._seconds: dict[str, float] = defaultdict(float)
        self._running: dict[str, tuple[Future[Spans], int]] = {}
        self._first = 0

    def skip_to(self, ledger: int) -> None:
        """Leave the ledgers before this one to the threads behind the tip."""
        self._first = ledger
        self._run.decoded_to.update(dict.fromkeys(self._idle(), ledger - 1))

    def back_to(self, ledger: int) -> None:
        """Decode again from this ledger on. What is under way for it is older than its retraction, and stays hidden."""
        self._first = min(self._first, ledger)
        self._running = {plugin: (task, min(last, ledger - 1)) for plugin, (task, last) in self._running.items()}
        self._run.decoded_to.update({plugin: min(last, ledger - 1) for plugin, last in self._run.decoded_to.items()})

    def advance(self, loaded: int, is_final: bool = False) -> bool:
        """Start each plugin that is free and behind, and wait a moment for those. Tells whether any had work."""
        self._collect()
        run, due = self._run, {}
        retry_outages("tip", lambda: self._worker.take_up_plugins(self._running), run.monitor, run.stop)
        # The slowest go first, so that none of them is left to run alone at the end.
        for plugin in sorted(self._idle(), key=self._seconds.__getitem__, reverse=True):
            first = max(run.decoded_to.get(plugin, loaded) + 1, self._first)
            if plugin in run.faults or first > loaded:
                run.decoded_to[plugin] = loaded
            else:
                due[plugin] = Span(first, loaded)
        if due:
            round = retry_outages("tip", lambda: Round(run.db, self._worker.plans), run.monitor, run.stop)
            self._running |= {
                name: (self.threads.submit(self._decode, name, span, round), loaded) for name, span in due.items()
            }
            wait([self._running[plugin][0] for plugin in due], ROUND_SECONDS)
            retry_outages("tip", round.close, run.monitor, run.stop)
        elif is_final:
            wait([task for task, _ in self._running.values()], ROUND_SECONDS)
        had_work = bool(self._running)
        self._collect()
        return had_work

    def _idle(self) -> list[str]:
        return [plugin for plugin in self._worker.projectors if plugin not in self._running]

    def _collect(self) -> None:
        for plugin in [plugin for plugin, (task, _) in self._running.items() if task.done()]:
            task, last = self._running.pop(plugin)
            self._run.announce(plugin, task.result())
            self._run.decoded_to[plugin] = last
            if plugin not in self._run.faults:
                self._run.monitor.decoded_ledger.labels(plugin).set(last)

    def _decode(self, plugin: str, span: Span, round: Round) -> Spans:
        """A try after an outage reads the database anew, and so commits by itself."""
        run, rounds = self._run, iter([round])
        has_core = self._cores.acquire(timeout=ROUND_SECONDS)
        started = time.monotonic()
        try:
            return retry_outages(
                f"decoding {plugin}",
                lambda: self._worker.decode(plugin, span, next(rounds, None)),
                run.monitor,
                run.stop,
            )
        finally:
            self._seconds[plugin] += time.monotonic() - started
            if has_core:
                self._cores.release()
