"""Turns expression trees into text, naming each shared part once.

ClickHouse expands aliases while it plans, which is exponential in a chain of offsets. So a shared part becomes a
column of a nested subquery instead, and inside a lambda the parameter of a one-element `arrayMap`.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from sidx_decoders.sql.expr import NULL, TRUE, Call, Expr, Lambda, Literal, Name, Parameter, identifier
from sidx_decoders.sql.query import Query, Raw

_LARGEST_REPEATED = 16  # In nodes. A smaller part is cheaper to repeat than to name, unless it loops.

_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _ATOM = range(7)
_OPERATORS = {
    "or": ("OR", _OR),
    "and": ("AND", _AND),
    "equals": ("=", _COMPARISON),
    "notEquals": ("!=", _COMPARISON),
    "less": ("<", _COMPARISON),
    "lessOrEquals": ("<=", _COMPARISON),
    "greater": (">", _COMPARISON),
    "greaterOrEquals": (">=", _COMPARISON),
    "in": ("IN", _COMPARISON),
    "plus": ("+", _SUM),
    "minus": ("-", _SUM),
    "multiply": ("*", _PRODUCT),
}
_BARE_NAME = re.compile(r"(?![0-9])[a-z0-9]*_[a-z0-9_]+|ledger|version")


def column_name(text: str) -> str:
    """No SQL keyword holds an underscore, so such names read better bare."""
    return text if _BARE_NAME.fullmatch(text) else identifier(text)


class Speller:
    """Spells expressions that stand in one scope."""

    def __init__(
        self, roots: list[Expr], subquery: Callable[[Query], str], fresh_names: Iterator[str], is_terse: bool
    ) -> None:
        """`is_terse` also names the small parts that are used often, which is less to read but more to plan."""
        self._roots, self._subquery, self._fresh_names, self._is_terse = roots, subquery, fresh_names, is_terse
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
                self.names[node] = next(self._fresh_names)

    def _deserves_name(self, node: Expr, size: int) -> bool:
        if not isinstance(node, Call) or node.is_constant:
            return False
        if self._uses[node] == 1 and node in self._roots:
            return False
        if self._is_terse:
            size *= self._uses[node] - 1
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

    def scoped(self, body: Expr, lambda_parameters: frozenset[Expr] | None = None) -> str:
        """The expression, with the named parts of its scope bound around it."""
        text = self.text(body)
        for layer in reversed(self.layers([body], lambda_parameters)):
            values = ", ".join(f"[{self.spell(node)}]" for node in layer)
            text = f"arrayMap({arrow([self.names[node] for node in layer], text)}, {values})[1]"
        return text

    def text(self, node: Expr) -> str:
        return self.names.get(node) or self.spell(node)

    def conjuncts(self, node: Expr) -> list[str]:
        """The conditions that, joined by AND, are this one."""
        if isinstance(node, Call) and node.function == "and" and node not in self.names:
            return [text for child in node.children for text in self.conjuncts(child)]
        return [] if node is TRUE else [self._operand(node, _AND)]

    def spell(self, node: Expr) -> str:
        match node:
            case Call():
                return self._call(node)
            case Literal() | Raw():
                return node.text
            case Name():
                return column_name(node.name)
            case Lambda():
                names = [self.names.get(each) or next(self._fresh_names) for each in node.declared]
                return arrow(names, self.scoped(node.body, frozenset(node.declared)))
        assert isinstance(node, Query)
        return self._subquery(node)

    def _call(self, node: Call) -> str:
        function, arguments = node.function, node.children
        if function in _OPERATORS:
            operator, level = _OPERATORS[function]
            first = self._operand(arguments[0], level + (level == _COMPARISON))
            others = [self._operand(each, level + (level > _AND)) for each in arguments[1:]]
            return f" {operator} ".join([first, *others])
        if function == "not":
            return f"NOT {self._operand(arguments[0], _ATOM)}"
        if function == "arrayElement":
            return f"{self._operand(arguments[0], _ATOM)}[{self.text(arguments[1])}]"
        if function == "tupleElement":
            return f"{self._operand(arguments[0], _ATOM)}.{self.text(arguments[1])}"
        if function == "CAST" and arguments[0] is NULL and isinstance(arguments[1], Literal):
            return f"NULL::{arguments[1].value!s}"
        listed = ", ".join(map(self.text, arguments))
        if function == "tuple" and len(arguments) > 1:
            return f"({listed})"
        return f"[{listed}]" if function == "array" else f"{function}({listed})"

    def _operand(self, node: Expr, lowest: int) -> str:
        """In brackets, if it binds less tightly than that."""
        level = _ATOM
        if isinstance(node, Call) and node not in self.names:
            level = _NOT if node.function == "not" else _OPERATORS.get(node.function, ("", _ATOM))[1]
        return self.text(node) if level >= lowest else f"({self.text(node)})"


def arrow(names: list[str], body: str) -> str:
    return f"{names[0]} -> {body}" if len(names) == 1 else f"({', '.join(names)}) -> {body}"
