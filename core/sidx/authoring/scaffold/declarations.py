"""The code generator: a table and a parser for each event."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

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
    members,
)
from sidx.authoring.scaffold.python_text import Brackets, Code, Text, call, flat, labelled, listing, prose
from sidx_decoders.scval.columns import is_symbol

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


class Declaration:
    """One event's table and parser, with the names that each needs from `sidx`."""

    def __init__(self, event: EventKind, table: str, class_name: str) -> None:
        self.event, self.table, self.class_name = event, table, class_name
        self.columns: list[Code] = []
        self.table_imports = {"Row"}
        self.parser_imports: set[str] = set()
        self._names = names.Names()
        self._plain: dict[Code, str] = {}
        self.parser = self._parser()

    @property
    def doc(self) -> str:
        return prose(self.event.doc) or f"One {self.event.name or 'unnamed'} event."

    def _parser(self) -> Code:
        prefix = [self._constant(name.text, name.is_symbol) for name in self.event.prefix]
        topics = self._patterns(self.event.topics, _Place())
        data = self._pattern(self.event.data, _Place())
        options = [] if self.event.data.kind == VOID else [labelled("data=", data)]
        if not self.columns:
            options.append(f"into={self.class_name}")
        return call(f"{ROLE}.event", *prefix, *topics, *options)

    def _patterns(self, fields: Iterable[Field], outer: _Place) -> list[Code]:
        return [self._pattern(field, outer) for field in fields]

    def _pattern(self, field: Field, outer: _Place) -> Code:
        place = outer.of(field)
        match field.kind:
            case Scalar() as scalar:
                return self._column(scalar, place)
            case Positional(fields):
                return listing(self._patterns(fields, place))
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
        values = {
            field.name: self._call("Maybe", pattern) if field.may_be_absent else pattern
            for field, pattern in zip(fields, self._patterns(fields, place), strict=True)
        }
        if values and all(self._plain.get(pattern) == key and is_symbol(key) for key, pattern in values.items()):
            return self._call("fields", *values.values())
        entries = (labelled(f"{flat(self._constant(key))}: ", pattern) for key, pattern in values.items())
        return Brackets("{", tuple(entries), "}")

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
        name = self._names.take(names.column_name(place.path), "_xdr" if scalar == RAW else "")
        self.columns.append(labelled(f"{names.attribute(name)} = ", self._column_type(scalar, place)))
        reference = f"{self.class_name}.{names.attribute(name)}"
        self._plain[reference] = name
        return reference

    def _column_type(self, scalar: Scalar, place: _Place) -> Code:
        self.table_imports |= {scalar.column, "Array"} if place.lists else {scalar.column}
        options = [] if scalar.size is None else [f"size={scalar.size}"]
        if place.is_optional:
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


def declare(plugin: str, events: Iterable[EventKind]) -> list[Declaration]:
    tables, classes = names.Names(["ignored", "failures"]), names.Names()
    declarations = []
    for event in events:
        table = tables.take(names.table_name(plugin, event.name))
        declarations.append(
            Declaration(event, f"{plugin}_{table}", classes.take(names.class_name(table), separator=""))
        )
    return declarations
