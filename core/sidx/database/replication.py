"""What makes a Replicated database right from any replica: inserts by quorum, one at a time, and sequential reads."""

import threading
from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from sidx.database.engine import Settings
from sidx.database.failures import code_in

T = TypeVar("T")

# Sequential reads hold only while no two inserts into one table overlap.
QUORUM: Settings = {"insert_quorum": "auto", "insert_quorum_parallel": 0, "insert_quorum_timeout": 60_000}
PATIENCE_SECONDS = 30


class Turns:
    """Lets one insert at a time into each table, since the server refuses a second one and does not queue it."""

    def __init__(self, is_repeatable: Callable[[str], bool]) -> None:
        self._is_repeatable = is_repeatable
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._guard = threading.Lock()

    def take(self, table: str, insert: Callable[[], object]) -> None:
        """Another process may have the turn. A refused insert may be half stored, so few can be sent again."""
        with self._guard:
            lock = self._locks[table]
        with lock:
            _repeated(
                insert, lambda code: code == "UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE" and self._is_repeatable(table)
            )


def once_caught_up(read: Callable[[], T]) -> T:
    """Run a read. A replica that lacks the latest insert refuses it, and will have that in a moment."""
    return _repeated(read, lambda code: code == "REPLICA_IS_NOT_IN_QUORUM")


def _repeated(run: Callable[[], T], is_worth_repeating: Callable[[str | None], bool]) -> T:
    import tenacity

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda error: is_worth_repeating(code_in(str(error)))),
        wait=tenacity.wait_random_exponential(0.02, max=1),
        stop=tenacity.stop_after_delay(PATIENCE_SECONDS),
        reraise=True,
    )(run)
