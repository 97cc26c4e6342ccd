"""The driver's and the engine's failures, as errors fit for a user."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from sidx.database.engine import Engine
from sidx.errors import DatabaseError, DatabaseUnavailableError
from sidx.redaction import redact

MESSAGE_LIMIT = 1500

_FULL_DISK = re.compile(
    r"No space left on device|Disk quota exceeded|\(NOT_ENOUGH_SPACE\)|Bytes read: 0\..* While checking access for disk"
)
_PASSING = re.compile(
    r"\((TOO_MANY_SIMULTANEOUS_QUERIES|SOCKET_TIMEOUT|NETWORK_ERROR|TABLE_IS_READ_ONLY|TOO_MANY_PARTS|KEEPER_EXCEPTION"
    r"|UNKNOWN_STATUS_OF_INSERT|REPLICA_IS_NOT_IN_QUORUM|ALL_CONNECTION_TRIES_FAILED)\)|HTTP status (429|50[234])"
)
_PREAMBLE = re.compile(r"\A.*?DB::\w*Exception: ", re.DOTALL)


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


def _explain(engine: Engine, text: str, is_outage: bool) -> DatabaseError:
    cause = _shorten(_PREAMBLE.sub("", redact(text, engine.secrets)).strip())
    if _FULL_DISK.search(text):
        return DatabaseError(f"{engine.name}: the disk is full. What was committed is safe. {cause}")
    if is_outage or _PASSING.search(text):
        return DatabaseUnavailableError(f"{engine.name} is unavailable: {cause}")
    return DatabaseError(f"{engine.name}: {cause}")


def _shorten(text: str) -> str:
    """ClickHouse quotes the whole statement, between the cause and the error's name."""
    half = MESSAGE_LIMIT // 2
    return text if len(text) <= MESSAGE_LIMIT else f"{text[:half]} ... {text[-half:]}"
