"""Looks after the ledgers behind the tip: fills gaps, redoes what is stale, drops what is too old, frees space."""

import logging
import threading
import time
from functools import partial
from itertools import product
from typing import Self

from sidx.errors import SidxError, SourceError
from sidx.lake import LAKE, lake_owners, tidy
from sidx.operations.live.outages import is_outage, outlast
from sidx.operations.live.run import ROUND_LEDGERS, Run, Worker
from sidx.projector import stored_tables
from sidx.ranges import GRACE_SECONDS, CommitLog, Span, Spans

SLICE_LEDGERS = 1000
REST_SECONDS = 5.0
"""Between two looks, when there was nothing to do."""
RETRY_SECONDS = 60.0
"""Before ledgers that could not be read are tried again."""

log = logging.getLogger(__name__)


class Upkeep:
    """Runs on a thread of its own during a `with` block."""

    def __init__(self, run: Run, first: int, reached: int) -> None:
        self._run, self._first = run, first
        self._worker = Worker(run)
        self._reached = reached
        self._absent = Spans()
        self._postponed: dict[Span, tuple[float, SourceError]] = {}
        self._tidied_at = time.monotonic()
        self._woken, self._ending = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="sidx-upkeep", daemon=True)
        self._crash: Exception | None = None

    def __enter__(self) -> Self:
        outlast("upkeep", self._worker.adopt_plugins, self._run.monitor, self._run.stop)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ending.set()
        self._woken.set()
        self._thread.join()

    def advance(self, reached: int) -> None:
        """The tip is done with everything up to this ledger. If it has jumped, there is a gap to fill."""
        if self._crash:
            raise self._crash
        before, self._reached = self._reached, reached
        if reached > before + ROUND_LEDGERS:
            self._woken.set()

    def finish(self) -> None:
        """Do all that is left, and raise if any of it cannot be done."""
        run = self._run
        self._postponed.clear()
        while not run.stop.is_set() and outlast("upkeep", partial(self._step, is_final=True), run.monitor, run.stop):
            pass
        for error in [*(error for _, error in self._postponed.values()), *run.faults.values()]:
            raise error
        if gaps := self._gaps():
            raise SourceError(self._absence(gaps))

    def _work(self) -> None:
        try:
            while not self._ending.is_set() and not self._run.stop.is_set():
                if not self._try_step():
                    self._woken.wait(REST_SECONDS)
                    self._woken.clear()
        except Exception as error:
            self._crash = error

    def _try_step(self) -> bool:
        try:
            has_more = self._step()
        except SidxError as error:
            if not self._run.stop.is_set():
                self._run.monitor.failed("upkeep", str(error))
            return False
        self._run.monitor.succeeded("upkeep")
        return has_more

    def _step(self, is_final: bool = False) -> bool:
        """Whether there may be more to do at once."""
        self._drop_old_ledgers(is_final)
        has_loaded = self._fill_oldest_gap(is_final)
        for span, plugin in product(Spans.between(self._run.first, self._reached), self._worker.projectors):
            self._worker.mend(plugin, span)
        if time.monotonic() - self._tidied_at > GRACE_SECONDS / 2:
            self._tidied_at = time.monotonic()
            self._tidy()
        return has_loaded

    def _gaps(self) -> Spans:
        reached, lake = self._reached, lake_owners(self._run.db)
        oldest_kept = reached - self._run.keep + 1 if self._run.keep else 0
        return Spans.between(max(self._first, oldest_kept), reached) - lake.complete - lake.dropped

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
            self._postpone(piece, error)
        else:
            log.info("filled in ledgers %s", piece)
        return True

    def _postpone(self, piece: Spans, error: SourceError) -> None:
        """Those before the failure were committed, so the first that is left is the one to blame."""
        if left := piece & self._gaps():
            log.warning("ledger %d is left for later: %s", left.first, error)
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
        return f"{source.name} does not hold ledgers {gaps}" + (f". {reason}" if reason else "")

    def _drop_old_ledgers(self, is_final: bool) -> None:
        """In steps of a tenth, so that the log does not get a tombstone for each ledger."""
        db, keep = self._run.db, self._run.keep
        if keep is None or not (lake := lake_owners(db).spans):
            return
        # Only ledgers that are there can displace older ones.
        last = min(self._reached, lake.last) - keep
        if (lake & Spans.between(last=last)).count > (0 if is_final else keep // 10):
            datasets = [LAKE, *(table.dataset for table in stored_tables(db) if not table.is_context)]
            CommitLog(db).drop(datasets, Span(0, last))

    def _tidy(self) -> None:
        tidy(self._run.db, GRACE_SECONDS)
        for plugin, projector in self._worker.projectors.items():
            if plugin not in self._run.faults:
                projector.tidy(GRACE_SECONDS)
