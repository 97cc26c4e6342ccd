"""Turns expression trees into text, naming each shared part once.

ClickHouse expands aliases while it plans, which is exponential in a chain of offsets. So a shared part becomes a
column of a nested subquery instead, and inside a lambda the parameter of a one-element `arrayMap`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from textwrap import indent

from sidx_decoders.sql.expr import (
    TRUE,
    Call,
    Expr,
    Lambda,
    Literal,
    Name,
    Parameter,
    for_small_inputs,
    identifier,
    name,
    parts_of,
    replaced,
)

_LARGEST_REPEATED = 16  # In nodes. A smaller part is cheaper to repeat than to name, unless it loops.

_NO_LIMIT = f"\nLIMIT {2**63 - 1}"
"""Before 26.12, only a step such as this hides a filter from the index analysis. See `_barrier`."""

_OPERATORS = {
    "plus": "+",
    "minus": "-",
    "multiply": "*",
    "equals": "=",
    "notEquals": "!=",
    "less": "<",
    "lessOrEquals": "<=",
    "greater": ">",
    "greaterOrEquals": ">=",
    "and": "AND",
    "or": "OR",
    "in": "IN",
}


def expression(root: Expr) -> str:
    """One self-contained expression."""
    return _Renderer([root]).scoped(root, lambda_parameters=None)


def select(outputs: Mapping[str, Expr], source: str, where: Expr = TRUE, is_small: bool = False) -> str:
    """A query over the subquery `source`. An output may not take the name of a source column that another reads."""
    if is_small:
        where, *values = for_small_inputs(where, *outputs.values())
        outputs = dict(zip(outputs, values, strict=True))
    return _joining(outputs, source, where) if _joins(outputs.values()) else _layered(outputs, source, where)


def _joins(roots: Iterable[Expr]) -> set[Expr]:
    return {node for node in parts_of(*roots) if isinstance(node, Call) and node.function == "arrayJoin"}


def _joining(outputs: Mapping[str, Expr], source: str, where: Expr) -> str:
    """Filters, and computes all that it can, before a join: that copies what is still needed for each of its rows."""
    joins = _joins(outputs.values())
    earlier: dict[Expr, str] = {}

    @cache
    def follows(node: Expr) -> bool:
        return node in joins or any(map(follows, node.children))

    def carried(node: Expr) -> Expr | None:
        if follows(node) or node.is_constant or node.parameters or isinstance(node, Lambda):
            return None
        return name(earlier.setdefault(node, f"__kept_{len(earlier)}"))

    later = dict(zip(outputs, replaced(carried, *outputs.values()), strict=True))
    rows = _layered({alias: node for node, alias in earlier.items()}, source, where)
    return _layered(later, rows, TRUE)


def _layered(outputs: Mapping[str, Expr], source: str, where: Expr) -> str:
    roots = [*outputs.values(), where]
    renderer = _Renderer(roots)
    layers = renderer.layers(roots, lambda_parameters=None)
    checked = [node for layer in renderer.layers([where], lambda_parameters=None) for node in layer]
    wanted = renderer.columns_read([*roots, *checked])
    selections = [[_aliased(renderer.text(value), alias) for alias, value in outputs.items()]]
    for layer in reversed(layers):
        carried = wanted - {renderer.names[node] for node in layer}
        selections.append([*sorted(carried), *(f"{renderer.spell(node)} AS {renderer.names[node]}" for node in layer)])
        wanted = carried | renderer.columns_read(child for node in layer for child in node.children)
    query = source
    for number, selection in enumerate(reversed(selections)):
        query = f"SELECT {', '.join(selection)}\nFROM (\n{indent(query, ' ')}\n)"
        if checked and not number:
            query += _NO_LIMIT
    if where is TRUE:
        return query
    return f"{query}\nWHERE {_barrier(map(renderer.text, checked))} OR {renderer.text(where)}"


def _barrier(shared_parts: Iterable[str]) -> str:
    """Always false. Without it, ClickHouse would expand a filter's shared parts exponentially, in two places.

    The row number keeps the filter out of the index analysis. Reading the parts keeps them from being evaluated lazily,
    and so anew for each use.
    """
    return f"ignore({', '.join(['rowNumberInBlock()', *shared_parts])})"


def _aliased(text: str, alias: str) -> str:
    return text if text == _column(alias) else f"{text} AS {_column(alias)}"


def _column(text: str) -> str:
    """No SQL keyword holds an underscore, so such names read better bare."""
    return text if re.fullmatch(r"[a-z0-9]*_[a-z0-9_]+", text) and not text[0].isdigit() else identifier(text)


class _Renderer:
    def __init__(self, roots: list[Expr]) -> None:
        self.names: dict[Expr, str] = {}
        self._uses: Counter[Expr] = Counter()
        self._order: list[Expr] = []
        self._in_lambda: set[Expr] = set()
        for root in roots:
            self._visit(root)
        self._name_shared_parts()

    def _visit(self, node: Expr) -> None:
        self._uses[node] += 1
        if self._uses[node] == 1:
            for child in node.children:
                self._visit(child)
                if node.parameters and not child.parameters:
                    self._in_lambda.add(child)
            self._order.append(node)

    def _name_shared_parts(self) -> None:
        sizes: dict[Expr, int] = {}
        for node in self._order:
            size = 1 + sum(1 if child in self.names else sizes[child] for child in node.children)
            sizes[node] = size
            if isinstance(node, Parameter) or self._deserves_name(node, size):
                self.names[node] = f"_{len(self.names) + 1}"

    def _deserves_name(self, node: Expr, size: int) -> bool:
        if not isinstance(node, Call) or node.is_constant:
            return False
        # A lambda would compute its outer parts for each element, and copy the whole buffers that they read.
        runs_once = node.function == "arrayJoin" or node in self._in_lambda
        loops = node.function == "splitByString" or any(isinstance(child, Lambda) for child in node.children)
        return runs_once or (self._uses[node] > 1 and (loops or size > _LARGEST_REPEATED))

    def layers(self, roots: Iterable[Expr], lambda_parameters: frozenset[Expr] | None) -> list[list[Expr]]:
        """The named parts that belong to one scope, each in the layer after the last one that it reads."""
        depths: dict[Expr, int] = {}
        layers: list[list[Expr]] = []

        def depth(node: Expr) -> int:
            if node not in depths:
                depths[node] = below = max(map(depth, node.children), default=0)
                if isinstance(node, Call) and node in self.names and belongs(node):
                    depths[node] += 1
                    layers.extend([] for _ in range(below + 1 - len(layers)))
                    layers[below].append(node)
            return depths[node]

        def belongs(node: Expr) -> bool:
            if lambda_parameters is None:
                return not node.parameters
            return bool(node.parameters & lambda_parameters) and node.parameters <= visible

        roots = list(roots)
        visible = frozenset().union(*(root.parameters for root in roots))
        for root in roots:
            depth(root)
        return layers

    def columns_read(self, roots: Iterable[Expr]) -> set[str]:
        columns: set[str] = set()
        seen: set[Expr] = set()
        pending = list(roots)
        while pending:
            node = pending.pop()
            if isinstance(node, Name) or (node in self.names and not node.parameters):
                columns.add(self.text(node))
            elif node not in seen:
                seen.add(node)
                pending.extend(node.children)
        return columns

    def scoped(self, body: Expr, lambda_parameters: frozenset[Expr] | None) -> str:
        text = self.text(body)
        for layer in reversed(self.layers([body], lambda_parameters)):
            names = ", ".join(self.names[node] for node in layer)
            values = ", ".join(f"array({self.spell(node)})" for node in layer)
            text = f"arrayMap(({names}) -> {text}, {values})[1]"
        return text

    def text(self, node: Expr) -> str:
        return self.names.get(node) or self.spell(node)

    def spell(self, node: Expr) -> str:
        if isinstance(node, Literal):
            return node.text
        if isinstance(node, Name):
            return _column(node.name)
        if isinstance(node, Lambda):
            names = ", ".join(
                self.names.setdefault(parameter, f"_{len(self.names) + 1}") for parameter in node.declared
            )
            return f"({names}) -> {self.scoped(node.body, frozenset(node.declared))}"
        assert isinstance(node, Call)
        arguments = [self.text(argument) for argument in node.children]
        if operator := _OPERATORS.get(node.function):
            return "(" + f" {operator} ".join(arguments) + ")"
        return f"{node.function}({', '.join(arguments)})"
