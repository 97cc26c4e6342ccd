"""Runs requests with retries, in such a way that a job can stop without waiting for them."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

import tenacity

from sidx.errors import SourceUnavailableError
from sidx.sources.base import RetriesSpentError, SourceOptions, SourceStoppedError, is_worth_retrying

Reply = TypeVar("Reply")

_log = logging.getLogger(__name__)
_BACKOFF = tenacity.wait_exponential(multiplier=0.25, max=10) + tenacity.wait_random(0, 0.25)
_LONGEST_PAUSE = 60
_SECONDS_BETWEEN_LOOKS = 0.1


class BusyError(SourceUnavailableError):
    """The server said how long to stay away."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class Requester:
    """Each request runs on a daemon thread, because one that hangs in a socket cannot be interrupted."""

    def __init__(self, name: str, options: SourceOptions) -> None:
        self._name, self._options = name, options

    def call(self, request: Callable[[], Reply]) -> Reply:
        return self.finish(self.start(request))

    def start(self, request: Callable[[], Reply]) -> Future[Reply]:
        self.pause(0)
        future: Future[Reply] = Future()
        threading.Thread(target=self._run, args=(request, future), daemon=True).start()
        return future

    def finish(self, future: Future[Reply]) -> Reply:
        while not future.done() and not wait([future], _SECONDS_BETWEEN_LOOKS).done:
            self.pause(0)
        return future.result()

    def pause(self, seconds: float) -> None:
        if self._options.stop.wait(seconds):
            raise SourceStoppedError(f"{self._name}: stopped")

    def _run(self, request: Callable[[], Reply], future: Future[Reply]) -> None:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(is_worth_retrying),
            stop=tenacity.stop_after_attempt(self._options.source_retries + 1),
            wait=_pause_after,
            sleep=self.pause,
            before_sleep=lambda state: _log.info("%s. Trying again in %.1f s", _failure(state), state.upcoming_sleep),
            reraise=True,
        )
        try:
            future.set_result(retrying(request))
        except Exception as error:
            future.set_exception(RetriesSpentError(str(error)) if is_worth_retrying(error) else error)


def _failure(state: tenacity.RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _pause_after(state: tenacity.RetryCallState) -> float:
    error = _failure(state)
    return max(_BACKOFF(state), min(error.seconds, _LONGEST_PAUSE) if isinstance(error, BusyError) else 0)
