"""Turns statements into text: compact for the engine, or readable for people. Both give the same rows."""

import textwrap
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, count, groupby
from typing import NamedTuple
from weakref import WeakKeyDictionary

from sidx_decoders.sql.expr import TRUE, Call, Expr, Function, Lambda, name, parts_of, replaced
from sidx_decoders.sql.layout import INDENT, WIDTH, folded
from sidx_decoders.sql.query import Insert, Query, Raw, Select, Table, UnionAll
from sidx_decoders.sql.shorthand import Shorthand
from sidx_decoders.sql.spelling import Speller, arrow, column_name

_NO_LIMIT = f"\nLIMIT {2**63 - 1}"
"""Before ClickHouse 26.12, only a step such as this hides a filter from the index analysis. See `_guarded`."""

UNMERGED = {"query_plan_merge_expressions": 0}
"""Keeps a plan's steps apart. A pattern's verdict in a column, which `_guarded` does not cover, needs that."""

_expressions: WeakKeyDictionary[Expr, str] = WeakKeyDictionary()


def expression(root: Expr) -> str:
    """One self-contained expression, which may stand beside any operator."""
    text = _COMPACT.expression(root)
    return f"({text})" if isinstance(root, Call) else text


def select(outputs: Mapping[str, Expr], source: str, where: Expr = TRUE) -> str:
    """A query over the subquery `source`. An output may not take the name of a source column that another reads."""
    return compact(Select(outputs, Raw(source), where, shares_parts=True))


def compact(query: Query) -> str:
    return _COMPACT.query(query)


def definition(label: str, value: Expr) -> str:
    """An entry of a WITH clause."""
    if isinstance(value, Select | UnionAll):
        return f"{label} AS (\n{compact(value)}\n)"
    return f"{_COMPACT.expression(value)} AS {label}"


def readable(queries: Iterable[Query], shorthand: Shorthand) -> list[str]:
    """The queries, each read from top to bottom, between statements that create and drop what they have in common.

    WITH clauses would leave nothing to drop, but would repeat pages of functions in each query.
    """
    renderer = _Readable(shorthand)
    statements = list(map(renderer.statement, queries))
    drops = ";\n".join(f"DROP {label}" for label in reversed(renderer.created))
    return [*renderer.created.values(), *statements, *filter(None, [drops])]


def comment(text: str) -> str:
    lines = (textwrap.wrap(line, WIDTH - 3, subsequent_indent=INDENT * 2) for line in text.splitlines())
    return "".join(f"-- {line}\n" for wrapped in lines for line in wrapped)


class _Layer(NamedTuple):
    """One SELECT of the text, which reads the layer before it."""

    carried: list[str]
    """The source's columns that are passed on."""
    columns: list[str]
    conditions: Sequence[str] = ()
    ending: str = ""


class _Renderer:
    """The compact form."""

    is_terse = False
    guarded_from = 0
    """The number of layers of shared parts from which a filter is `_guarded`."""

    def query(self, node: Query) -> str:
        match node:
            case Raw():
                return node.text
            case UnionAll():
                return "\nUNION ALL\n".join(map(self.query, node.branches))
            case Insert():
                return f"{_insert_into(node)}\n{self.query(node.rows)}"
        assert isinstance(node, Select)
        return self.select(node)

    def select(self, node: Select) -> str:
        if not (layers := node.rendered.get("compact")):
            layers = node.rendered["compact"] = self.layers(node, dict(node.columns), node.where)
        text, source, keyword, first = "", "", "WHERE", []
        if isinstance(node.source, Table):
            source, keyword, first = node.source.name, "PREWHERE", self.conjuncts(node.source.owned)
        elif node.source:
            source = f"(\n{self.query(node.source)}\n)"
        for layer in layers:
            text = f"SELECT {', '.join(layer.carried + layer.columns)}" + (f"\nFROM {source}" if source else "")
            if conditions := [*first, *layer.conditions]:
                text += f"\n{keyword} {' AND '.join(conditions)}"
            text += layer.ending
            source, keyword, first = f"(\n{text}\n)", "WHERE", []
        definitions = ",\n".join(definition(*each) for each in node.definitions.items())
        return (f"WITH {definitions}\n" if definitions else "") + text + _group_by(node)

    def expression(self, root: Expr) -> str:
        if (text := _expressions.get(root)) is None:
            text = _expressions[root] = self.spelled(root, _numbered("_"))
        return text

    def spelled(self, root: Expr, fresh_names: Iterator[str]) -> str:
        if isinstance(root, Function):
            return arrow(list(root.names), self.spelled(root.body, fresh_names))
        return Speller([root], self.subquery, fresh_names, self.is_terse).scoped(root)

    def conjuncts(self, condition: Expr) -> list[str]:
        if isinstance(condition, Call) and condition.function == "and":
            return [text for child in condition.children for text in self.conjuncts(child)]
        text = self.expression(condition)
        return [] if condition is TRUE else [f"({text})" if _is_call(condition, "or") else text]

    def subquery(self, node: Query) -> str:
        return f"({self.query(node)})"

    def layers(self, node: Select, columns: dict[str, Expr], where: Expr) -> list[_Layer]:
        if not node.shares_parts:
            texts = list(map(self.expression, columns.values()))
            texts = texts if node.is_positional else list(map(_aliased, texts, columns))
            return [_Layer([], ["*"] * node.keeps_source + texts, self.conjuncts(where))]
        if not (joins := {part for part in parts_of(*columns.values()) if _is_call(part, "arrayJoin")}):
            return self._shared(columns, where)
        earlier, later = _around(joins, columns)
        return self._shared(earlier, where) + self._shared(later, TRUE)

    def _shared(self, columns: Mapping[str, Expr], where: Expr) -> list[_Layer]:
        """Each shared part is a column of the layer before the first that reads it."""
        roots = [*columns.values(), where]
        speller = Speller(roots, self.subquery, _numbered("_"), self.is_terse)
        checked = speller.layers([where], lambda_parameters=None)
        wanted = speller.columns_read([*roots, *(part for parts in checked for part in parts)])
        texts = [_aliased(speller.text(value), alias) for alias, value in columns.items()]
        is_guarded = where is not TRUE and len(checked) >= self.guarded_from
        layers = [_Layer([], texts, [_guarded(speller, where, checked)] if is_guarded else speller.conjuncts(where))]
        for parts in reversed(speller.layers(roots, lambda_parameters=None)):
            carried = wanted - {speller.names[part] for part in parts}
            layers.append(
                _Layer(sorted(carried), [f"{speller.spell(part)} AS {speller.names[part]}" for part in parts])
            )
            wanted = carried | speller.columns_read(child for part in parts for child in part.children)
        if is_guarded and checked:
            layers[-1] = layers[-1]._replace(ending=_NO_LIMIT)
        return layers[::-1]


def _guarded(speller: Speller, where: Expr, checked: list[list[Expr]]) -> str:
    """`ignore` is false. Without it, ClickHouse would expand a filter's shared parts exponentially, in two places.

    The row number keeps the filter out of the index analysis. Reading the parts keeps them from being evaluated lazily,
    and so anew for each use.
    """
    read = ["rowNumberInBlock()", *(speller.text(part) for parts in checked for part in parts)]
    return f"(ignore({', '.join(read)}) OR {speller.text(where)})"


_COMPACT = _Renderer()


class _Readable(_Renderer):
    """Renders a script. Each statement's subqueries and definitions are moved up into one WITH clause."""

    is_terse = True
    guarded_from = 2

    def __init__(self, shorthand: Shorthand) -> None:
        self.created: dict[str, str] = {}
        """The statement that makes each function and view, by its kind and name."""
        self._shorthand = shorthand
        # Unique in the script: where one function calls another, a name of the inner could hide an argument.
        self._variables = _numbered("_v")
        self._views: dict[object, str] = {}
        self._definitions: dict[str, str] = {}
        self._subqueries: dict[str, str] = {}
        self._labels: dict[Query, str] = {}
        self._comment = ""

    def statement(self, node: Query) -> str:
        self._definitions, self._subqueries, self._labels = {}, {}, {}
        head = f"{folded(_insert_into(node))}\n" if isinstance(node, Insert) else ""
        last = self.query(node.rows if isinstance(node, Insert) else node)
        named = ",".join("\n" + each for each in [*self._definitions.values(), *self._subqueries.values()])
        return head + (f"WITH{named}\n" if named else "") + "\n" + last

    def query(self, node: Query) -> str:
        if isinstance(node, UnionAll):
            return INDENT + f"\n{INDENT}UNION ALL ".join(self._branch(each).lstrip() for each in node.branches)
        return super().query(node)

    def _branch(self, node: Query) -> str:
        if isinstance(node, Select) and node.comment:
            return f"{INDENT}SELECT * FROM {self.subquery(node)}"
        if isinstance(node, Select) and isinstance(node.source, Table) and not node.is_positional:
            return _clauses(_Layer([], ["*"]), *self._source(node))
        return self.query(node)

    def select(self, node: Select) -> str:
        self._comment += comment(node.comment)
        local = ""
        for label, value in node.definitions.items():
            if isinstance(value, Select | UnionAll):
                local += f"{INDENT}WITH {label} AS (SELECT * FROM {self.subquery(value)})\n"
            else:
                text = self.spelled(self._shortened(value), self._variables)
                self._definitions[label] = folded(f"{text} AS {label}", INDENT)
        # An author's SQL knows a subquery by its label, so that SQL stays where the label is defined.
        nested = Raw(compact(node.source)) if local and isinstance(node.source, Query) else None
        source, first = self._source(nested or node.source)
        columns = {alias: self._shortened(value) for alias, value in node.columns.items()}
        *inner, last = self.layers(node, columns, self._shortened(node.where))
        for layer in inner:
            kept = layer._replace(columns=["*"] * bool(layer.carried) + layer.columns)
            source, first = self._named("step", _clauses(kept, source, first)), []
        return local + _clauses(last, source, first) + _group_by(node).replace("\n", f"\n{INDENT}")

    def _source(self, source: Query | Table | None) -> tuple[str, list[str]]:
        """What to read, and on which conditions. Branches that read a table alike but for their filters share it."""
        if isinstance(source, Table):
            return source.name, self.conjuncts(self._shortened(source.owned))
        if isinstance(source, Raw):
            return f"(\n{source.text}\n)", []
        if not (isinstance(source, Select) and isinstance(source.source, Table) and source.label):
            return self.subquery(source) if source else "", []
        key = (source.source.name, source.source.owned, *source.columns.items())
        if key not in self._views:
            label = self._views[key] = _unused(source.label, self._views.values())
            rows = self.select(Select(source.columns, source.source))
            self.created[f"TEMPORARY VIEW {label}"] = f"CREATE TEMPORARY VIEW {label} AS\n{rows}"
        return self._views[key], self.conjuncts(self._shortened(source.where))

    def subquery(self, node: Query) -> str:
        if node not in self._labels:
            self._labels[node] = self._named(node.label or "subquery", self.query(node))
        return self._labels[node]

    def _named(self, label: str, text: str) -> str:
        label = _unused(label, self._subqueries)
        heading = "\n" + self._comment if self._comment else ""
        self._subqueries[label] = f"{heading}{label} AS (\n{text})"
        self._comment = ""
        return label

    def _shortened(self, root: Expr) -> Expr:
        self._define_called(shortened := self._shorthand.applied(root))
        return shortened

    def _define_called(self, root: Expr) -> None:
        parts = parts_of(root.body if isinstance(root, Function) else root)
        called = {part.function for part in parts if isinstance(part, Call)}
        for label in self._shorthand.functions:
            if label in called and f"FUNCTION {label}" not in self.created:
                self._define_called(function := self._shorthand.definition(label))
                text = folded(self.spelled(function, self._variables), INDENT)
                self.created[f"FUNCTION {label}"] = f"CREATE OR REPLACE FUNCTION {label} AS\n{text}"

    def expression(self, root: Expr) -> str:
        return self.spelled(root, _numbered("_"))


def _clauses(layer: _Layer, source: str, first: list[str]) -> str:
    """A computed column has a line of its own. Those that are only passed on share theirs."""
    runs = groupby(layer.columns, lambda column: " " in column)
    rows = [row for is_computed, run in runs for row in (run if is_computed else [", ".join(run)])]
    line = f"{INDENT}SELECT {', '.join(rows)}"
    if len(line) > WIDTH - 2 or sum(" AS " in row for row in rows) > 1:
        keyword, rows = ("SELECT *,", rows[1:]) if rows[0] == "*" else ("SELECT", rows)
        line = f"{INDENT}{keyword}\n" + ",\n".join(folded(row, INDENT * 2) for row in rows)
    lines = [line]
    if source:
        lines.append(f"{INDENT}FROM {source}")
    if conditions := list(dict.fromkeys([*first, *layer.conditions])):
        lines.append(folded(f"WHERE {' AND '.join(conditions)}", INDENT))
    return "\n".join(lines) + layer.ending.replace("\n", f"\n{INDENT}")


def _around(joins: set[Expr], columns: Mapping[str, Expr]) -> tuple[dict[str, Expr], dict[str, Expr]]:
    """All that can be computed before a join, and the rest. A join copies what is still needed for each of its rows."""
    earlier: dict[Expr, str] = {}

    @cache
    def follows(node: Expr) -> bool:
        return node in joins or any(map(follows, node.children))

    def carried(node: Expr) -> Expr | None:
        if follows(node) or node.is_constant or node.parameters or isinstance(node, Lambda):
            return None
        return name(earlier.setdefault(node, f"__kept_{len(earlier)}"))

    later = dict(zip(columns, replaced(carried, *columns.values()), strict=True))
    return {alias: node for node, alias in earlier.items()}, later


def _insert_into(node: Insert) -> str:
    return f"INSERT INTO {node.table} ({', '.join(map(column_name, node.rows.columns))})"


def _group_by(node: Select) -> str:
    return f"\nGROUP BY {', '.join(map(column_name, node.group_by))}" if node.group_by else ""


def _unused(label: str, taken: Container[str]) -> str:
    return next(each for each in chain([label], _numbered(f"{label}_")) if each not in taken)


def _numbered(prefix: str) -> Iterator[str]:
    return (f"{prefix}{number}" for number in count(1))


def _is_call(node: Expr, function: str) -> bool:
    return isinstance(node, Call) and node.function == function


def _aliased(text: str, alias: str) -> str:
    return text if text == column_name(alias) else f"{text} AS {column_name(alias)}"
