"""The `INSERT … SELECT` that fills a table. Backfill and live decoding both run it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

from sidx.compiler.exact import exact, may_be_infinite
from sidx.compiler.helpers import as_shown, helpers_in, row_helpers_in
from sidx.compiler.inputs import POSITION, POSSIBLE, Scope
from sidx.compiler.items import unroll
from sidx.compiler.lookups import looked_up
from sidx.compiler.plan import Group, Plan, Target
from sidx.compiler.reading import OUTCOME, Outcome, decide, read_alone, sized, step_fits
from sidx.compiler.sequences import Operations
from sidx.language import steps
from sidx.language.rows import Lookup, is_computed
from sidx.language.steps import Input
from sidx_decoders.patterns import Column, Integer, finished
from sidx_decoders.sql.expr import (
    FALSE,
    NULL,
    TRUE,
    Expr,
    Operand,
    any_of,
    array_map,
    call,
    cast,
    choose,
    lift,
    name,
    when,
    with_array_indexes,
)
from sidx_decoders.sql.query import Insert, Query, Raw, Select, passed_on, union_all
from sidx_decoders.sql.render import compact

_VERSIONS = "__versions"
_ITEM_INDEX = Raw("toUInt32(row_number() OVER (PARTITION BY position ORDER BY _order) - 1)")


def raw_name(column: Column) -> str:
    """No declared column can start with two underscores, so none hides this one."""
    return f"__raw_{column.name}"


class Decoder:
    """Compiles one table. What does not depend on the ledgers is compiled once, and rendered once."""

    def __init__(self, plan: Plan, target: Target, has_array_indexes: bool = False) -> None:
        self.plan, self.target, self._has_array_indexes = plan, target, has_array_indexes
        self._branches: dict[Group, Select] = {}
        self._last: dict[int, Select] = {}

    def insert(self, scope: Scope, attempt: int, groups: Iterable[Group]) -> str:
        return compact(self.statement(scope, attempt, groups))

    def parsed(self, scope: Scope, groups: Iterable[Group]) -> str:
        """The rows, with raw values. `groups` are the table's own, or those narrowed to what the ledgers hold."""
        return compact(self._united(scope, groups))

    def statement(self, scope: Scope, attempt: int, groups: Iterable[Group]) -> Insert:
        rows = self._united(scope, groups)
        for layer in self._layers[:-1]:
            rows = (self._looked_up(layer, scope) if isinstance(layer, Lookup) else layer).reading(rows)
        if not (last := self._last.get(attempt)):
            final = self._layers[-1]
            assert isinstance(final, Select)
            last = replace(final, columns={**final.columns, "_attempt": lift(attempt)}, rendered={})
            self._last = {attempt: last}
        return Insert(self.target.storage, last.reading(rows))

    @cached_property
    def _layers(self) -> list[Select | Lookup]:
        """What becomes of the parsed rows, in turn. Where nothing is checked or computed, one layer does."""
        if not self._computed and self._stored.columns == passed_on(*self._finish.columns):
            return [self._finish]
        return [self._finish, *self._computed, self._stored]

    def _united(self, scope: Scope, groups: Iterable[Group]) -> Query:
        return union_all([self._branch(scope, group) for group in self._joined(groups)], "parsed_rows")

    def _joined(self, groups: Iterable[Group]) -> list[Group]:
        """One branch for groups that differ only in their topics, so that their body is planned and scanned once."""
        joined: dict[object, Group] = {}
        for group in groups:
            bodies = {(step.input, step.data, self.plan.mask(step.emitters)) for step in group.steps}
            is_plain = len(bodies) == 1 and not (group.spans_inputs or group.vacant or group.rivals)
            key = bodies.pop() if is_plain and not self.target.has_items else group
            joined[key] = replace(group, parsers=joined[key].parsers + group.parsers) if key in joined else group
        return list(joined.values())

    def _branch(self, scope: Scope, group: Group) -> Select:
        conditions = scope.may_fit(group.steps)
        for parser in group.breakable:
            conditions[Input.EVENT] = any_of(
                scope.emitted_by(parser.anchor.emitters.role_names), conditions[Input.EVENT]
            )
        if group not in self._branches:
            first = group.parsers[0]
            branch = self._selected(first) if isinstance(first, steps.Select) else self._tuned(self._parsed(group))
            number = self.target.parsers.index(first) + 1
            comment = "\n".join(parser.to_source() for parser in group.parsers)
            self._branches[group] = replace(branch, label=f"parser_{number}", comment=comment)
        branch, inputs = self._branches[group], scope.inputs(conditions, self._is_selected, group.has_ties)
        if isinstance(events := branch.definitions.get("events"), Select):
            return replace(branch, definitions={**branch.definitions, "events": events.reading(inputs)})
        return branch.reading(inputs)

    def _tuned(self, rows: Select) -> Select:
        if not self._has_array_indexes:
            return rows
        source = self._tuned(rows.source) if isinstance(rows.source, Select) else rows.source
        return replace(rows.rewritten(with_array_indexes), source=source)

    def _parsed(self, group: Group) -> Select:
        reading, anchors = (
            Operations(self.plan, group).read() if group.spans_inputs else (read_alone(self.plan, group), None)
        )
        verdict = decide(reading)
        items = unroll(verdict.values)
        outcome = choose([(verdict.is_ambiguous, Outcome.AMBIGUOUS_VERSION.value), *items.outcomes], Outcome.ROW.value)
        columns = reading.position | {_VERSIONS: verdict.versions, "_outcome": outcome}
        if self.target.has_items:
            columns["item_index"] = items.item_index
        if self.target.has_claims:
            columns["_claims"] = verdict.claims
        for column in self.target.table.parsed:
            value = items.values[column].expr if column in items.values else column.absent
            columns[raw_name(column)] = cast(value, column.sql_type) if value is column.absent else value
        return sized(Select(columns, anchors, verdict.fits, shares_parts=True), group)

    def _selected(self, parser: steps.Select) -> Select:
        shown = passed_on(*POSITION, "topic_count", "topics_xdr", "body_xdr")
        shown |= {"position": call("tuple", *map(name, POSITION), POSSIBLE), "version": self._version(POSSIBLE)}
        events = Select(shown, where=step_fits(self.plan, parser.anchor), shares_parts=True, label="fitting_events")
        sql = exact(parser.sql)
        ordered = Select({"_order": call("rowNumberInAllBlocks")}, Raw(sql), keeps_source=True)
        columns = {column: name("position").field(number) for number, column in enumerate([*POSITION, _VERSIONS], 1)}
        for column in self.target.table.parsed:
            columns[raw_name(column)] = _checked_cast(name(column.name), column, may_be_infinite(sql))
        columns |= {"item_index": _ITEM_INDEX, "_outcome": lift(Outcome.ROW.value)}
        helpers = helpers_in(compact(Select(columns, ordered)), self.plan)
        return Select(columns, ordered, definitions=helpers | {"events": as_shown(events, self.plan)})

    def _version(self, bits: Expr) -> Expr:
        names = self.plan.version_names
        if not names:
            return cast(NULL, "Nullable(String)")
        # Dictionary-encoded first, so that a name is made once for each version and not for each row.
        return call("transform", call("toLowCardinality", bits), list(names), list(names.values()), NULL)

    @cached_property
    def _finish(self) -> Select:
        """Addresses and hex are made here, after the branches are united, so that each is planned once."""
        columns = passed_on(*POSITION, "_outcome", *self.target.distinguishers)
        columns["version"] = self._version(name(_VERSIONS))
        for column in self.target.table.parsed:
            if self._is_selected:
                columns |= {raw_name(column): name(raw_name(column)), column.name: _without_nulls(column)}
            else:
                columns[column.name] = finished(column, name(raw_name(column)))
        return Select(columns, shares_parts=True, label="finished_rows")

    @property
    def _is_selected(self) -> bool:
        return isinstance(self.target.parsers[0], steps.Select)

    @cached_property
    def _computed(self) -> list[Select | Lookup]:
        """A layer takes long to plan, so neighbouring columns share one unless one of them names another."""
        runs: list[list[Column]] = []
        for column in filter(is_computed, self.target.table.columns):
            if not runs or not all(_are_independent(column, other) for other in runs[-1]):
                runs.append([])
            runs[-1].append(column)
        return [run[0] if isinstance(run[0], Lookup) else self._computing(run) for run in runs]

    def _computing(self, columns: list[Column]) -> Select:
        values = {}
        for column in columns:
            sql = exact(column.sql or "", self.target.table)
            values[column] = _checked_cast(self._of_rows(column, _bracketed(sql)), column, may_be_infinite(sql))
        rows = _adding(values)
        return replace(rows, definitions=row_helpers_in(compact(rows), self.plan))

    def _looked_up(self, column: Lookup, scope: Scope) -> Select:
        value = self._of_rows(column, looked_up(column, scope))
        return _adding({column: call("CAST" if column.depth else "accurateCastOrNull", value, column.base_type)})

    def _of_rows(self, column: Column, value: Expr) -> Expr:
        """Leaves out the row that stands in for an empty list, whose values are made up."""
        is_row = OUTCOME.eq(Outcome.ROW.value) if self.target.has_items and not self._is_selected else TRUE
        return when(is_row, value, [] if column.depth else NULL)

    @cached_property
    def _stored(self) -> Select:
        table = self.target.table
        unchecked = [column for column in table.columns if is_computed(column) or self._is_selected]
        required = [column for column in unchecked if not (column.item.optional or isinstance(column, Lookup))]
        columns = passed_on(*POSITION, "version", *self.target.distinguishers)
        for column in table.stored:
            is_checked = column in required and not column.depth
            columns[column.name] = call("assumeNotNull", name(column.name)) if is_checked else name(column.name)
        where = exact(table.where or "", table)
        is_left_out = ~call("ifNull", _bracketed(where), False) if where else FALSE
        cases: list[tuple[Expr, Operand]] = [(is_left_out, Outcome.NO_ROW.value)]
        cases += [(_has_null(column), Outcome.NULL_IN_REQUIRED_COLUMN.value) for column in required]
        judged = choose([(OUTCOME.ne(Outcome.ROW.value), OUTCOME), *cases], Outcome.ROW.value)
        columns["_outcome"] = judged if where or required else OUTCOME
        return Select(columns, definitions=row_helpers_in(where, self.plan), is_positional=True)


def _bracketed(sql: str) -> Raw:
    """An author's expression, which may end in a comment."""
    return Raw(f"({sql}\n)")


def _are_independent(first: Column, second: Column) -> bool:
    """An alias that an author's SQL gives could meet another in the same SELECT."""
    words = set(re.findall(r"\w+", f"{first.sql} {second.sql}".lower()))
    return bool(first.sql and second.sql) and words.isdisjoint([first.name.lower(), second.name.lower(), "as"])


def _adding(values: Mapping[Column, Expr]) -> Select:
    columns: dict[str, Expr] = {}
    for column, raw in values.items():
        columns |= {raw_name(column): raw, column.name: _without_nulls(column)}
    return Select(columns, keeps_source=True, label="computed_rows")


def _checked_cast(value: Expr, column: Column, is_unbounded: bool) -> Expr:
    """NULL, and never an error or a wrapped number, for a value or an array's item that does not fit."""
    item = column.item

    def checked(value: Expr, depth: int) -> Expr:
        if depth:
            return array_map(lambda each: checked(each, depth - 1), value)
        if is_unbounded and item.base_type in ("Int256", "UInt256", "String"):
            value = call("_finite", value)
        is_wide = isinstance(item, Integer) and item.size > 8
        return call("_wide_or_null" if is_wide else "accurateCastOrNull", value, item.base_type)

    return checked(value, column.depth)


def _without_nulls(column: Column) -> Expr:
    """The checked value. In an array that allows no NULL they are blanked, and `_has_null` makes the row a failure."""

    def blanked(value: Expr, depth: int) -> Expr:
        return array_map(lambda item: blanked(item, depth - 1), value) if depth else call("assumeNotNull", value)

    raw = name(raw_name(column))
    return raw if not column.depth or isinstance(column, Lookup) or column.item.optional else blanked(raw, column.depth)


def _has_null(column: Column) -> Expr:
    raw = name(raw_name(column))
    return call("has", call("arrayFlatten", raw), NULL) if column.depth else call("isNull", raw)
