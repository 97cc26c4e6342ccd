"""Expression nodes and their constructors. Equal calls are one node, so work that is shared stands once."""

import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import cache
from typing import TypeAlias
from weakref import WeakValueDictionary

Constant: TypeAlias = "bool | int | str | bytes | Sequence[Constant] | None"
Operand: TypeAlias = "Expr | Constant"


class Expr:
    """A node. `==` is identity; `eq` builds the SQL comparison."""

    children: tuple["Expr", ...] = ()
    parameters: frozenset["Expr"] = frozenset()  # Those of enclosing lambdas that it reads.
    is_constant = False
    if_small: "Expr | None" = None  # Gives the same for small inputs, and is less to plan.

    def __add__(self, other: Operand) -> "Expr":
        return self if other == 0 else call("plus", self, other)

    def __sub__(self, other: Operand) -> "Expr":
        return self if other == 0 else call("minus", self, other)

    def __mul__(self, other: Operand) -> "Expr":
        return call("multiply", self, other)

    def __lt__(self, other: Operand) -> "Expr":
        return call("less", self, other)

    def __le__(self, other: Operand) -> "Expr":
        return call("lessOrEquals", self, other)

    def __gt__(self, other: Operand) -> "Expr":
        return call("greater", self, other)

    def __ge__(self, other: Operand) -> "Expr":
        return call("greaterOrEquals", self, other)

    def __invert__(self) -> "Expr":
        return {TRUE: FALSE, FALSE: TRUE}.get(self) or call("not", self)

    def eq(self, other: Operand) -> "Expr":
        return call("equals", self, other)

    def ne(self, other: Operand) -> "Expr":
        return call("notEquals", self, other)

    def is_in(self, options: Iterable[Constant]) -> "Expr":
        listed = list(options)
        if len(listed) < 2:
            return self.eq(listed[0]) if listed else FALSE
        return call("in", self, _literal(f"({', '.join(map(quote, listed))})", listed))

    def shares_bits(self, mask: Operand) -> "Expr":
        return call("bitAnd", self, mask).ne(0)

    def at(self, index: Operand) -> "Expr":
        """An array's element, counted from 1. Index 0 and those past the end give the type's default."""
        return call("arrayElement", self, index)

    def field(self, number: int) -> "Expr":
        """A tuple's element, counted from 1; of an array of tuples, the array of that element."""
        return call("tupleElement", self, number)


class Literal(Expr):
    is_constant = True

    def __init__(self, text: str, value: Constant = None) -> None:
        self.text, self.value = text, value


class Name(Expr):
    """A column of the source."""

    def __init__(self, name: str) -> None:
        self.name = name


class Call(Expr):
    def __init__(self, function: str, arguments: tuple[Expr, ...]) -> None:
        self.function = function
        self.children = arguments
        self.parameters = frozenset().union(*(argument.parameters for argument in arguments))
        self.is_constant = all(argument.is_constant for argument in arguments)


class Parameter(Expr):
    def __init__(self) -> None:
        self.parameters = frozenset([self])


class Lambda(Expr):
    """An SQL lambda, from a Python function over expressions."""

    def __init__(self, function: Callable[..., Expr], arity: int | None = None) -> None:
        self.declared = tuple(Parameter() for _ in range(arity or len(inspect.signature(function).parameters)))
        self.body = function(*self.declared)
        self.children = (self.body,)
        self.parameters = self.body.parameters.difference(self.declared)


class Function(Expr):
    """A lambda for a WITH clause. Its body reads the arguments as columns of these names."""

    def __init__(self, names: Sequence[str], body: Expr) -> None:
        self.names, self.body = names, body

    @classmethod
    def of(cls, function: Callable[..., Expr]) -> "Function":
        """From a Python function over expressions. The underscores keep its arguments apart from columns."""
        names = [f"_{parameter}" for parameter in inspect.signature(function).parameters]
        return cls(names, function(*map(name, names)))


_nodes: WeakValueDictionary[object, Expr] = WeakValueDictionary()
_UNPRINTABLE = re.compile(rb"[^A-Za-z0-9 _.,:()\[\]/@+=-]")


def quote(value: Constant) -> str:
    """A value as an SQL literal. Every byte that could mean something to a parser or a driver is escaped."""
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        if -(2**63) <= value < 2**64:
            return str(value)
        # Wider literals are parsed as floats.
        return f"toUInt256('{value}')" if value > 0 else f"toInt256('{value}')"
    if isinstance(value, str | bytes):
        data = value.encode() if isinstance(value, str) else value
        return "'" + _UNPRINTABLE.sub(_escaped, data).decode() + "'"
    return quote_all(value)


def _escaped(found: re.Match[bytes]) -> bytes:
    return b"\\x%02x" % found[0][0] if found[0][0] else b"\\0"


def quote_prose(text: str) -> str:
    """A comment as an SQL literal that people can read: its punctuation stays as it is."""
    kept = (each if each.isprintable() and each not in "\\{}%" else quote(each)[1:-1] for each in text)
    return "'" + "".join(kept).replace("'", "''") + "'"


def quote_all(values: Iterable[Constant]) -> str:
    """An array literal, as `IN` takes it."""
    return f"[{', '.join(map(quote, values))}]"


def identifier(text: str) -> str:
    return "`" + text.replace("\\", "\\\\").replace("`", "\\`") + "`"


def _literal(text: str, value: Constant) -> Expr:
    return _nodes.setdefault(text, Literal(text, value))


def lift(value: Operand) -> Expr:
    return value if isinstance(value, Expr) else _literal(quote(value), value)


def name(column: str) -> Expr:
    return _nodes.setdefault((column,), Name(column))


def call(function: str, *operands: Operand) -> Expr:
    arguments = tuple(map(lift, operands))
    return _nodes.get((function, arguments)) or _nodes.setdefault((function, arguments), Call(function, arguments))


TRUE, FALSE, NULL, EMPTY = lift(True), lift(False), lift(None), lift([])


def all_of(*conditions: Expr) -> Expr:
    return _connect("and", conditions, neutral=TRUE, decisive=FALSE)


def any_of(*conditions: Expr) -> Expr:
    return _connect("or", conditions, neutral=FALSE, decisive=TRUE)


def _connect(function: str, conditions: Sequence[Expr], neutral: Expr, decisive: Expr) -> Expr:
    kept = [condition for condition in dict.fromkeys(conditions) if condition is not neutral]
    if decisive in kept:
        return decisive
    if len(kept) > 1:
        return call(function, *kept)
    return kept[0] if kept else neutral


def choose(cases: Iterable[tuple[Expr, Operand]], otherwise: Operand) -> Expr:
    """The value of the first case that holds."""
    result = lift(otherwise)
    kept: list[Expr] = []
    for condition, value in reversed(list(cases)):
        if condition is TRUE:
            result, kept = lift(value), []
        elif condition is not FALSE and (kept or lift(value) is not result):
            kept[:0] = [condition, lift(value)]
    return call("if" if len(kept) == 2 else "multiIf", *kept, result) if kept else result


def when(condition: Expr, value: Operand, otherwise: Operand) -> Expr:
    return choose([(condition, value)], otherwise)


def cast(value: Operand, sql_type: str) -> Expr:
    return call("CAST", value, sql_type)


def length(value: Expr) -> Expr:
    return call("length", value)


def over(function: str, body: Callable[..., Expr], *arrays: Expr) -> Expr:
    """A higher-order function, such as arrayMap, whose lambda takes an element of each array."""
    return call(function, Lambda(body, len(arrays)), *arrays)


def array_map(body: Callable[..., Expr], *arrays: Expr) -> Expr:
    return over("arrayMap", body, *arrays)


def array_fold(step: Callable[[Expr, Expr], Expr], array: Expr, initial: Expr) -> Expr:
    return call("arrayFold", Lambda(step, 2), array, initial)


def array_filter(condition: Callable[..., Expr], *arrays: Expr) -> Expr:
    """The elements of the first array for which the condition holds."""
    return over("arrayFilter", condition, *arrays)


def once_if(is_wanted: Expr, body: Callable[[Expr], Expr], value: Expr) -> Expr:
    """`body(value)`, or its type's default. In an `if`, the named parts would be computed for every row."""
    return array_map(body, call("arrayResize", call("array", value), is_wanted)).at(1)


def shifted(array: Expr, ahead: int, *filler: Operand) -> Expr:
    """For each element, the one that stands so many places ahead of it, or behind it."""
    return call("arrayShiftLeft", array, ahead, *filler) if ahead else array


def gather(array: Expr, places: Expr) -> Expr:
    """The elements at these places, from 1, and the type's default for a place outside the array.

    A lambda that indexed the array would copy all of it for each place.
    """
    ranges = call("arrayZip", places, call("arrayWithConstant", length(places), 1))
    return call("arrayReduceInRanges", "any", ranges, array)


def with_array_indexes(*roots: Expr) -> list[Expr]:
    """The expressions, with each `gather` as `array[places]`. That is six times as fast, and needs ClickHouse 26.12."""

    def indexed(node: Expr) -> Expr | None:
        if not (isinstance(node, Call) and node.function == "arrayReduceInRanges"):
            return None
        _, ranges, array = node.children
        places = ranges.children[0] if ranges.children else ranges
        return rewritten(array).at(rewritten(places)) if node is gather(array, places) else None

    rewritten = rewriter(indexed)
    return list(map(rewritten, roots))


def parts_of(*roots: Expr) -> set[Expr]:
    """The nodes, and all those under them."""
    seen, pending = set[Expr](), list(roots)
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            pending.extend(node.children)
    return seen


def with_shortcut(general: Expr, if_small: Expr) -> Expr:
    [general.if_small] = for_small_inputs(if_small)
    return general


def for_small_inputs(*roots: Expr) -> list[Expr]:
    """The expressions, with every shortcut taken."""
    return replaced(lambda node: node.if_small, *roots)


def replaced(replacement: Callable[[Expr], Expr | None], *roots: Expr) -> list[Expr]:
    """The expressions, with the outermost nodes replaced for which `replacement` gives another."""
    return list(map(rewriter(replacement), roots))


def rewriter(replacement: Callable[[Expr], Expr | None]) -> Callable[[Expr], Expr]:
    """A function that does so for one expression after another. What they shared, its results share."""

    @cache
    def rebuilt(node: Expr) -> Expr:
        if other := replacement(node):
            return other
        children = tuple(map(rebuilt, node.children))
        if children == node.children:
            return node
        if isinstance(node, Call):
            return call(node.function, *children)
        assert isinstance(node, Lambda)
        changed = copy(node)
        changed.children, changed.body = children, children[0]
        return changed

    return rebuilt
