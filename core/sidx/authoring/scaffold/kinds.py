"""A contract's events before they have columns: what a pattern says, with names and comments for its parts."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

from sidx_decoders.stellar.scval import columns

MOST_COLUMNS = 64
DEEPEST = 6

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Scalar:
    """`size` fixes the number of Bytes."""

    column: type[columns.Scalar]
    size: int | None = None
    doc: str = ""
    example: int | None = None
    """A value that is known to occur, for an enum."""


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
    """The XDR of its key in a Map, where that is not its name."""


@dataclass(frozen=True)
class Positional:
    """A Vec of a fixed length."""

    fields: tuple[Field, ...]
    orders: tuple[tuple[int, ...], ...] = ()
    """The fields' numbers in each order in which they may be sent, unless that is only the declared one."""

    def as_sent(self, items: Sequence[Item]) -> list[list[Item]]:
        """`items`, one for each field, in each of those orders."""
        return [[items[place] for place in order] for order in self.orders] or [list(items)]


@dataclass(frozen=True)
class Keyed:
    """A Map whose keys are the names of its fields."""

    fields: tuple[Field, ...]


@dataclass(frozen=True)
class Collection:
    """A Vec of any length, with one field, or a Map of any length, with a key and a value."""

    fields: tuple[Field, ...]


@dataclass(frozen=True)
class Choice:
    """The first of the fields that fits."""

    fields: tuple[Field, ...]


@dataclass(frozen=True)
class Tagged:
    """A Vec that starts with the name of a case. Each field is a case, with what follows its name."""

    fields: tuple[Field, ...]


Kind: TypeAlias = Scalar | Void | Positional | Keyed | Collection | Choice | Tagged

VOID = Void()
RAW = Scalar(columns.Xdr)


@dataclass(frozen=True)
class Name:
    """A leading topic that never varies."""

    text: str
    is_symbol: bool = True


@dataclass(frozen=True)
class EventKind:
    name: str
    doc: str = field(compare=False)
    prefix: tuple[Name, ...]
    topics: tuple[Field, ...]
    data: Field


def members(kind: Kind) -> tuple[Field, ...]:
    return () if isinstance(kind, Scalar | Void) else kind.fields


def numbered(kinds: Iterable[Kind]) -> Positional:
    """A lone item needs no number."""
    items = list(kinds)
    return Positional(tuple(Field(str(place) * (len(items) > 1), kind) for place, kind in enumerate(items)))


def nullable(kind: Kind) -> Kind:
    if kind in (VOID, RAW) or admits_void(kind):
        return kind
    return Choice((*(kind.fields if isinstance(kind, Choice) else [Field("", kind)]), Field("", VOID)))


def admits_void(kind: Kind) -> bool:
    return isinstance(kind, Choice) and any(arm.kind == VOID for arm in kind.fields)


def as_deep_as_fits(unfold: Callable[[int], EventKind]) -> EventKind:
    """`unfold` leaves containers below a depth as raw XDR. Types that nest can otherwise multiply without end."""
    event = unfold(0)
    for depth in range(1, DEEPEST):
        deeper = unfold(depth)
        if sum(_leaves(each.kind) for each in (*deeper.topics, deeper.data)) > MOST_COLUMNS:
            break
        event = deeper
    return event


def _leaves(kind: Kind) -> int:
    return isinstance(kind, Scalar | Tagged) + sum(_leaves(each.kind) for each in members(kind))


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
