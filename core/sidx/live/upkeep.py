"""Looks after the ledgers behind the tip: fills gaps, redoes what is stale, drops what is too old, frees space."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Self

from sidx.errors import SidxError, SourceError
from sidx.lake import tidy
from sidx.lake.hash_chain import BrokenChainError
from sidx.lake.state import Lake
from sidx.lake.tables import holding
from sidx.live.outages import retry_outages
from sidx.live.retention import Retention
from sidx.live.roster import Roster
from sidx.live.run import ROUND_LEDGERS, Run, Worker
from sidx.projector.searching import search
from sidx.projector.state import Snapshot
from sidx.ranges import GRACE_SECONDS, Span, Spans
from sidx.sources import is_outage

SLICE_LEDGERS = 1000
REST_SECONDS = 5.0
"""Between two looks, when there was nothing to do."""
RETRY_SECONDS = 60.0
"""Before ledgers that could not be read are tried again."""
LONGEST_BACKOFF_SECONDS = 300.0
"""A plugin that fails is tried again after twice as long each time, up to this."""

log = logging.getLogger(__name__)


class Upkeep:
    """Runs during a `with` block, with one thread for the lake, one for the plugins and one for a search."""

    def __init__(self, run: Run, first: int, reached: int) -> None:
        self._run, self._first = run, first
        self._worker = Worker(run)
        self._retention = Retention(run, run.keep) if run.keep else None
        self._roster = Roster(run)
        self._reached = reached
        self._absent = Spans()
        self._postponed: dict[Span, tuple[float, SourceError]] = {}
        self._backoffs: dict[str, tuple[float, float]] = {}
        self._tidied_at: dict[str, float] = {}
        self._ending = threading.Event()
        steps = {"upkeep": self._tend_lake, "mending": self._tend_plugins, "search": self._search}
        self._woken = {job: threading.Event() for job in steps}
        self._threads = [
            threading.Thread(target=self._work, args=job, name=f"sidx-{job[0]}", daemon=True) for job in steps.items()
        ]
        self._crash: Exception | None = None

    def __enter__(self) -> Self:
        retry_outages("upkeep", self._worker.adopt_plugins, self._run.monitor, self._run.stop)
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ending.set()
        for woken, thread in zip(self._woken.values(), self._threads, strict=True):
            woken.set()
            thread.join()

    def advance(self, reached: int) -> None:
        """The tip is done with everything up to this ledger. If it has jumped, there is a gap to fill."""
        if self._crash:
            raise self._crash
        before, self._reached = self._reached, reached
        if before < self._first <= reached:
            self._woken["search"].set()
        if reached > before + ROUND_LEDGERS:
            self._woken["upkeep"].set()

    def finish(self) -> None:
        """Do all that is left, and raise if any of it cannot be done."""
        run = self._run
        for due in (self._postponed, self._backoffs, self._tidied_at):
            due.clear()
        self._ending.clear()
        tend_lake, expire = (partial(step, is_final=True) for step in (self._tend_lake, self._expire))
        for step in (tend_lake, self._search, self._tend_plugins, expire, self._tend_base):
            while not run.stop.is_set() and retry_outages("upkeep", step, run.monitor, run.stop):
                pass
        for error in [*(error for _, error in self._postponed.values()), *run.faults.values()]:
            raise error
        if gaps := self._gaps():
            raise SourceError(self._absence(gaps))

    def _work(self, job: str, step: Callable[[], bool]) -> None:
        try:
            while not self._ending.is_set() and not self._run.stop.is_set():
                if not self._try(job, step):
                    self._woken[job].wait(REST_SECONDS)
                    self._woken[job].clear()
        except Exception as error:
            self._crash = error

    def _try(self, job: str, step: Callable[[], bool]) -> bool:
        try:
            has_more = step()
        except SidxError as error:
            if not self._run.stop.is_set():
                self._run.monitor.failed(job, str(error))
            return False
        self._run.monitor.succeeded(job)
        return has_more

    def _is_time_to_tidy(self, subject: str) -> bool:
        """Also at the start and at the end, or runs from cron would never free anything."""
        if subject in self._tidied_at and time.monotonic() - self._tidied_at[subject] < GRACE_SECONDS / 2:
            return False
        self._tidied_at[subject] = time.monotonic()
        return True

    def _tend_lake(self, is_final: bool = False) -> bool:
        """Whether there may be more to do at once."""
        if self._roster.refresh():  # Before anything is dropped that a new plugin rests on.
            self._retention = Retention(self._run, self._run.keep) if self._run.keep else None
            self._woken["search"].set()
        self._expire(is_final)
        if has_loaded := self._fill_oldest_gap(is_final):
            self._woken["mending"].set()
        if self._is_time_to_tidy("lake"):
            tidy(self._run.db, GRACE_SECONDS)
        return has_loaded

    def _search(self) -> bool:
        run = self._run
        if search(run.db, run.source, [*run.protocols, *run.unfollowed], self._ending.is_set):
            self._woken["mending"].set()
        return False

    def _expire(self, is_final: bool) -> None:
        if self._retention:
            self._retention.expire(self._reached, is_final, self._gaps() - self._absent)

    def _tend_plugins(self) -> bool:
        run, is_tidying = self._run, self._is_time_to_tidy("plugins")
        oldest = max(run.first or 0, self._retention.oldest(self._reached) if self._retention else 0)
        decoded_to = {plugin: min(last, self._reached) for plugin, last in run.decoded_to.copy().items()}
        self._worker.take_up_plugins()
        snapshot = Snapshot(run.db, self._worker.plans)
        for plugin, projector in self._worker.projectors.items():
            # What the tip has in hand would only be decoded twice.
            window = Spans.between(oldest, decoded_to.get(plugin, -1))
            if window and time.monotonic() >= self._backoffs.get(plugin, (0, 0))[0]:
                self._worker.decode_if_behind(plugin, snapshot, Span(window.first, window.last), is_tidying)
                self._back_off(plugin)
            if is_tidying:
                projector.tidy(GRACE_SECONDS)
        return False

    def _tend_base(self) -> bool:
        """The last ledgers to be dropped have changed the base of state."""
        return bool(self._retention) and any(plan.entry_targets for plan in self._worker.plans) and self._tend_plugins()

    def _back_off(self, plugin: str) -> None:
        _, last_pause = self._backoffs.pop(plugin, (0, REST_SECONDS / 2))
        if plugin in self._run.faults:
            pause = min(2 * last_pause, LONGEST_BACKOFF_SECONDS)
            self._backoffs[plugin] = (time.monotonic() + pause, pause)

    def _gaps(self) -> Spans:
        reached, lake = self._reached, Lake.read(self._run.db)
        spared = self._retention.spared(lake, reached) if self._retention else self._run.passed_over(lake.headers)
        gaps = ~lake.headers.complete
        for held in (holding(lake.headers, frozenset([name])) for name in self._run.datasets):
            # A dataset is wanted from where it was begun, unless the bounds ask for more.
            if held or self._run.first is not None:
                gaps |= Spans.between(held.first if self._run.first is None else None) - held
        return (gaps & Spans.between(self._first, reached)) - spared

    def _fill_oldest_gap(self, is_final: bool) -> bool:
        """The oldest, because that is the first that an RPC node forgets."""
        gaps = self._gaps()
        self._report(gaps)
        self._postponed = {span: why for span, why in self._postponed.items() if is_final or why[0] > time.monotonic()}
        wanted = gaps - Spans(self._postponed)
        offered = wanted and wanted & self._run.source.available(Span(wanted.first, wanted.last))
        if (absent := wanted - offered) - self._absent and not is_final:
            log.warning("%s", self._absence(absent))
        self._absent = absent
        if not offered:
            return False
        piece = offered & Spans.between(last=offered.first + SLICE_LEDGERS - 1)
        try:
            self._worker.load(piece)
        except SourceError as error:
            if self._run.stop.is_set() or (is_final and is_outage(error)):
                raise
            if not (isinstance(error, BrokenChainError) and self._worker.rewind(piece.last)):
                self._postpone(piece, error)
        else:
            log.info("filled in %ss %s", self._run.db.chain.unit, piece)
        return True

    def _postpone(self, piece: Spans, error: SourceError) -> None:
        """Those before the failure were committed, so the first that is left is the one to blame."""
        if left := piece & self._gaps():
            log.warning("%s %d is left for later: %s", self._run.db.chain.unit, left.first, error)
            self._postponed[Span(left.first, left.first)] = (time.monotonic() + RETRY_SECONDS, error)

    def _report(self, gaps: Spans) -> None:
        monitor = self._run.monitor
        monitor.missing_ledgers.set(gaps.count)
        if errors := [error for span, (_, error) in self._postponed.items() if span.first in gaps]:
            monitor.failed("gaps", str(errors[0]))
        else:
            monitor.succeeded("gaps")

    def _absence(self, gaps: Spans) -> str:
        source = self._run.source
        reason = source.why_missing(next(iter(gaps)))
        return f"{source.name} does not hold {self._run.db.chain.unit}s {gaps}" + (f". {reason}" if reason else "")
