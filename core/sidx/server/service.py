"""What all routes share: the database, its catalogue, the limits, and turns at the engine."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

import anyio

from sidx.database.engine import CORES
from sidx.errors import DatabaseError, DatabaseLockedError, DatabaseMissingError, DatabaseUnavailableError
from sidx.live.monitoring import Health
from sidx.server.catalogue import Catalogue, Snapshot
from sidx.server.errors import RequestError
from sidx.store import Store

SEATS = max(2, CORES // 2)
"""The requests that the engine works on at a time."""
GIVE_WAY_SECONDS = 1.0
"""The longest that a request waits for a follower's round to end."""

Value = TypeVar("Value")

log = logging.getLogger(__name__)


class Service:
    """The database and the health are asked for each time, since a follower may start after the server."""

    def __init__(self, database: Callable[[], Store], health: Callable[[], Health], seconds: float) -> None:
        self.database, self.health, self.seconds = database, health, seconds
        self.catalogue = Catalogue()
        self._seats = anyio.Semaphore(SEATS)

    async def run(self, work: Callable[[Snapshot], Value]) -> Value:
        """Do something that blocks, on a thread and in its turn. It is given the catalogue as it is then."""
        asked = time.monotonic()
        with anyio.move_on_after(self.seconds) as waiting:
            await self._seats.acquire()
        if waiting.cancelled_caught:
            raise RequestError(503, "busy", f"other requests have kept the server busy for {self.seconds:g} s")
        try:
            return await anyio.to_thread.run_sync(self._run, work, asked)
        finally:
            self._seats.release()

    def _run(self, work: Callable[[Snapshot], Value], asked: float) -> Value:
        self.health().resting.wait(asked + GIVE_WAY_SECONDS - time.monotonic())
        try:
            snapshot = self.catalogue.read(self.database())
            try:
                return work(snapshot)
            except DatabaseError:
                # A plugin may have been rebuilt or dropped in between.
                if (later := self.catalogue.read(self.database())).tables is snapshot.tables:
                    raise
                return work(later)
        except DatabaseError as error:
            # The cause may hold paths, hosts and SQL, so only the operator is told.
            if isinstance(error, DatabaseMissingError):
                raise RequestError(503, "no_database", "the database holds no lake yet") from None
            log.warning("a request failed: %s", error)
            if isinstance(error, DatabaseUnavailableError | DatabaseLockedError):
                raise RequestError(503, "unavailable", "the database does not answer") from None
            raise RequestError(500, "failed", f"the database failed with {error.code or 'an error'}") from None
