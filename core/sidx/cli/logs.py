"""What goes to stderr: logs as text or as JSON Lines, and progress as a bar or as a log line now and then."""

import json
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from sidx.ranges.spans import Progress
from sidx.text import printable_lines, without_secrets

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}

LOG_EVERY_SECONDS = 10

log = logging.getLogger(__name__)


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return prefix + printable_lines(without_secrets(super().format(record)))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": without_secrets(super().format(record)),
        }
        extra = {key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS}
        return json.dumps(extra | entry, default=str)


class StderrHandler(logging.Handler):
    """Looks stderr up for each record, because a progress bar replaces it to keep logs above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            sys.stderr.write(self.format(record) + "\n")


_handler = StderrHandler()


def configure_logging(log_format: str | None) -> None:
    """Shows the logs of sidx and its plugins. Those of libraries repeat the errors that we report, at best."""
    _handler.setFormatter(JsonFormatter() if log_format == "json" else TextFormatter())
    _handler.filters = [lambda record: record.name.startswith("sidx")]
    logging.getLogger().addHandler(_handler)
    logging.getLogger("sidx").setLevel(logging.INFO)


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    if isinstance(_handler.formatter, JsonFormatter) or not sys.stderr.isatty():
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
