"""What a process remembers of the tables of a database that no other process can write to."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

Value = TypeVar("Value")


class Memory:
    """A value for each table. A write that names the table erases it, unless the writer says how it changes."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}
        self._guard = threading.RLock()

    def recall(self, table: str, read: Callable[[], Value]) -> Value:
        with self._guard:
            if self._values.setdefault(table, None) is None:
                self._values[table] = read()
            return cast("Value", self._values[table])

    @contextmanager
    def changing(self, statement: str) -> Iterator[None]:
        """Around a write. One that fails may have been made all the same."""
        try:
            yield
        finally:
            for table in [table for table in list(self._values) if table in statement]:
                with self._guard:
                    self._values[table] = None

    @contextmanager
    def updating(self, table: str, change: Callable[[Any], object]) -> Iterator[None]:
        """Around a write whose effect is known. Readers wait for it, so they never see less than the views show."""
        with self._guard:
            before = self._values.get(table)
            yield
            self._values[table] = None if before is None else change(before)
