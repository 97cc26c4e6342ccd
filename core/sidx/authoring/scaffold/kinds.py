"""A contract's events before they have columns: what a pattern says, with names and comments for its parts."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

from sidx_decoders.patterns import Column

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Scalar:
    """`size` fixes the number of Bytes."""

    column: type[Column]
    size: int | None = None
    doc: str = ""
    example: int | None = None
    """A value that is known to occur, for an enum."""
    ending: str = ""
    """That of its column's name."""


@dataclass(frozen=True)
class Void:
    pass


@dataclass(frozen=True)
class Field:
    name: str
    kind: "Kind"
    doc: str = field(default="", compare=False)
    may_be_absent: bool = False
    key: bytes | None = None
    """The bytes of its key in a map, where that is not its name."""


@dataclass(frozen=True)
class Positional:
    """A fixed number of fields, each in its place."""

    fields: tuple[Field, ...]
    orders: tuple[tuple[int, ...], ...] = ()
    """The fields' numbers in each order in which they may be sent, unless that is only the declared one."""

    def as_sent(self, items: Sequence[Item]) -> list[list[Item]]:
        """`items`, one for each field, in each of those orders."""
        return [[items[place] for place in order] for order in self.orders] or [list(items)]


@dataclass(frozen=True)
class Keyed:
    """A map whose keys are the names of its fields."""

    fields: tuple[Field, ...]


@dataclass(frozen=True)
class Collection:
    """A list, with one field, or a map of any length, with a key and a value."""

    fields: tuple[Field, ...]
    size: int | None = None


@dataclass(frozen=True)
class Choice:
    """The first of the fields that fits."""

    fields: tuple[Field, ...]


@dataclass(frozen=True)
class Tagged:
    """A list that starts with the name of a case. Each field is a case, with what follows its name."""

    fields: tuple[Field, ...]
    tag: type[Column]


Kind: TypeAlias = Scalar | Void | Positional | Keyed | Collection | Choice | Tagged


def members(kind: Kind) -> tuple[Field, ...]:
    return () if isinstance(kind, Scalar | Void) else kind.fields


def numbered(kinds: Iterable[Kind]) -> Positional:
    """A lone item needs no number."""
    items = list(kinds)
    return Positional(tuple(Field(str(place) * (len(items) > 1), kind) for place, kind in enumerate(items)))


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
