"""What a process remembers of a database's tables between statements."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, TypeVar, cast

Value = TypeVar("Value")

SHARED_SECONDS = 30
"""A job of another process that has not written for so long is taken to have ended."""


class Memory:
    """Remembers nothing, as is right where another process may write."""

    writes: int | None = None
    """How many have ended, if all go through this process."""

    def recall(self, table: str, read: Callable[[], Value]) -> Value:
        """What `read` gives, which depends on that table alone."""
        return read()

    @contextmanager
    def updating(self, table: str, change: Callable[[Any], object]) -> Iterator[None]:
        """Around a write whose effect on the table's value is known."""
        yield


class SoleWritersMemory(Memory):
    """Keeps a value for each table. A write that names the table erases it, unless it is made within `updating`."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}
        self._guard = threading.RLock()
        self._count = count(1)
        self.writes = 0
        self.shared_until = 0.0

    @contextmanager
    def sharing(self) -> Iterator[None]:
        """Around a write that is made for another process."""
        self.shared_until = time.monotonic() + SHARED_SECONDS
        try:
            yield
        finally:
            self.shared_until = time.monotonic() + SHARED_SECONDS

    def recall(self, table: str, read: Callable[[], Value]) -> Value:
        with self._guard:
            if self._values.setdefault(table, None) is None:
                self._values[table] = read()
            return cast("Value", self._values[table])

    @contextmanager
    def updating(self, table: str, change: Callable[[Any], object]) -> Iterator[None]:
        # Readers wait for the write, so they never see less than the views show.
        with self._guard:
            before = self._values.get(table)
            yield
            if before is not None:
                self._values[table] = change(before)

    @contextmanager
    def changing(self, statement: str) -> Iterator[None]:
        """Around every write. One that fails may have been made all the same."""
        try:
            yield
        finally:
            for table in [table for table in list(self._values) if table in statement]:
                with self._guard:
                    self._values[table] = None
            self.writes = next(self._count)
