"""What a parser is made of: pictures of events, calls and storage changes, alone or in a sequence."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import Protocol

from sidx.chain import LakeTable
from sidx.language.networks import PerNetwork, on_network
from sidx.language.rows import Row, Table, declared_table, table_of
from sidx.naming import Naming
from sidx_decoders.patterns import Column, Cursor, Match, Pattern, PatternError, Values, join_values
from sidx_decoders.patterns.combinators import ABSENT, Items, Maybe, Picture, constant_values
from sidx_decoders.patterns.forms import Call, Declared, Reference, to_source
from sidx_decoders.sql.expr import FALSE, Expr, all_of, for_small_inputs, length, name
from sidx_decoders.sql.vocabulary import Vocabulary

BODY, BEFORE = name("body_xdr"), name("before_xdr")


class Input(IntEnum):
    """A call is read as an event whose topic is the function, and a storage change as one whose topic is the key."""

    EVENT = 0
    CALL = 1
    STORAGE = 2
    INVOCATION = 3
    """A call at any depth that was not undone."""


@dataclass(frozen=True, eq=False)
class Language:
    """All that declarations need of a chain."""

    chain: str
    networks: tuple[str, ...]
    """The IDs of those that have a name."""
    has_network: Callable[[str], bool]
    naming: Naming
    datasets: Mapping[Input, str]
    """The dataset that holds each kind of input that the chain has."""
    parse_contract: Callable[[str], str]
    """An address as it is stored. Raises `WireError` for text that is no contract's."""
    column: type[Column]
    """The base of the columns that read the chain's values."""
    pictures: Mapping[str, Callable[..., Picture]]
    """For each method of a role that the chain has, what its arguments stand for."""
    match_topics: Callable[[Items], tuple[Expr, Values]]
    vocabulary: Callable[[str], Vocabulary]
    """What statements are written with, on a network."""
    needs: tuple[str, ...] = ()
    """The other datasets that a protocol may ask for by name."""
    reasons: Mapping[str, Expr] = field(default_factory=dict)
    """The chain's own reasons in `decode_failures`, each with the inputs that it is for."""
    state: tuple[LakeTable, ...] = ()
    """The lake's tables of state that a plugin may read."""
    first_ledger: int = 1
    """The first that can change anything."""
    has_wasm: bool = False
    any_caller: type[Column] | None = None
    """What `caller=` is for the calls that contracts make, on a chain that tells which events each call emitted."""
    is_costly: Callable[[Expr], bool] = lambda _: False
    """Whether an expression takes long to plan."""
    instance_keys: tuple[bytes, ...] = ()
    """The key of the storage entry that holds a contract's settings, if there is one."""
    key_holder: Callable[[Pattern], Pattern | None] = lambda _: None
    """For a pattern of that entry's value, one that any value with its required settings fits."""


class Role(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def language(self) -> Language: ...


@dataclass(frozen=True, repr=False)
class Emitters(Declared):
    """Roles, each with the versions that are meant, or none for all."""

    choices: tuple[tuple[Role, tuple[str, ...]], ...]

    def form(self) -> object:
        return sorted([role.name, *sorted(only)] for role, only in self.choices)

    def spelling(self) -> object:
        roles = [
            (Reference(role.name) if role.name.isidentifier() else Call("Contracts", role.name), only)
            for role, only in self.choices
        ]
        parts = [Call("version", *only, subject=role) if only else role for role, only in roles]
        return parts[0] if len(parts) == 1 else Reference(f"({' | '.join(map(to_source, parts))})")

    @property
    def language(self) -> Language:
        return self.choices[0][0].language

    @property
    def role_names(self) -> frozenset[str]:
        return frozenset(role.name for role, _ in self.choices)


@dataclass(frozen=True, eq=False, repr=False)
class Step(Declared):
    """The picture of one event, call, invocation or storage change."""

    input: Input
    emitters: Emitters
    written: Call
    """The call of the role that made it."""
    topics: Items
    data: Pattern
    constants: Mapping[Column, object] = field(default_factory=dict)
    into: type[Row] | None = None
    before: Pattern | None = None
    """The value that a storage entry had, or that an invocation returned, where the step asks."""
    nested: "Step | None" = None
    """For a call that is also read where a contract makes it, the picture of that invocation."""

    def form(self) -> object:
        options = {"before": self.before, "set": self.constants or None, "nested": bool(self.nested) or None}
        return Call(self.input.name.lower(), self.emitters, self.topics, self.data, **options)

    def spelling(self) -> object:
        return self.written

    @property
    def is_removal(self) -> bool:
        return self.data is ABSENT

    @property
    def is_inner(self) -> bool:
        """Whether it is meant only for invocations that have a caller, which is their second topic."""
        return self.input is Input.INVOCATION and bool(self.emitters.language.any_caller and self.topics.fixed[1:])

    @cached_property
    def label(self) -> str:
        """Enough to find it in the declaration."""
        method = "removal" if self.is_removal else self.input.name.lower()
        return f"{self.emitters}.{method}({', '.join(map(repr, self.topics.fixed[: 1 if self.is_inner else 2]))})"

    def heads(self, position: int) -> tuple[bytes, ...] | None:
        """The values that a leading topic can have, where they are listed."""
        return self.topics.fixed[position].literals if position < len(self.topics.fixed) else None

    def starts_like(self, other: "Step") -> bool:
        """Whether both are of one role, and their topics and data start with the same bytes."""
        is_alike = self.topics.starts_like(other.topics) and self.data.starts_like(other.data)
        return is_alike and self.shares_inputs(other)

    def may_overlap(self, other: "Step") -> bool:
        """False only if no input of one role can fit both."""
        return (
            self.shares_inputs(other)
            and self.topics.may_overlap(other.topics)
            and self.data.may_overlap(other.data)
            and (not (self.before and other.before) or self.before.may_overlap(other.before))
        )

    def shares_inputs(self, other: "Step") -> bool:
        shares_role = not self.emitters.role_names.isdisjoint(other.emitters.role_names)
        return shares_role and self.input is other.input and self.is_removal == other.is_removal

    @cached_property
    def _topics_found(self) -> tuple[Expr, Values]:
        return self.emitters.language.match_topics(self.topics)

    @property
    def has_topics(self) -> Expr:
        return self._topics_found[0]

    @property
    def topic_values(self) -> Values:
        return self._topics_found[1]

    @cached_property
    def _found(self) -> tuple[Expr, Values]:
        fits, values = self._topics_found
        for pattern, column in [(self.data, BODY), (self.before, BEFORE)]:
            if pattern:
                shared = _shared_match(pattern, column, self.emitters.language)
                found = shared or pattern.match(Cursor(column, matters=self.has_topics))
                fits, values = all_of(fits, found.fills_buffer), join_values(values, found.values)
        return fits, values

    @cached_property
    def columns(self) -> Values:
        """The columns of `values`, and where each stands. Their SQL is not for use, and so is quick to build."""
        nowhere = Cursor(BODY, matters=FALSE)
        values = self.topics.match(nowhere, length(BODY)).values
        for pattern in filter(None, [self.data, self.before]):
            values = join_values(values, pattern.match(nowhere).values)
        return join_values(values, self.constants_on(""))

    @property
    def fits(self) -> Expr:
        """Whether an input has this shape, whoever emitted it."""
        return self._found[0]

    def values(self, passphrase: str = "") -> Values:
        """What it reads or sets for each column. With no network, a `PerNetwork` is NULL."""
        return join_values(self._found[1], self.constants_on(passphrase))

    def constants_on(self, passphrase: str) -> Values:
        """What it sets on a network. Refuses a constant that its column cannot hold."""
        constants = constant_values({key: on_network(value, passphrase) for key, value in self.constants.items()})
        for column in (column for column, value in self.constants.items() if isinstance(value, PerNetwork)):
            constants[column] = replace(constants[column], may_be_missing=True)
        return constants


@lru_cache(1024)
def _shared_match(pattern: Pattern, column: Expr, language: Language) -> Match | None:
    """One match for all steps with this pattern, whatever their topics, if it is of those that take long to plan."""
    found = pattern.match(Cursor(column))
    return found if language.is_costly(*for_small_inputs(found.fills_buffer)) else None


@dataclass(frozen=True)
class Nearest:
    """A step that other events may come before. Where `shared`, it may serve several rows, as a router's event does."""

    step: Step
    shared: bool = False


class Repeated:
    """Any number of inputs, each of which fits one of the steps. Their columns are filled as from a list."""

    def __init__(self, *steps: Step) -> None:
        self.steps = steps


@dataclass(frozen=True, eq=False, repr=False)
class Slot(Declared):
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

    def form(self) -> object:
        if self.is_repeated:
            return Call("Repeated", *self.steps)
        part = Call("Nearest", *self.steps, shared=self.is_shared or None) if self.is_distant else self.steps[0]
        return Maybe(part) if self.is_optional else part


class Sequence(Declared):
    """Inputs of one operation, folded into one row, which stands at the first plain step: the anchor.

    Events of the anchor's role come from its emitter, one right after another. With `adjacent`, no other contract's
    event comes between them either. An event of another role is the nearest one on its side of the anchor. Calls and
    storage changes are those of the anchor's emitter, wherever they are written. An invocation and an event go
    together if the one emitted the other.
    """

    is_derived = False

    def __init__(self, *parts: Step | Maybe | Nearest | Repeated, adjacent: bool = False) -> None:
        self.slots = [Slot.of(part) for part in parts]
        self.is_adjacent = adjacent

    def form(self) -> object:
        if len(self.slots) == 1 and not self.is_adjacent:
            return self.slots[0]
        return Call("Sequence", *self.slots, adjacent=self.is_adjacent or None)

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

    def is_tied(self, slot: Slot) -> bool:
        """Whether the slot holds the invocation that emitted the anchor, or events that the anchor emitted."""
        kinds = self.anchor.input, slot.steps[0].input
        is_pair = kinds == (Input.INVOCATION, Input.EVENT) or (
            kinds == (Input.EVENT, Input.INVOCATION) and not slot.is_repeated
        )
        return is_pair and self.is_own(slot) and bool(self.anchor.emitters.language.any_caller)

    @cached_property
    def variants(self) -> list["Sequence"]:
        """Itself, and before it for a `nested` call the same with an invocation by a contract in that call's place."""

        def inner(slot: Slot) -> Slot:
            nested = slot.steps[0].nested
            return Slot((nested,), is_distant=slot is not self.anchor_slot) if nested else slot

        if not any(step.nested for step in self.steps):
            return [self]
        derived = Sequence(adjacent=self.is_adjacent)
        derived.slots, derived.is_derived = list(map(inner, self.slots)), True
        return [derived, self]

    @cached_property
    def table(self) -> Table:
        tables = {table_of(column) for step in self.steps for column in step.columns}
        tables |= {declared_table(step.into) for step in self.steps if step.into}
        if len(tables) != 1:
            found = " and ".join(sorted(table.name for table in tables)) or "no column and no `into=`"
            raise PatternError(f"expected the columns of one table, found {found}")
        return tables.pop()


class Select(Sequence):
    """A table filled by its author's own SELECT over the events that fit a step."""

    def __init__(self, step: Step, sql: str) -> None:
        super().__init__(step)
        self.sql = sql

    def form(self) -> object:
        return Call("Select", self.anchor, self.sql)

    def spelling(self) -> object:
        return self.anchor


Parser = Sequence
"""A lone step is a sequence of one."""
