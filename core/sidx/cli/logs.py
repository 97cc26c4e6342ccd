"""Logs and errors on stderr, as text or as JSON Lines."""

import json
import logging
import sys
from contextlib import suppress
from datetime import UTC, datetime

from sidx.text.redaction import without_secrets
from sidx.text.terminal import printable_lines

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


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


def logs_are_json() -> bool:
    return isinstance(_handler.formatter, JsonFormatter)
