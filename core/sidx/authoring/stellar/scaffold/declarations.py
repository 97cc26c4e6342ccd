"""Makes a protocol of a contract's events: a table for each event, and a parser for each of its forms."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter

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
from sidx.authoring.scaffold.tables import Tables
from sidx.authoring.stellar.scaffold.events import EventKind
from sidx.authoring.stellar.scaffold.merging import merged_events
from sidx.authoring.stellar.shapes.tree import key_of, parse
from sidx.chains.stellar.language import Contracts
from sidx.language import Protocol
from sidx.language.steps import Step
from sidx_decoders.patterns import Column
from sidx_decoders.patterns.combinators import Maybe, Shape
from sidx_decoders.stellar.scval import containers
from sidx_decoders.stellar.scval.columns import TYPES, is_symbol
from sidx_decoders.stellar.scval.containers import Each, Entries, Str
from sidx_decoders.stellar.scval.patterns import Either, OneOf, OrVoid

IMPORTED = {column.__name__ for column in TYPES.values()} | {"Xdr", "Array", "Row", "Contracts", "Protocol", "fields"}
IMPORTED |= {"Const", "Each", "Either", "Entries", "Maybe", "OneOf", "OrVoid", "Str"}
"""What generated code may need of `sidx`."""


def protocol_from_events(name: str, role: Contracts, versions: Mapping[str, Sequence[EventKind]]) -> Protocol:
    """Events whose parsers would overlap are merged first, or one of them would give a row in the table of each."""
    while True:
        parsers = dict(_parsers(name, role, versions))
        protocol = new_protocol(name, list(parsers))
        pairs = [(parsers[each.first.anchor], parsers[each.second.anchor]) for each in find_overlaps(protocol)]
        if not pairs:
            return protocol
        versions = {
            version: merged_events(
                events, [(a[version], b[version]) for a, b in pairs if version in a and version in b]
            )
            for version, events in versions.items()
        }


def _parsers(
    plugin: str, role: Contracts, versions: Mapping[str, Sequence[EventKind]]
) -> Iterator[tuple[Step, dict[str, EventKind]]]:
    """Each parser, with its event in the versions that it is for."""
    tables = Tables(plugin, role.language.naming.reserved, IMPORTED)
    for events in _across_versions(versions):
        latest, forms = [*events.values()][-1], grouped(events, events.__getitem__)
        doc = latest.doc.strip() or f"One {latest.name or 'unnamed'} event."
        row, filled = tables.declare(latest.name, doc, [(*event.topics, event.data) for event in forms])
        for (event, own), used in zip(forms.items(), filled, strict=True):
            picture = _Picture(iter(used))
            *topics, data = picture.of_each((*event.topics, event.data))
            prefix = [_text(each.text, each.is_symbol) for each in event.prefix]
            emitters = role.version(*own) if len(own) < len(versions) else role
            yield emitters.event(*prefix, *topics, data=data, into=None if used else row), dict.fromkeys(own, event)


def _across_versions(versions: Mapping[str, Sequence[EventKind]]) -> list[dict[str, EventKind]]:
    """Each event, in the versions that have it. From one version to the next it keeps its name or its first topics."""
    tables: list[dict[str, EventKind]] = []
    for version, events in versions.items():
        unplaced = list(events)
        for identity in (attrgetter("name", "prefix", "topics", "data"), attrgetter("name"), attrgetter("prefix")):
            for table in (table for table in tables if version not in table):
                known = identity([*table.values()][-1])
                if alike := [event for event in unplaced if known and identity(event) == known]:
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
