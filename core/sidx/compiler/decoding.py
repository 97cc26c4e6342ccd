"""The `INSERT … SELECT` that fills a table. Backfill and live decoding both run it."""

import re
from collections.abc import Iterable
from functools import cached_property
from textwrap import indent

from sidx.compiler.exact import exact, may_be_infinite
from sidx.compiler.helpers import with_helpers
from sidx.compiler.inputs import POSITION, Scope
from sidx.compiler.items import unroll
from sidx.compiler.lookups import lookup_sql
from sidx.compiler.plan import Group, Plan, Target
from sidx.compiler.reading import Outcome, decide, read_alone, step_fits
from sidx.compiler.sequences import Operations
from sidx.language.rows import Lookup, is_computed
from sidx.language.steps import Input, Select
from sidx_decoders.sql.expr import NULL, Expr, any_of, array_map, call, cast, choose, identifier, name, quote
from sidx_decoders.sql.render import expression, select
from sidx_decoders.stellar.scval.columns import Column, Integer, finished
from sidx_templates import render

_SOURCE = "{source}"
"""Stands for a subquery in text that is compiled once and used for many ranges. `quote` escapes braces."""


def _fill(query: str, source: str) -> str:
    return re.sub(r"(?m)^( *)\{source\}$", lambda found: indent(source, found[1]), query, count=1)


def _raw(column: Column) -> str:
    """No declared column can start with two underscores, so none hides this one."""
    return f"__raw_{column.name}"


class Decoder:
    """Compiles one table."""

    def __init__(self, plan: Plan, target: Target) -> None:
        self.plan, self.target = plan, target
        self._branches: dict[Group, str] = {}

    def insert(self, scope: Scope, attempt: int, groups: Iterable[Group]) -> str:
        rows = _fill(self._finish, self.parsed(scope, groups))
        for column in filter(is_computed, self.target.table.columns):
            rows = self._computed(
                rows, column, lookup_sql(column, scope.context) if isinstance(column, Lookup) else None
            )
        return render(
            "statements/insert.sql.j2", storage=self.target.storage, attempt=attempt, rows=rows, **self._ending
        )

    def parsed(self, scope: Scope, groups: Iterable[Group]) -> str:
        """The rows, with raw values. `groups` are the table's own, or those narrowed to what the ledgers hold."""
        return "\nUNION ALL\n".join(_fill(self._branch(group), self._inputs(scope, group)) for group in groups)

    def _inputs(self, scope: Scope, group: Group) -> str:
        conditions = scope.may_fit(group.steps)
        for parser in group.breakable:
            conditions[Input.EVENT] = any_of(
                scope.emitted_by(parser.anchor.emitters.role_names), conditions[Input.EVENT]
            )
        return scope.source(conditions, keeps_topics=isinstance(group.parsers[0], Select))

    def _branch(self, group: Group) -> str:
        if group not in self._branches:
            first = group.parsers[0]
            self._branches[group] = self._selected(first) if isinstance(first, Select) else self._parsed(group)
        return self._branches[group]

    def _parsed(self, group: Group) -> str:
        operations = Operations(self.plan, group) if group.spans_inputs else None
        reading = operations.read() if operations else read_alone(self.plan, group)
        verdict = decide(reading)
        items = unroll(verdict.values)
        outcome = choose([(verdict.is_ambiguous, Outcome.AMBIGUOUS_VERSION.value), *items.outcomes], Outcome.ROW.value)
        columns = reading.position | {"__versions": verdict.versions, "_outcome": outcome}
        if self.target.has_items:
            columns["item_index"] = items.item_index
        if self.target.has_claims:
            columns["_claims"] = verdict.claims
        for column in self.target.table.parsed:
            value = items.values[column].expr if column in items.values else column.absent
            columns[_raw(column)] = cast(value, column.sql_type) if value is column.absent else value
        return select(columns, operations.source(_SOURCE) if operations else _SOURCE, verdict.fits, group.is_small)

    def _selected(self, parser: Select) -> str:
        shown = [*POSITION, "topic_count", "topics_xdr", "body_xdr"]
        position = call("tuple", *map(name, POSITION), name("_possible"))
        columns = {column: name(column) for column in shown} | {
            "position": position,
            "version": self._version(name("_possible")),
        }
        sql = exact(parser.sql)
        casts = {
            _raw(column): _checked_cast(identifier(column.name), column, may_be_infinite(sql))
            for column in self.target.table.parsed
        }
        return render(
            "statements/select.sql.j2",
            helpers=with_helpers(" ".join([sql, *casts.values()]), self.plan.passphrase),
            events=select(columns, _SOURCE, step_fits(self.plan, parser.anchor)),
            position=[*POSITION, "__versions"],
            columns=casts,
            sql=sql,
        ).strip()

    def _version(self, bits: Expr) -> Expr:
        names = self.plan.version_names
        if not names:
            return cast(NULL, "Nullable(String)")
        # Dictionary-encoded first, so that a name is made once for each version and not for each row.
        return call("transform", call("toLowCardinality", bits), list(names), list(names.values()), NULL)

    @cached_property
    def _finish(self) -> str:
        """Strkeys and hex are made here, after the branches are united, so that each is planned once."""
        carried = [*POSITION, "_outcome", *self.target.distinguishers]
        columns = {column: name(column) for column in carried} | {"version": self._version(name("__versions"))}
        for column in self.target.table.parsed:
            if self._is_selected:
                columns |= {_raw(column): name(_raw(column)), column.name: _without_nulls(column)}
            else:
                columns[column.name] = finished(column, name(_raw(column)))
        return select(columns, _SOURCE)

    @property
    def _is_selected(self) -> bool:
        return isinstance(self.target.parsers[0], Select)

    def _computed(self, rows: str, column: Column, lookup: str | None) -> str:
        sql = lookup or self._expressions[column]
        value = f"(\n{sql}\n)"
        if self.target.has_items and not self._is_selected:  # An empty list's stand-in row holds made-up values.
            value = f"if(_outcome = 0, {value}, {'[]' if column.depth else 'NULL'})"
        value = _checked_cast(value, column, not lookup and may_be_infinite(sql))
        return render(
            "statements/computed.sql.j2",
            helpers=with_helpers("" if lookup else value, self.plan.passphrase),
            columns={_raw(column): value, identifier(column.name): expression(_without_nulls(column))},
            rows=rows,
        ).strip()

    @cached_property
    def _expressions(self) -> dict[Column, str]:
        table = self.target.table
        return {column: exact(column.sql, table) for column in table.columns if column.sql is not None}

    @cached_property
    def _ending(self) -> dict[str, object]:
        table = self.target.table
        unchecked = [column for column in table.columns if is_computed(column) or self._is_selected]
        required = [column for column in unchecked if not (column.item.optional or isinstance(column, Lookup))]
        columns = [*POSITION, "version", *self.target.distinguishers]
        where = exact(table.where or "", table)
        return {
            "columns": columns + [identifier(column.name) for column in table.stored],
            "required": [identifier(column.name) for column in required if not column.depth],
            "lacks": [expression(_has_null(column)) for column in required],
            "where": where,
            "helpers": with_helpers(where, self.plan.passphrase),
            "Outcome": Outcome,
        }


def _checked_cast(value: str, column: Column, is_unbounded: bool) -> str:
    """NULL, and never an error or a wrapped number, for a value or an array's item that does not fit."""
    if isinstance(column, Lookup):
        return f"{'CAST' if column.depth else 'accurateCastOrNull'}({value}, {quote(column.base_type)})"

    def checked(value: str, depth: int) -> str:
        if depth:
            return f"arrayMap(_item_{depth} -> {checked(f'_item_{depth}', depth - 1)}, {value})"
        kind = quote(column.item.base_type)
        if is_unbounded and column.item.base_type in ("Int256", "UInt256", "String"):
            value = f"_finite({value})"
        if not (isinstance(column.item, Integer) and column.item.size > 8):
            return f"accurateCastOrNull({value}, {kind})"
        return f"_wide_or_null({value}, {kind})"

    return checked(value, column.depth)


def _without_nulls(column: Column) -> Expr:
    """The checked value. In an array that allows no NULL they are blanked, and `_has_null` makes the row a failure."""

    def blanked(value: Expr, depth: int) -> Expr:
        return array_map(lambda item: blanked(item, depth - 1), value) if depth else call("assumeNotNull", value)

    raw = name(_raw(column))
    return raw if not column.depth or isinstance(column, Lookup) or column.item.optional else blanked(raw, column.depth)


def _has_null(column: Column) -> Expr:
    raw = name(_raw(column))
    return call("has", call("arrayFlatten", raw), NULL) if column.depth else call("isNull", raw)
