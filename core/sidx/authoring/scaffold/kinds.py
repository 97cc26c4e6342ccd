"""What a contract's events look like, whether a spec says so or the lake shows it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

MOST_COLUMNS = 64
DEEPEST = 6


@dataclass(frozen=True)
class Scalar:
    """`column` names a column class. `size` fixes the number of Bytes."""

    column: str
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
    doc: str = ""
    may_be_absent: bool = False


@dataclass(frozen=True)
class Positional:
    """A Vec of a fixed length."""

    fields: tuple[Field, ...]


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
RAW = Scalar("Xdr")


@dataclass(frozen=True)
class Name:
    """A leading topic that never varies."""

    text: str
    is_symbol: bool = True


@dataclass(frozen=True)
class EventKind:
    name: str
    doc: str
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
        if sum(_leaves(field.kind) for field in (*deeper.topics, deeper.data)) > MOST_COLUMNS:
            break
        event = deeper
    return event


def _leaves(kind: Kind) -> int:
    return isinstance(kind, Scalar | Tagged) + sum(_leaves(field.kind) for field in members(kind))
