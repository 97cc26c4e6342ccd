"""What a process tells the outside: Prometheus metrics at /metrics, and its health at /health."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from sidx.errors import SidxError
from sidx.text import without_secrets

STALLED_AFTER_SECONDS = 120

log = logging.getLogger(__name__)


class Health:
    """That of a process that follows nothing. It is well while `probe` raises no error."""

    def __init__(self, probe: Callable[[], object] = bool) -> None:
        self._probe = probe
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        healthy = Gauge("sidx_healthy", "1 while /health answers 200.", registry=registry)
        healthy.set_function(lambda: not self.problems())
        self.request_seconds = Histogram(
            "sidx_request_seconds", "From a request to the start of its reply.", ["status"], registry=registry
        )
        self.resting = threading.Event()
        """Clear during a round that requests give way to."""
        self.resting.set()

    def problems(self) -> dict[str, str]:
        """The cause of each. Empty when all is well."""
        try:
            self._probe()
        except SidxError as error:
            return {"database": without_secrets(str(error))}
        return {}

    def metrics(self) -> bytes:
        """The body of /metrics."""
        return generate_latest(self.registry)

    def health(self) -> dict[str, object]:
        """The body of /health."""
        problems = self.problems()
        return {"healthy": not problems, "problems": problems}


class Monitor(Health):
    """The figures and open problems of one follower."""

    def __init__(self) -> None:
        super().__init__()
        registry = self.registry
        self.source_ledger = Gauge("sidx_source_ledger", "The source's latest ledger.", registry=registry)
        self.lake_ledger = Gauge("sidx_lake_ledger", "The latest ledger in the lake.", registry=registry)
        self.decoded_ledger = Gauge(
            "sidx_decoded_ledger", "The latest ledger that a plugin has decoded.", ["plugin"], registry=registry
        )
        self.missing_ledgers = Gauge("sidx_missing_ledgers", "Ledgers absent behind the tip.", registry=registry)
        self.ingested_ledgers = Counter("sidx_ingested_ledgers", "Ledgers written to the lake.", registry=registry)
        self.retracted_ledgers = Counter("sidx_retracted_ledgers", "Ledgers taken back in reorgs.", registry=registry)
        self.errors = Counter("sidx_errors", "Steps that failed, by job.", ["job"], registry=registry)
        self.round_seconds = Histogram(
            "sidx_round_seconds", "From seeing a new ledger to its decoded rows being visible.", registry=registry
        )
        self._problems: dict[str, str] = {}
        self._last_round: float | None = None

    @contextmanager
    def round(self, is_urgent: bool) -> Iterator[None]:
        """Around the loading and decoding of new ledgers. Requests give way to an urgent one."""
        if is_urgent:
            self.resting.clear()
        try:
            with self.round_seconds.time():
                yield
        finally:
            self.resting.set()

    def round_ended(self) -> None:
        self._last_round = time.monotonic()

    def failed(self, job: str, cause: str) -> None:
        """A cause is logged once, however often it recurs."""
        self.errors.labels(job).inc()
        if self._problems.get(job) != (cause := without_secrets(cause)):
            log.warning("%s: %s", job, cause)
        self._problems[job] = cause

    def succeeded(self, job: str) -> None:
        if self._problems.pop(job, None):
            log.info("%s: working again", job)

    def problems(self) -> dict[str, str]:
        """The cause for each job whose latest try failed. Empty when all is well."""
        problems = dict(self._problems)
        if self._last_round is None:
            problems["follow"] = "the first round has not ended yet"
        elif (silence := time.monotonic() - self._last_round) > STALLED_AFTER_SECONDS:
            problems["follow"] = f"no round has ended for {silence:.0f} s"
        return problems
