"""Statement nodes. A query is also an expression: a scalar subquery, or the right side of `IN`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sidx_decoders.sql.expr import TRUE, Expr, name


class Query(Expr):
    label = ""
    """What a printed statement calls it."""


@dataclass(frozen=True, eq=False)
class Raw(Query):
    """An expression or a query that is already text, such as an author's own. It is rendered as it stands."""

    text: str


@dataclass(frozen=True, eq=False)
class Table:
    """A table's rows. Those of a storage table are only ever read with the condition that picks the committed ones."""

    name: str
    owned: Expr


@dataclass(frozen=True, eq=False)
class Select(Query):
    columns: Mapping[str, Expr]
    """By name. None of them may take the name of a source column that another reads."""
    source: Query | Table | None = None
    where: Expr = TRUE
    group_by: Sequence[str] = ()
    definitions: Mapping[str, Expr] = field(default_factory=dict)
    """The WITH clause: functions, constants and queries."""
    keeps_source: bool = False
    """Whether the source's columns come first, as with `*`."""
    shares_parts: bool = False
    """Whether what the columns and the filter have in common is computed once. None of them may then be `Raw`."""
    is_positional: bool = False
    """Whether the columns go without their names, which then cannot hide those of the source."""
    label: str = ""
    comment: str = ""
    rendered: dict[str, Any] = field(default_factory=dict, repr=False)
    """The renderer's work on the columns and the filter, which the copies that `reading` makes have in common."""

    def rewritten(self, rewrite: Callable[..., list[Expr]]) -> "Select":
        """This query, with the filter and the columns that `rewrite` gives for them all together."""
        where, *values = rewrite(self.where, *self.columns.values())
        return replace(self, columns=dict(zip(self.columns, values, strict=True)), where=where, rendered={})

    def reading(self, source: Query) -> "Select":
        """This query, with the source that its innermost SELECT lacks. It is cheap to render again."""
        return replace(self, source=self.source.reading(source) if isinstance(self.source, Select) else source)


@dataclass(frozen=True, eq=False)
class UnionAll(Query):
    branches: Sequence[Query]
    label: str = ""


@dataclass(frozen=True, eq=False)
class Insert(Query):
    """Puts each column of the query into the table's column of that name."""

    table: str
    rows: Select


def union_all(branches: Sequence[Query], label: str = "") -> Query:
    return branches[0] if len(branches) == 1 else UnionAll(branches, label)


def passed_on(*columns: str) -> dict[str, Expr]:
    return {column: name(column) for column in columns}
