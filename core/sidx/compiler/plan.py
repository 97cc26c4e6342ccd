"""A protocol laid out for one network: its versions as bits, and the storage table behind each of its tables."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations
from operator import or_

from sidx.chain import Entries
from sidx.compiler.exact import exact
from sidx.language.contracts import UNNAMED
from sidx.language.latest import Latest
from sidx.language.protocol import Protocol
from sidx.language.rows import Ignored, Table, table_of
from sidx.language.steps import Emitters, Input, Parser, Select, Slot, Step
from sidx.naming import CORE_COLUMNS, Columns, Naming
from sidx_decoders.patterns import Column, Integer
from sidx_decoders.patterns.forms import Call, canonical

REVISION = 1
"""Raise it when the same declaration compiles to different rows: every table is then rebuilt."""

ENTRY, EXPIRES = "_entry", "_expires"
"""The columns that say which entry of storage a row is of, and whether that can expire."""


@dataclass(frozen=True, eq=False)
class Output:
    """A table that a plugin writes."""

    name: str
    identity: str
    """A digest of the canonical form of all that decides its rows."""
    fingerprint: str
    """What its storage is named by: its identity, unless those rows are already stored under another name."""
    roles: frozenset[str]
    naming: Naming

    @property
    def storage(self) -> str:
        return f"_{self.name}_{self.fingerprint}"

    @property
    def dataset(self) -> str:
        return f"{self.name}@{self.fingerprint}"


@dataclass(frozen=True)
class Group:
    """Parsers of one table whose inputs start alike. One read serves them all, and they are tried in order."""

    parsers: tuple[Parser, ...]
    rivals: tuple[Step, ...]
    """What other tables would make of that input, were it of another version."""
    vacant: frozenset[Slot] = frozenset()
    """Slots that nothing in the ledgers at hand can fill, so that no statement need look."""
    is_small: bool = False
    """Whether those ledgers hold no input above `SMALL` bytes, so that no statement need be ready for one."""

    def sought(self, parser: Parser) -> list[Slot]:
        return [slot for slot in parser.slots if slot not in self.vacant]

    def narrowed(self, is_present: Callable[[Step], bool], is_small: bool = False) -> "Group | None":
        """The group for ledgers that hold only some kinds of input; None if it can find nothing in them."""
        lacking = {slot for parser in self.parsers for slot in parser.slots if not any(map(is_present, slot.steps))}
        hopeless = [
            each for each in self.parsers if any(slot in lacking and not slot.is_optional for slot in each.slots)
        ]
        if len(hopeless) == len(self.parsers):
            return None
        # Another parser's anchor still bounds the stretch of a sequence, but a derived one has its original's.
        parsers = tuple(parser for parser in self.parsers if not (parser.is_derived and parser in hopeless))
        vacant = frozenset(slot for slot in lacking if slot.is_optional)
        return replace(self, parsers=parsers, vacant=vacant, is_small=is_small)

    @property
    def anchors(self) -> list[Step]:
        return [parser.anchor for parser in self.parsers]

    @property
    def steps(self) -> list[Step]:
        return [step for parser in self.parsers for slot in self.sought(parser) for step in slot.steps]

    @property
    def spans_inputs(self) -> bool:
        return any(len(self.sought(parser)) > 1 for parser in self.parsers)

    @property
    def has_ties(self) -> bool:
        return any(parser.is_tied(slot) for parser in self.parsers for slot in self.sought(parser))

    @property
    def breakable(self) -> list[Parser]:
        """Those that must see all their emitter's events, because another between two steps ends the sequence."""
        return [
            parser
            for parser in self.parsers
            if not parser.is_adjacent and sum(map(parser.is_consecutive, self.sought(parser))) > 1
        ]


@dataclass(frozen=True, eq=False)
class Target(Output):
    """An output that parsers fill."""

    table: Table
    groups: tuple[Group, ...]

    @property
    def parsers(self) -> list[Parser]:
        return [parser for group in self.groups for parser in group.parsers]

    @cached_property
    def has_items(self) -> bool:
        """Whether one input can give several rows."""
        return isinstance(self.parsers[0], Select) or any(
            len(value.lists) + slot.is_repeated > column.depth
            for parser in self.parsers
            for slot in parser.slots
            for step in slot.steps
            for column, value in step.columns.items()
        )

    @cached_property
    def has_claims(self) -> bool:
        """Whether a row stands for anything but the one event at its position."""
        return any(len(parser.slots) > 1 or parser.anchor.input is not Input.EVENT for parser in self.parsers)

    @property
    def distinguishers(self) -> list[str]:
        """The columns that tell apart the rows at one position."""
        needed = {"item_index": self.has_items, "_claims": self.has_claims}
        return [column for column, is_needed in needed.items() if is_needed]

    @property
    def core_columns(self) -> Columns:
        return {name: column for name, column in CORE_COLUMNS.items() if name != "item_index" or self.has_items}

    @property
    def own_columns(self) -> Columns:
        return {column.name: (column.stored_type, column.doc) for column in self.table.stored}


@dataclass(frozen=True, eq=False)
class EntryTarget(Target):
    """The table under a `Latest` view of storage, whose name it has. It is decoded from the base of state too."""

    neighbours: tuple[Step, ...]
    """Other tables' steps that may have the same keys. An entry that fits one is not missing from this table."""

    @cached_property
    def has_claims(self) -> bool:
        return False

    @property
    def distinguishers(self) -> list[str]:
        return [*super().distinguishers, ENTRY, EXPIRES]

    @cached_property
    def keyed_by_entry(self) -> list[Column]:
        """The columns that follow from an entry's key, whichever parser reads its value."""
        steps = [parser.anchor for parser in self.parsers]
        rivals = [(a, b) for a, b in combinations(steps, 2) if a.topics.may_overlap(b.topics)]
        return [
            column
            for column in self.table.stored
            if not column.optional
            and all(column in step.topic_values and not step.topic_values[column].lists for step in steps)
            and all(a.topic_values[column].expr is b.topic_values[column].expr for a, b in rivals)
        ]


class Plan:
    """`stored` holds, by identity, the fingerprints of the tables that a database already has."""

    def __init__(self, protocol: Protocol, passphrase: str, stored: Mapping[str, str] = {}) -> None:
        self._stored = stored
        self.protocol, self.passphrase = protocol, passphrase
        self.vocabulary, self.naming = protocol.language.vocabulary(passphrase), protocol.language.naming
        versions = [(role.name, version) for role in protocol.roles.values() for version in role.versions]
        self.bits = {version: 1 << number for number, version in enumerate(versions)}
        self.parsers = [variant for parser in protocol.parsers for variant in parser.variants]
        parsers = [parser for parser in self.parsers if parser.table not in protocol.unstored]
        self.targets = [self._target(table) for table in dict.fromkeys(parser.table for parser in parsers)]
        self.entry_targets = [target for view in protocol.latest if (target := self._entry_target(view))]
        self.anchors = list(dict.fromkeys(parser.anchor for parser in parsers))
        name = f"{protocol.name}_failures"
        identity = _digest(Call("failures", name, sorted(target.identity for target in self.targets)))
        self.failures = Output(name, identity, stored.get(identity, identity), frozenset(protocol.roles), self.naming)

    @property
    def outputs(self) -> list[Output]:
        return [*self.targets, *self.entry_targets, self.failures]

    def target(self, table: Table) -> Target:
        return next(target for target in self.targets if target.table is table)

    def under(self, view: Latest) -> Target:
        """The table that a view reads."""
        return next((each for each in self.entry_targets if each.name == view.name), None) or self.target(view.table)

    @property
    def entries(self) -> Entries:
        """What the lake says of the entries that storage parsers read."""
        storage = self.vocabulary.inputs[Input.STORAGE].table
        return next(each.entries for each in self.protocol.language.state if each.storage == storage and each.entries)

    @cached_property
    def context_targets(self) -> list[Target]:
        """The tables that the others depend on: those that discover contracts, and those that are looked up in."""
        columns = [column for role in self.protocol.roles.values() for column in role.discovered_by]
        columns += [lookup.source for table in self.protocol.tables for lookup in table.lookups]
        return [target for target in self.targets if target.table in map(table_of, columns)]

    @cached_property
    def inputs(self) -> set[Input]:
        return {Input.EVENT} | {step.input for parser in self.parsers for step in parser.steps}

    @property
    def datasets(self) -> frozenset[str]:
        """The parts of the lake without which some table is left out."""
        return self.protocol.needs.union(*map(self.datasets_of, [*self.protocol.tables, *self.protocol.unstored]))

    def datasets_of(self, table: Table) -> frozenset[str]:
        """Those without which the table would lose rows. An optional step only gives NULL."""
        slots = [slot for parser in self.protocol.parsers if parser.table is table for slot in parser.slots]
        datasets = self.protocol.language.datasets
        return self.protocol.needs | {datasets[slot.steps[0].input] for slot in slots if not slot.is_optional}

    @cached_property
    def strangers(self) -> int:
        """The bit of a contract that has no role of its own."""
        return next((self.role_mask(role.name) for role in self.protocol.roles.values() if role.any_contract), 0)

    def role_mask(self, role: str, only: tuple[str, ...] = ()) -> int:
        return sum(bit for (name, version), bit in self.bits.items() if name == role and (version in only or not only))

    def mask(self, emitters: Emitters) -> int:
        return reduce(or_, (self.role_mask(role.name, only) for role, only in emitters.choices))

    @property
    def version_names(self) -> dict[int, str]:
        return {bit: version for (_, version), bit in self.bits.items() if version != UNNAMED}

    def _target(self, table: Table) -> Target:
        groups = self._groups(table)
        name = f"{self.protocol.name}_ignored" if table is Ignored.__table__ else table.name
        roles = frozenset().union(*(step.emitters.role_names for group in groups for step in group.steps))
        identity = _digest(self._form(table))
        return Target(name, identity, self._stored.get(identity, identity), roles, self.naming, table, groups)

    def _entry_target(self, view: Latest) -> EntryTarget | None:
        parsers = [each for each in self.protocol.parsers if each.table is view.table and not each.anchor.is_removal]
        if parsers[0].anchor.input is not Input.STORAGE:
            return None
        groups = (Group(tuple(parsers), self._rivals(parsers, Step.starts_like)),)
        roles = frozenset().union(*(parser.anchor.emitters.role_names for parser in parsers))
        neighbours = self._neighbours(parsers)
        identity = _digest(Call("entries", view.name, self._form(view.table), neighbours))
        fingerprint = self._stored.get(identity, identity)
        return EntryTarget(view.name, identity, fingerprint, roles, self.naming, view.table, groups, neighbours)

    def _neighbours(self, own: list[Parser]) -> tuple[Step, ...]:
        """One instance serves many tables, so a row in one says nothing of the settings of another."""
        return tuple(
            step
            for other in self.protocol.parsers
            if other.table is not own[0].table and (step := other.anchor).input is Input.STORAGE and not step.is_removal
            if other.table is Ignored.__table__ or not self.protocol.language.key_holder(step.data)
            if any(step.shares_inputs(each.anchor) and step.topics.may_overlap(each.anchor.topics) for each in own)
        )

    def _groups(self, table: Table) -> tuple[Group, ...]:
        parsers = [parser for parser in self.parsers if parser.table is table]
        united: list[list[Parser]] = []
        for parser in parsers:
            touching = [group for group in united if any(parser.anchor.starts_like(each.anchor) for each in group)]
            united = [group for group in united if group not in touching]
            united.append([each for each in parsers if each is parser or any(each in group for group in touching)])
        return tuple(Group(tuple(group), self._rivals(group, Step.starts_like)) for group in united)

    def _rivals(self, group: list[Parser], is_alike: Callable[[Step, Step], bool]) -> tuple[Step, ...]:
        def other_versions(own: Step) -> int:
            return sum(map(self.role_mask, own.emitters.role_names)) & ~self.mask(own.emitters)

        contested = {parser.anchor: bits for parser in group if (bits := other_versions(parser.anchor))}
        return tuple(
            other
            for other in dict.fromkeys(parser.anchor for parser in self.parsers if parser.table is not group[0].table)
            if any(self.mask(other.emitters) & bits and is_alike(other, own) for own, bits in contested.items())
        )

    def _form(self, table: Table) -> Call:
        """All that decides the table's rows. The context covers IDs and hashes, and views hold the comments."""
        parsers = [parser for parser in self.protocol.parsers if parser.table is table]
        names = sorted({name for parser in parsers for step in parser.steps for name in step.emitters.role_names})
        return Call(
            "table",
            table.name,
            revision=[REVISION, *revisions(table, parsers)],
            columns=[(column.name, column.wire_type, column.sql_type, column.sql) for column in table.columns],
            where=table.where,
            parsers=parsers,
            rivals=self._rivals(parsers, Step.may_overlap),
            roles=[
                (role.name, role.versions, role.any_contract) for role in map(self.protocol.roles.__getitem__, names)
            ],
            lookups=[_digest(self._form(table_of(lookup.source))) for lookup in table.lookups],
        )


def revisions(table: Table, parsers: list[Parser]) -> list[str]:
    """Like `REVISION`, for a change that bears on some tables only."""
    queries = [parser.sql for parser in parsers if isinstance(parser, Select)]
    expressions = [sql for sql in (table.where, *(column.sql for column in table.columns)) if sql]
    arrays = [column for column in table.columns if column.depth and (column.sql or queries)]
    applies = {
        "exact arithmetic": any(exact(sql, table) != sql for sql in expressions)
        or any(exact(sql) != sql for sql in queries)
        or any(isinstance(column.item, Integer) for column in arrays),
        "repeated in the order of the chain": any(
            slot.is_repeated and not parser.is_own(slot) for parser in parsers for slot in parser.slots
        ),
    }
    return [revision for revision, holds in applies.items() if holds]


def _digest(form: Call) -> str:
    return hashlib.sha256(canonical(form).encode()).hexdigest()[:12]
