"""What a parser is made of: pictures of events, calls and storage changes, alone or in a sequence."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from sidx.chains.stellar.networks import PUBNET
from sidx.language.networks import PerNetwork, on_network
from sidx.language.rows import Row, Table, table_of
from sidx_decoders.sql.expr import Expr, all_of, for_small_inputs, name
from sidx_decoders.stellar.scval.base import Pattern
from sidx_decoders.stellar.scval.columns import Column
from sidx_decoders.stellar.scval.containers import Items
from sidx_decoders.stellar.scval.patterns import ABSENT, Maybe, constant_values
from sidx_decoders.stellar.scval.skip import is_measured
from sidx_decoders.stellar.scval.topics import match_topics
from sidx_decoders.stellar.scval.wire import Cursor, Match, PatternError, Values, join_values

if TYPE_CHECKING:
    from sidx.language.contracts import Emitters

TOPIC_COLUMNS = ("topic_0_xdr", "topic_1_xdr", "topic_2_xdr", "topic_3_xdr", "later_topics_xdr")
BODY, BEFORE = name("body_xdr"), name("before_xdr")


class Input(IntEnum):
    """A call is read as an event whose topic is the function, and a storage change as one whose topic is the key."""

    EVENT = 0
    CALL = 1
    STORAGE = 2


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """The picture of one event, call or storage change."""

    input: Input
    emitters: "Emitters"
    topics: Items
    data: Pattern
    constants: Mapping[Column, object] = field(default_factory=dict)
    into: type[Row] | None = None
    before: Pattern | None = None
    """The value that a storage entry had, where the step asks."""

    def __repr__(self) -> str:
        before = f", before={self.before}" if self.before else ""
        constants = f", set={dict(self.constants)}" if self.constants else ""
        return f"{self.emitters}.{self.input.name.lower()}({self.topics}, data={self.data}{before}{constants})"

    @property
    def is_removal(self) -> bool:
        return self.data is ABSENT

    @property
    def label(self) -> str:
        """Enough to find it in the declaration."""
        method = "removal" if self.is_removal else self.input.name.lower()
        return f"{self.emitters}.{method}({', '.join(map(repr, self.topics.fixed[:2]))})"

    def heads(self, position: int) -> tuple[bytes, ...] | None:
        """The values that a leading topic can have, where they are listed."""
        return self.topics.fixed[position].literals if position < len(self.topics.fixed) else None

    def may_overlap(self, other: "Step") -> bool:
        return (
            self.input is other.input
            and self.is_removal == other.is_removal
            and self.topics.may_overlap(other.topics)
            and self.data.may_overlap(other.data)
            and not self.emitters.role_names.isdisjoint(other.emitters.role_names)
        )

    @cached_property
    def _topics_found(self) -> tuple[Expr, Values]:
        return match_topics(self.topics, [name(each) for each in TOPIC_COLUMNS], name("topic_count"))

    @property
    def has_topics(self) -> Expr:
        return self._topics_found[0]

    @cached_property
    def _found(self) -> tuple[Expr, Values]:
        fits, values = self._topics_found
        for pattern, column in [(self.data, BODY), (self.before, BEFORE)]:
            if pattern:
                found = _shared_match(pattern, column) or pattern.match(Cursor(column, matters=self.has_topics))
                fits, values = all_of(fits, found.fills_buffer), join_values(values, found.values)
        return fits, values

    @property
    def fits(self) -> Expr:
        """Whether an input has this shape, whoever emitted it."""
        return self._found[0]

    def values(self, passphrase: str = PUBNET) -> Values:
        constants = constant_values({key: on_network(value, passphrase) for key, value in self.constants.items()})
        for column in (column for column, value in self.constants.items() if isinstance(value, PerNetwork)):
            constants[column] = replace(constants[column], may_be_missing=True)
        return join_values(self._found[1], constants)


@lru_cache(1024)
def _shared_match(pattern: Pattern, column: Expr) -> Match | None:
    """One match for all steps with this pattern, whatever their topics, if it is of those that take long to plan."""
    found = pattern.match(Cursor(column))
    return found if is_measured(*for_small_inputs(found.fills_buffer)) else None


@dataclass(frozen=True)
class Nearest:
    """A step that other events may come before. Where `shared`, it may serve several rows, as a router's event does."""

    step: Step
    shared: bool = False


class Repeated:
    """Any number of inputs, each of which fits one of the steps. Their columns are filled as from a list."""

    def __init__(self, *steps: Step) -> None:
        self.steps = steps


@dataclass(frozen=True, eq=False)
class Slot:
    """A place in a sequence, and how it is filled."""

    steps: tuple[Step, ...]
    is_optional: bool = False
    is_repeated: bool = False
    is_distant: bool = False
    is_shared: bool = False

    @classmethod
    def of(cls, part: object) -> "Slot":
        match part:
            case Step():
                return cls((part,))
            case Maybe():
                return replace(cls.of(part.inner), is_optional=True)
            case Nearest(step=Step() as step):
                return cls((step,), is_distant=True, is_shared=part.shared)
            case Repeated() if part.steps and all(isinstance(step, Step) for step in part.steps):
                return cls(part.steps, is_optional=True, is_repeated=True)
        raise PatternError(f"expected a step, or one in Maybe, Nearest or Repeated, found {part!r}")

    def spell(self) -> str:
        text = ", ".join(map(repr, self.steps))
        if self.is_repeated:
            return f"Repeated({text})"
        if self.is_distant:
            text = f"Nearest({text}, shared=True)" if self.is_shared else f"Nearest({text})"
        return f"Maybe({text})" if self.is_optional else text


class Sequence:
    """Inputs of one operation, folded into one row, which stands at the first plain step: the anchor.

    Events of the anchor's role come from its emitter, one right after another. With `adjacent`, no other contract's
    event comes between them either. An event of another role is the nearest one on its side of the anchor. Calls and
    storage changes are those of the anchor's emitter, wherever they are written.
    """

    def __init__(self, *parts: Step | Maybe | Nearest | Repeated, adjacent: bool = False) -> None:
        self.slots = [Slot.of(part) for part in parts]
        self.is_adjacent = adjacent

    def __repr__(self) -> str:
        parts = [slot.spell() for slot in self.slots]
        if self.is_adjacent:
            parts.append("adjacent=True")
        return parts[0] if len(parts) == 1 else f"Sequence({', '.join(parts)})"

    @cached_property
    def anchor_slot(self) -> Slot:
        for slot in self.slots:
            if not (slot.is_optional or slot.is_distant):
                return slot
        raise PatternError("expected a step outside Maybe, Nearest and Repeated, found none")

    @property
    def anchor(self) -> Step:
        return self.anchor_slot.steps[0]

    @property
    def steps(self) -> list[Step]:
        return [step for slot in self.slots for step in slot.steps]

    def is_own(self, slot: Slot) -> bool:
        """Whether the slot is filled by the anchor's emitter."""
        return not self.anchor.emitters.role_names.isdisjoint(slot.steps[0].emitters.role_names)

    def is_consecutive(self, slot: Slot) -> bool:
        are_events = all(step.input is Input.EVENT for step in (self.anchor, *slot.steps))
        return are_events and self.is_own(slot) and not slot.is_distant

    @cached_property
    def table(self) -> Table:
        tables = {table_of(column) for step in self.steps for column in step.values()}
        tables |= {step.into.__table__ for step in self.steps if step.into}
        if len(tables) != 1:
            found = " and ".join(sorted(table.name for table in tables)) or "no column and no `into=`"
            raise PatternError(f"expected the columns of one table, found {found}")
        return tables.pop()


class Select(Sequence):
    """A table filled by its author's own SELECT over the events that fit a step."""

    def __init__(self, step: Step, sql: str) -> None:
        super().__init__(step)
        self.sql = sql

    def __repr__(self) -> str:
        return f"Select({self.anchor}, {self.sql!r})"


Parser = Sequence
"""A lone step is a sequence of one."""
