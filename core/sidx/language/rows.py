"""Tables: classes whose attributes are columns."""

import copy
import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sidx.errors import PluginError
from sidx_decoders.patterns import Column, PatternError
from sidx_decoders.patterns.forms import Call, Declared
from sidx_decoders.sql.expr import quote


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    class_name: str
    doc: str
    columns: tuple[Column, ...]
    where: str | None = None

    @property
    def stored(self) -> list[Column]:
        """A column whose name starts with `_` only feeds computed ones."""
        return [column for column in self.columns if not column.name.startswith("_")]

    @property
    def parsed(self) -> list[Column]:
        return [column for column in self.columns if not is_computed(column)]

    @property
    def lookups(self) -> list["Lookup"]:
        return [column for column in self.columns if isinstance(column, Lookup)]


class Row:
    """The base of a table's declaration. Rows for which the SQL condition `where` is false are left out.

    A subclass gets its own copy of each column of its bases, and their `where`. One with no `table` only shares them.
    """

    __table__: Table

    def __init_subclass__(cls, *, table: str = "", where: str | None = None) -> None:
        for attribute, problem in _mistakes(cls):
            raise PluginError(f"{cls.__name__}.{attribute}: {problem}")
        declared = {key: value for base in reversed(cls.__mro__) for key, value in vars(base).items()}
        # Python orders the bases from the last to the first, and a reader the other way.
        attributes = dict.fromkeys(key for base in _bases_first(cls) for key in vars(base))
        columns = tuple(_own(cls, key, declared[key]) for key in attributes if isinstance(declared[key], Column))
        for column in columns:
            column.table_name = table
        conditions = [base.__table__.where for base in cls.__bases__ if hasattr(base, "__table__")]
        where = _all_of([each for each in conditions if each]) if where is None else where
        cls.__table__ = Table(table, cls.__name__, inspect.cleandoc(cls.__doc__ or ""), columns, where)


def _bases_first(row: type) -> list[type]:
    return [*(each for base in row.__bases__ for each in _bases_first(base)), row]


def _own(row: type, attribute: str, column: Column) -> Column:
    if column.owner is not row:
        column = copy.copy(column)
        column.owner = None
        column.__set_name__(row, attribute)
        setattr(row, attribute, column)
    return column


def _all_of(conditions: list[str]) -> str | None:
    return " AND ".join(f"({each}\n)" for each in conditions) if conditions[1:] else next(iter(conditions), None)


def _mistakes(row: type) -> Iterator[tuple[str, str]]:
    """What looks like a column of the class, and would be none."""
    for attribute, annotation in inspect.get_annotations(row).items():
        if attribute not in vars(row):
            kind = getattr(annotation, "__name__", annotation)
            yield attribute, f"expected `{attribute} = {kind}()`, found the annotation `{attribute}: {kind}`"
    for attribute, value in vars(row).items():
        parts = value if isinstance(value, tuple | list) else [value]
        if isinstance(value, type) and issubclass(value, Column):
            yield attribute, f"expected {value.__name__}(), found the class itself"
        elif isinstance(value, Column):
            if value.owner is not row or value.name != attribute.removesuffix("_"):
                yield attribute, f"expected a column of its own, found that it is also {value}"
        elif any(isinstance(part, Declared) for part in parts):
            yield attribute, f"expected a column, found {value!r}"
        elif attribute in ("table", "where"):
            yield attribute, f"expected `class {row.__name__}(Row, {attribute}=…)`, found an attribute"


class Ignored(Row, table="ignored"):
    """What is recognised, and gives no row."""


def table_of(column: Column) -> Table:
    if column.owner is None or not issubclass(column.owner, Row):
        raise PatternError(f"expected a column of a table, found {column}")
    return declared_table(column.owner)


def declared_table(row: type[Row]) -> Table:
    if not row.__table__.name:
        label = row.__name__
        raise PatternError(f'expected `class {label}(Row, table="…")` or a subclass with one, found {label} without')
    return row.__table__


def is_computed(column: Column) -> bool:
    return column.sql is not None or isinstance(column, Lookup)


class Lookup(Column):
    """A column of the latest matching row of another table, else NULL.

    `Lookup(Pair.token_0, pair="contract_id")` finds the row whose `pair` equals this row's `contract_id`,
    which on an EVM chain is `address`.
    """

    def __init__(self, source: Column, doc: str = "", /, **keys: str) -> None:
        super().__init__(doc or source.doc, optional=not source.depth)
        self.source, self.keys = source, keys
        self.base_type, self.depth = source.base_type, source.depth

    @property
    def wire_type(self) -> object:
        return Call("Lookup", self.source, self.keys)


def sql_case(subject: str, values: Mapping[str, str | int] | Mapping[int, str | int]) -> str:
    """SQL that maps `subject` through a dict, and gives NULL for any other value."""
    return f"transform({subject}, {quote(list(values))}, {quote(list(values.values()))}, NULL)"
