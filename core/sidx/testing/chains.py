"""What the builders of every chain share: a sequence of ledgers that grows, and files that appear whole."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar, overload

START_TIME = datetime(2026, 1, 1, tzinfo=UTC)

Built = TypeVar("Built")


@dataclass
class Consecutive(Sequence[Built]):
    first: int = 1000
    _built: list[Built] = field(default_factory=list, init=False, repr=False)

    @abstractmethod
    def add(self, *parts: Any) -> Built: ...

    def add_empty(self, count: int) -> list[Built]:
        return [self.add() for _ in range(count)]

    def __len__(self) -> int:
        return len(self._built)

    @overload
    def __getitem__(self, index: int) -> Built: ...
    @overload
    def __getitem__(self, index: slice) -> list[Built]: ...
    def __getitem__(self, index: int | slice) -> Built | list[Built]:
        return self._built[index]


def write_whole(path: Path, content: bytes) -> None:
    """A follower of the folder never sees a part of the file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(".draft")
    draft.write_bytes(content)
    draft.replace(path)
