"""The code generator: a table for each event, and a parser for each of its forms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from sidx.authoring.scaffold import names
from sidx.authoring.scaffold.kinds import (
    RAW,
    VOID,
    Choice,
    Collection,
    EventKind,
    Field,
    Keyed,
    Positional,
    Scalar,
    Tagged,
    grouped,
    members,
)
from sidx.authoring.scaffold.python_text import Brackets, Code, Text, call, flat, labelled, listing, prose
from sidx_decoders.stellar.scval.columns import is_symbol

ROLE = "contract"


@dataclass(frozen=True)
class _Place:
    """Where in an event a value stands."""

    path: tuple[str, ...] = ()
    doc: str = ""
    lists: int = 0
    is_optional: bool = False

    def of(self, field: Field) -> "_Place":
        doc = field.doc or self.doc
        return _Place((*self.path, field.name), doc, self.lists, self.is_optional or field.may_be_absent)


@dataclass(frozen=True)
class GeneratedParser:
    event: EventKind
    versions: list[str]
    code: Code


@dataclass
class _Column:
    name: str
    scalar: Scalar
    place: _Place
    parsers: set[int]
    """The numbers of those that fill it."""


class Declaration:
    """One table, with a parser for each form that its event has in some version, and the names needed from `sidx`."""

    def __init__(self, events: Mapping[str, EventKind], versions: Sequence[str], table: str, class_name: str) -> None:
        self.table, self.class_name = table, class_name
        self.table_imports = {"Row"}
        self.parser_imports: set[str] = set()
        self.parsers: list[GeneratedParser] = []
        self._columns: list[_Column] = []
        self._names = names.Names()
        self._plain: dict[Code, str] = {}
        for event, own in grouped(events, events.__getitem__).items():
            only = f".{flat(call('version', *map(Text, own)))}" if len(own) < len(versions) else ""
            self.parsers.append(GeneratedParser(event, own, self._parser(event, ROLE + only)))
        self.columns = [labelled(f"{names.attribute(each.name)} = ", self._column_type(each)) for each in self._columns]

    @property
    def doc(self) -> str:
        latest = self.parsers[-1].event
        return prose(latest.doc) or f"One {latest.name or 'unnamed'} event."

    def _parser(self, event: EventKind, emitters: str) -> Code:
        prefix = [self._constant(name.text, name.is_symbol) for name in event.prefix]
        topics = self._patterns(event.topics, _Place())
        data = self._pattern(event.data, _Place())
        options = [] if event.data.kind == VOID else [labelled("data=", data)]
        if not any(len(self.parsers) in column.parsers for column in self._columns):
            options.append(f"into={self.class_name}")
        return call(f"{emitters}.event", *prefix, *topics, *options)

    def _patterns(self, fields: Iterable[Field], outer: _Place) -> list[Code]:
        return [self._pattern(field, outer) for field in fields]

    def _pattern(self, field: Field, outer: _Place) -> Code:
        place = outer.of(field)
        match field.kind:
            case Scalar() as scalar:
                return self._column(scalar, place)
            case Positional(fields):
                return self._either([listing(items) for items in field.kind.as_sent(self._patterns(fields, place))])
            case Keyed(fields):
                return self._keyed(fields, place)
            case Collection(fields):
                inner = replace(place, lists=place.lists + 1, is_optional=False)
                return self._call("Each" if len(fields) == 1 else "Entries", *self._patterns(fields, inner))
            case Choice(arms):
                patterns = self._patterns(arms, replace(place, is_optional=True))
                return self._call("OrVoid", patterns[0]) if patterns[1:] == ["None"] else self._either(patterns)
            case Tagged(cases):
                return self._tagged(cases, place)
        return "None"

    def _keyed(self, fields: tuple[Field, ...], place: _Place) -> Code:
        values = [
            (field, self._call("Maybe", pattern) if field.may_be_absent else pattern)
            for field, pattern in zip(fields, self._patterns(fields, place), strict=True)
        ]
        if values and all(
            self._plain.get(pattern) == field.name and is_symbol(field.name) and not field.key
            for field, pattern in values
        ):
            return self._call("fields", *(pattern for _, pattern in values))
        return Brackets("{", tuple(labelled(f"{self._key(field)}: ", pattern) for field, pattern in values), "}")

    def _key(self, field: Field) -> str:
        if not field.key:
            return flat(self._constant(field.name))
        self.parser_imports |= field.key.imports
        # A field's key holds only the letters of a Symbol, so each quote in it is one around a text.
        return field.key.spelling.replace("'", '"')

    def _tagged(self, cases: tuple[Field, ...], place: _Place) -> Code:
        tag = self._column(Scalar("Symbol", doc=f"{', '.join(case.name for case in cases)}."), place)

        def arm(alike: list[Field], *payload: Code) -> Code:
            return listing([self._call("OneOf", tag, *(self._constant(case.name) for case in alike)), *payload])

        inner = replace(place, is_optional=place.is_optional or len(cases) > 1)
        bare = [case for case in cases if not members(case.kind)]
        full = [arm([case], *self._patterns(members(case.kind), inner.of(case))) for case in cases if case not in bare]
        return self._either([arm(bare), *full] if bare else full)

    def _either(self, arms: list[Code]) -> Code:
        return self._call("Either", *arms) if len(arms) > 1 else arms[0]

    def _column(self, scalar: Scalar, place: _Place) -> Code:
        """An earlier version's column serves for a value of the same name and type."""
        wanted, parser = (place.path, place.lists, scalar.column, scalar.size), len(self.parsers)
        for column in self._columns:
            held = column.place.path, column.place.lists, column.scalar.column, column.scalar.size
            if held == wanted and parser not in column.parsers:
                column.scalar = scalar
                column.place = replace(place, is_optional=place.is_optional or column.place.is_optional)
                column.parsers.add(parser)
                break
        else:
            name = self._names.take(names.column_name(place.path), "_xdr" if scalar == RAW else "")
            self._columns.append(column := _Column(name, scalar, place, {parser}))
        reference = f"{self.class_name}.{names.attribute(column.name)}"
        self._plain[reference] = column.name
        return reference

    def _column_type(self, column: _Column) -> Code:
        scalar, place = column.scalar, column.place
        self.table_imports |= {scalar.column, "Array"} if place.lists else {scalar.column}
        options = [] if scalar.size is None else [f"size={scalar.size}"]
        if place.is_optional or (len(column.parsers) < len(self.parsers) and not place.lists):
            options.append("optional=True")
        doc = [Text(text)] if (text := prose(f"{place.doc} {scalar.doc}")) else []
        if not place.lists:
            return call(scalar.column, *doc, *options)
        item = call(scalar.column, *options)
        for _ in range(place.lists - 1):
            item = call("Array", item)
        return call("Array", item, *doc)

    def _constant(self, text: str, may_be_symbol: bool = True) -> Code:
        return Text(text) if may_be_symbol and is_symbol(text) else self._call("Str", Text(text))

    def _call(self, function: str, *arguments: Code) -> Code:
        self.parser_imports.add(function)
        return call(function, *arguments)


def declare(plugin: str, versions: Mapping[str, Sequence[EventKind]]) -> list[Declaration]:
    """`versions` holds the events of each version of the contract."""
    tables, classes = names.Names(["ignored", "failures"]), names.Names()
    declarations = []
    for events in _across_versions(versions):
        table = tables.take(names.table_name(plugin, [*events.values()][-1].name))
        class_name = classes.take(names.class_name(table), separator="")
        declarations.append(Declaration(events, list(versions), f"{plugin}_{table}", class_name))
    return declarations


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
