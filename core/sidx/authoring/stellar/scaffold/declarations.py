"""Makes a protocol of a contract's events, calls and storage: a table for each, and a parser for each of its forms."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

from sidx.authoring.checking.overlaps import find_overlaps
from sidx.authoring.scaffold.blueprint import new_protocol
from sidx.authoring.scaffold.kinds import (
    Choice,
    Collection,
    Field,
    Keyed,
    Kind,
    Positional,
    Scalar,
    Tagged,
    grouped,
    members,
)
from sidx.authoring.scaffold.names import prose
from sidx.authoring.scaffold.tables import Tables, count_values
from sidx.authoring.stellar.scaffold.events import EventKind, Form
from sidx.authoring.stellar.scaffold.merging import merged_events
from sidx.authoring.stellar.shapes.tree import key_of, parse
from sidx.chains.stellar.language import Contracts
from sidx.language import Protocol
from sidx.language.latest import ADDED_COLUMNS, Latest
from sidx.language.rows import Row
from sidx.language.steps import Step
from sidx_decoders.patterns import Column
from sidx_decoders.patterns.combinators import Maybe, Shape
from sidx_decoders.stellar.scval import containers
from sidx_decoders.stellar.scval.columns import TYPES, Address, Bool, is_symbol
from sidx_decoders.stellar.scval.containers import Each, Entries, Str
from sidx_decoders.stellar.scval.patterns import Either, OneOf, OrVoid

IMPORTED = {column.__name__ for column in TYPES.values()} | {"Xdr", "Array", "Row", "Contracts", "Protocol", "fields"}
IMPORTED |= {"Const", "Each", "Either", "Entries", "Latest", "Maybe", "OneOf", "OrVoid", "Str"}
"""What generated code may need of `sidx`."""


_CALLER = Field("caller", Scalar(Address), "The contract that called. NULL for a transaction's own call.", True)
_REMOVED = Field("is_removed", Scalar(Bool), "If so, the row holds the entry's last value.")


def protocol_from_events(
    name: str, role: Contracts, versions: Mapping[str, Sequence[EventKind]], has_diagnostics: bool = True
) -> Protocol:
    """Events whose parsers would overlap are merged first, or one of them would give a row in the table of each."""
    while True:
        declared = _Declarations(name, role, versions, has_diagnostics)
        protocol, parsers = new_protocol(name, list(declared.parsers), declared.views), declared.parsers
        overlaps = [(each.first.anchor, each.second.anchor) for each in find_overlaps(protocol)]
        pairs = [(parsers[a], parsers[b]) for a, b in overlaps if a in parsers and b in parsers]
        merged = {
            version: merged_events(
                events, [(a[version], b[version]) for a, b in pairs if version in a and version in b]
            )
            for version, events in versions.items()
        }
        if merged == versions or not pairs:
            return protocol
        versions = merged


class _Declarations:
    def __init__(
        self, plugin: str, role: Contracts, versions: Mapping[str, Sequence[EventKind]], has_diagnostics: bool
    ) -> None:
        self.parsers: dict[Step, dict[str, EventKind]] = {}
        """Each with its event in the versions that it is for."""
        self.views: list[Latest] = []
        self._tables = Tables(plugin, {*role.language.naming.reserved, *ADDED_COLUMNS}, IMPORTED)
        self._has_diagnostics = has_diagnostics
        for events in _across_versions(versions):
            latest, forms = [*events.values()][-1], grouped(events, events.__getitem__)
            row, filled = self._table(latest, list(forms))
            for (event, own), used in zip(forms.items(), filled, strict=True):
                emitters = role.version(*own) if len(own) < len(versions) else role
                steps = self._steps(emitters, event, used, into=None if used else row)
                self.parsers |= {step: dict.fromkeys(own, event) for step in steps}

    def _table(self, latest: EventKind, forms: list[EventKind]) -> tuple[type[Row], list[list[Column]]]:
        name, doc, fields = latest.name, latest.doc.strip(), list(map(self._fields, forms))
        if latest.form is Form.EVENT:
            return self._tables.declare(name, doc or f"One {name or 'unnamed'} event.", fields)
        if latest.form is Form.CALL:
            return self._tables.declare(f"{name} call", doc or f"One successful call of {name}.", fields)
        what = "the instance's storage" if latest.form is Form.INSTANCE else f"a stored {name}"
        view = self._tables.view_name(name)
        row, filled = self._tables.declare(f"{name} change", f"One change of {what}.", fields)
        key = dict.fromkeys(
            column for event, used in zip(forms, filled, strict=True) for column in used[: count_values(event.topics)]
        )
        self.views.append(Latest(view, row, list(key), prose(f"The latest value of {what}.")))
        return row, filled

    def _fields(self, event: EventKind) -> tuple[Field, ...]:
        if event.form is not Form.CALL:
            return *event.topics, event.data, *[_REMOVED] * event.is_removed
        is_taken = any(each.name == _CALLER.name for each in event.topics)
        caller = replace(_CALLER, name="calling_contract") if is_taken else _CALLER
        return (*event.topics, event.data, caller) if self._has_diagnostics else event.topics

    def _steps(self, emitters: Any, event: EventKind, used: list[Column], into: type[Row] | None) -> list[Step]:
        prefix = [_text(each.text, each.is_symbol) for each in event.prefix]
        shapes = _Picture(iter(used)).of_each(self._fields(event))
        topics, rest = [*prefix, *shapes[: len(event.topics)]], shapes[len(event.topics) :]
        match event.form:
            case Form.EVENT:
                return [emitters.event(*topics, data=rest[0], into=into)]
            case Form.CALL if self._has_diagnostics:
                return [emitters.invocation(*topics, returns=rest[0], caller=rest[1])]
            case Form.CALL:
                return [emitters.call(*topics, nested=True, into=into)]
            case Form.INSTANCE:
                return [emitters.instance(rest[0])]
        key = topics if event.form is Form.LISTED_ENTRY else topics[0]
        if not event.is_removed:
            return [emitters.storage(key, rest[0], into=into)]
        return [
            emitters.storage(key, rest[0], set={rest[1]: False}),
            emitters.removal(key, rest[0], set={rest[1]: True}),
        ]


def _across_versions(versions: Mapping[str, Sequence[EventKind]]) -> list[dict[str, EventKind]]:
    """Each event, in the versions that have it. From one version to the next it keeps its name or its first topics."""
    tables: list[dict[str, EventKind]] = []
    for version, events in versions.items():
        unplaced = list(events)
        for identity in (attrgetter("name", "prefix", "topics", "data"), attrgetter("name"), attrgetter("prefix")):
            for table in (table for table in tables if version not in table):
                last = [*table.values()][-1]
                known, rivals = identity(last), (event for event in unplaced if event.form is last.form)
                if alike := [event for event in rivals if known and identity(event) == known]:
                    table[version] = alike[0]
                    unplaced.remove(alike[0])
        tables += [{version: event} for event in unplaced]
    return tables


class _Picture:
    """Makes the patterns of an event, with the next of its columns for each value."""

    def __init__(self, columns: Iterator[Column]) -> None:
        self._columns = columns

    def of_each(self, fields: Iterable[Field]) -> list[Shape]:
        return [self.of(field.kind) for field in fields]

    def of(self, kind: Kind) -> Shape:
        match kind:
            case Scalar():
                return next(self._columns)
            case Positional(fields):
                return _either(kind.as_sent(self.of_each(fields)))
            case Keyed(fields):
                return self._keyed(fields)
            case Collection((item,)):
                return Each(self.of(item.kind))
            case Collection((key, value)):
                return Entries(self.of(key.kind), self.of(value.kind))
            case Choice(arms):
                shapes = self.of_each(arms)
                return OrVoid(shapes[0]) if shapes[1:] == [None] else _either(shapes)
            case Tagged(cases):
                tag, bare = next(self._columns), [_text(case.name) for case in cases if not members(case.kind)]
                full = [
                    [OneOf(tag, _text(case.name)), *self.of_each(payload)]
                    for case in cases
                    if (payload := members(case.kind))
                ]
                return _either([[OneOf(tag, *bare)], *full] if bare else full)
        return None

    def _keyed(self, fields: tuple[Field, ...]) -> Shape:
        entries = {
            key_of(parse(field.key)) if field.key else _text(field.name): Maybe(shape) if field.may_be_absent else shape
            for field, shape in zip(fields, self.of_each(fields), strict=True)
        }
        named = [column for key, column in entries.items() if isinstance(column, Column) and column.name == key]
        return containers.fields(*named) if entries and len(named) == len(entries) else entries


def _either(arms: Sequence[Shape]) -> Shape:
    return Either(*arms) if len(arms) > 1 else arms[0]


def _text(text: str, may_be_symbol: bool = True) -> str | Str:
    return text if may_be_symbol and is_symbol(text) else Str(text)
