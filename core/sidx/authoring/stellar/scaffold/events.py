"""A Soroban event, call or storage entry before it has columns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from sidx.authoring.scaffold.kinds import Choice, Field, Kind, Scalar, Tagged, Void, members
from sidx_decoders.stellar.scval import columns

MOST_COLUMNS = 64
DEEPEST = 6

CHECK_AUTH = "__check_auth"
RESULT = "result"

VOID = Void()
RAW = Scalar(columns.Xdr, ending="_xdr")


@dataclass(frozen=True)
class Name:
    """A leading topic that never varies."""

    text: str
    is_symbol: bool = True


class Form(Enum):
    """What the prefix, the topics and the data are."""

    EVENT = auto()
    CALL = auto()
    """The function, its arguments and its result."""
    ENTRY = auto()
    """The key, as the only name or topic, and the value."""
    LISTED_ENTRY = auto()
    """The same for a key that is a Vec of them."""
    INSTANCE = auto()
    """The data is its storage."""

    @property
    def is_storage(self) -> bool:
        return self not in (Form.EVENT, Form.CALL)


@dataclass(frozen=True)
class EventKind:
    name: str
    doc: str = field(compare=False)
    prefix: tuple[Name, ...]
    topics: tuple[Field, ...]
    data: Field
    form: Form = Form.EVENT
    is_removed: bool = False
    """Whether the lake shows that such an entry may be removed."""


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
