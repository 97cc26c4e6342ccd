"""Gives the fields of an event a table, with a column for each value."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sidx.authoring.scaffold import names
from sidx.authoring.scaffold.kinds import Choice, Collection, Field, Scalar, Tagged, members
from sidx.language.rows import Row
from sidx_decoders.patterns import Column
from sidx_decoders.patterns.columns import Array


class Tables:
    """Declares the tables of one plugin, each under a name of its own."""

    def __init__(self, plugin: str, reserved_columns: Iterable[str], imported: Iterable[str]) -> None:
        self._plugin, self._reserved, self._imported = plugin, set(reserved_columns), set(imported)
        self._tables, self._classes = names.Names(["ignored", "failures"]), names.Names()

    def view_name(self, name: str) -> str:
        return f"{self._plugin}_{self._tables.take(names.table_name(self._plugin, name))}"

    def declare(self, name: str, doc: str, forms: Sequence[Sequence[Field]]) -> tuple[type[Row], list[list[Column]]]:
        """A table that holds any of the forms, and for each form the columns of its values, depth first."""
        table = self._tables.take(names.table_name(self._plugin, name))
        drafts, filled = _draft_columns(forms, self._reserved)
        columns = {draft: draft.column(len(forms)) for draft in drafts}
        attributes = {names.attribute(draft.name): column for draft, column in columns.items()}
        class_name = self._classes.take(names.class_name(table, self._imported), separator="")
        row = type(class_name, (Row,), {"__doc__": names.prose(doc), **attributes}, table=f"{self._plugin}_{table}")
        return row, [[columns[draft] for draft in used] for used in filled]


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


def _values(fields: Iterable[Field], outer: _Place) -> Iterator[tuple[Scalar, _Place]]:
    """The values that need a column, depth first."""
    for field in fields:
        place = outer.of(field)
        match field.kind:
            case Scalar() as scalar:
                yield scalar, place
            case Collection():
                place = replace(place, lists=place.lists + 1, is_optional=False)
            case Choice():
                place = replace(place, is_optional=True)
            case Tagged(cases, tag):
                yield Scalar(tag, doc=f"{', '.join(case.name for case in cases)}."), place
                place = replace(place, is_optional=place.is_optional or len(cases) > 1)
        yield from _values(members(field.kind), place)


@dataclass(eq=False)
class _Draft:
    """A column, while more forms of its event may still make it optional."""

    name: str
    scalar: Scalar
    place: _Place
    uses: int = 0

    def holds(self, scalar: Scalar, place: _Place) -> bool:
        is_alike = (self.scalar.column, self.scalar.size) == (scalar.column, scalar.size)
        return is_alike and (self.place.path, self.place.lists) == (place.path, place.lists)

    def column(self, forms: int) -> Column:
        scalar, place = self.scalar, self.place
        options: dict[str, Any] = {} if scalar.size is None else {"size": scalar.size}
        is_optional = place.is_optional or (self.uses < forms and not place.lists)
        column: Column = scalar.column(names.prose(f"{place.doc} {scalar.doc}"), optional=is_optional, **options)
        for _ in range(place.lists):
            column = Array(column)
        return column


def count_values(fields: Iterable[Field]) -> int:
    """The number of columns that they fill."""
    return sum(1 for _ in _values(fields, _Place()))


def _draft_columns(forms: Iterable[Sequence[Field]], reserved: set[str]) -> tuple[list[_Draft], list[list[_Draft]]]:
    """A table's columns, and those that each form fills. One serves every form for a value of its name and type."""
    drafts: list[_Draft] = []
    filled: list[list[_Draft]] = []
    taken = names.Names()
    for fields in forms:
        filled.append(used := [])
        for scalar, place in _values(fields, _Place()):
            draft = next((each for each in drafts if each not in used and each.holds(scalar, place)), None)
            if draft is None:
                name = taken.take(names.column_name(place.path, reserved), scalar.ending)
                drafts.append(draft := _Draft(name, scalar, place))
            draft.scalar, draft.uses = scalar, draft.uses + 1
            draft.place = replace(place, is_optional=place.is_optional or draft.place.is_optional)
            used.append(draft)
    return drafts, filled
