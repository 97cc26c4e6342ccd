"""Waiting for a source or a database to come back."""

import threading
from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential

from sidx.errors import SidxError
from sidx.live.monitoring import Monitor
from sidx.sources import is_outage
from sidx.sources.base import SourceStoppedError

FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 5

Outcome = TypeVar("Outcome")


def retry_outages(
    job: str, step: Callable[[], Outcome], monitor: Monitor, stop: threading.Event, tries: int = 1
) -> Outcome:
    """Repeat a step through any number of outages, and `tries` times through other expected errors."""
    refusals = 0

    def may_pass(error: BaseException) -> bool:
        nonlocal refusals
        refusals += not is_outage(error)
        return isinstance(error, SidxError) and not stop.is_set() and refusals < tries

    def report(state: RetryCallState) -> None:
        monitor.failed(job, str(state.outcome and state.outcome.exception()))

    def pause(seconds: float) -> None:
        if stop.wait(seconds):
            raise SourceStoppedError("stopped")

    waits = wait_exponential(FIRST_PAUSE_SECONDS, max=LONGEST_PAUSE_SECONDS)
    outcome = Retrying(retry=retry_if_exception(may_pass), wait=waits, before_sleep=report, sleep=pause)(step)
    monitor.succeeded(job)
    return outcome
