"""The driver's and the engine's failures, as errors fit for a user."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from sidx.database.engine import Engine
from sidx.errors import DatabaseError, DatabaseUnavailableError
from sidx.text import redact

MESSAGE_LIMIT = 1500

PASSING_CODES = {
    "ALL_CONNECTION_TRIES_FAILED",
    "KEEPER_EXCEPTION",
    "NETWORK_ERROR",
    "NO_ZOOKEEPER",
    "REPLICA_IS_NOT_IN_QUORUM",
    "SERVER_OVERLOADED",
    "SOCKET_TIMEOUT",
    "TABLE_IS_BEING_RESTARTED",
    "TABLE_IS_READ_ONLY",
    "TOO_FEW_LIVE_REPLICAS",
    "TOO_MANY_PARTS",
    "TOO_MANY_SIMULTANEOUS_QUERIES",
    "UNKNOWN_STATUS_OF_INSERT",
    "UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE",
}

# The system's errors reach the engine under many codes.
_FULL_DISK = re.compile(r"No space left on device|Disk quota exceeded|Bytes read: 0\..* While checking access for disk")
_BUSY_PROXY = re.compile(r"HTTP status (429|50[234])")
_PREAMBLE = re.compile(r"\A.*?DB::\w*Exception: ", re.DOTALL)
_CODE = re.compile(r"\(([A-Z][A-Z0-9_]+)\)")
_STACK_TRACE = re.compile(r"[,.]? Stack trace\b.*|\s*\n\d+(\.\d+)?\. .* @ 0x[0-9a-f]+.*\n*(?=\n|\Z)")
_ORIGIN = re.compile(r" ?\((version \d+\.|for url )[^()]*(\([^()]*\))?\)")


@contextmanager
def explained(engine: Engine) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        from clickhouse_connect.driver.exceptions import Error, OperationalError, StreamFailureError
        from urllib3.exceptions import HTTPError

        if not isinstance(error, Error | StreamFailureError | HTTPError | OSError | RuntimeError):
            raise
        is_outage = isinstance(error, OperationalError | HTTPError | ConnectionError | TimeoutError)
        # The cause is cut off because it may hold the password.
        raise _explain(engine, str(_origin(error) if is_outage else error), is_outage) from None


def _origin(error: BaseException) -> BaseException:
    """The driver wraps "Connection refused" in three errors, each longer than the last."""
    return _origin(error.__cause__) if error.__cause__ else error


def without_trace(text: str) -> str:
    """The engine's account of an error, without its preamble, C++ stack traces and version."""
    return _ORIGIN.sub("", _STACK_TRACE.sub("", _PREAMBLE.sub("", text))).strip()


def code_in(text: str) -> str | None:
    """The name comes last, after whatever the message quotes of the statement and of other errors."""
    names = _CODE.findall(text) if "Code: " in text else []
    return names[-1] if names else None


def _explain(engine: Engine, text: str, is_outage: bool) -> DatabaseError:
    cause, code = _shorten(without_trace(redact(text, engine.secrets))), code_in(text)
    if code == "NOT_ENOUGH_SPACE" or _FULL_DISK.search(text):
        return DatabaseError(f"{engine.name}: the disk is full. What was committed is safe. {cause}", code)
    if code in PASSING_CODES or (not code and (is_outage or _BUSY_PROXY.search(text))):
        return DatabaseUnavailableError(f"{engine.name} is unavailable: {cause}", code)
    return DatabaseError(f"{engine.name}: {cause}", code)


def _shorten(text: str) -> str:
    """ClickHouse quotes the whole statement, between the cause and the error's name."""
    half = MESSAGE_LIMIT // 2
    return text if len(text) <= MESSAGE_LIMIT else f"{text[:half]} ... {text[-half:]}"
