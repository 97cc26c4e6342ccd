"""Progress on stderr: a bar in a terminal, and elsewhere a log line now and then."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sidx.cli.logs import logs_are_json
from sidx.ranges.progress import Progress

LOG_EVERY_SECONDS = 10

log = logging.getLogger(__name__)


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    if logs_are_json() or not sys.stderr.isatty():
        yield _logged(label)
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _logged(label: str) -> Progress:
    logged_at = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal logged_at
        if time.monotonic() - logged_at >= LOG_EVERY_SECONDS:
            logged_at = time.monotonic()
            log.info("%s: %s of %s", label, f"{done:,}", f"{total:,}")

    return report
