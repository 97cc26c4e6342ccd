"""Rewrites an author's SQL so that its integer arithmetic is exact. ClickHouse's own wraps around in silence.

Integers of 64 bits and more are widened to Int256. A result too large even for that becomes the type's bound, which
stands for infinity: it stays through later arithmetic, and unlike NULL it compares rightly and no aggregate skips it.
All that is no arithmetic stays as it is written. The lambdas that the result names are in `exact.sql.j2`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sidx.language.rows import Table
from sidx.naming import CORE_COLUMNS
from sidx_decoders.patterns import Integer
from sidx_decoders.sql.expr import quote
from sidx_decoders.sql.layout import Token, nested_tokens

_KEYWORDS = re.compile(
    "SELECT|DISTINCT|ALL|FROM|JOIN|ON|USING|(PRE)?WHERE|HAVING|QUALIFY|BY|WITH|AS|AND|OR|NOT|IN|BETWEEN|WHEN|THEN|ELSE"
)
_UNITS = re.compile("((NANO|MICRO|MILLI)?SECOND|MINUTE|HOUR|DAY|WEEK|MONTH|QUARTER|YEAR)S?")
_CONVERSION = re.compile(r"to(U?Int\d+)(OrNull|OrZero)?")
_CAST = re.compile(r"(?is)(.*)(?:\bAS\s|,)\s*'?(?:Nullable\()?(U?Int\d+)\)?'?\s*")
_LEVELS = [
    {"+": "plus", "-": "minus"},
    {"*": "multiply", "/": "divide", "%": "modulo", "DIV": "intDiv", "MOD": "modulo"},
]
_GROWING = ["plus", "minus", "multiply", "bitShiftLeft"]
_SHRINKING = ["divide", "intDiv", "intDivOrZero", "intDivOrNull", "modulo", "moduloOrZero", "moduloOrNull"]
_SUMS = ["arraySum", "arrayCumSum", "arrayDifference"]
ARITHMETIC = re.compile(
    f"_wide|_wide_or_null|_widest|_unwrapped|_finite|_exact_(total|{'|'.join(_GROWING + _SHRINKING + _SUMS)})"
)
"""The names of those lambdas."""
_COUNTS = {"length", "count", "countEqual", "indexOf", "arrayCount"}
# The arguments that are places and sizes, which may not be wide.
_PLACES = {
    **dict.fromkeys(["range", "numbers", "char"], range(3)),
    **dict.fromkeys(["arraySlice", "substring", "substr"], range(1, 3)),
    **dict.fromkeys(["arrayElement", "arrayElementOrNull", "arrayResize", "left", "right", "repeat"], range(1, 2)),
    **dict.fromkeys(["leftPad", "rightPad", "bitShiftLeft", "bitShiftRight", "bitTest", "round"], range(1, 2)),
    **dict.fromkeys(["arrayWithConstant", "intExp2", "intExp10"], range(1)),
}
_TAKES_NARROW = re.compile(r"(add|subtract)[A-Z]\w+s|toInterval\w+|fromUnixTimestamp64\w+")
_TAKES_FLOATS = ("pow", "power", "hypot", "atan2")


class Term(NamedTuple):
    text: str
    bits: int | None = None
    """Where it is known to be an integer, its magnitude is at most 2^bits."""


def exact(sql: str, table: Table | None = None) -> str:
    """An expression over the columns of `table`, or a query. Arithmetic that cannot wrap is left alone."""
    integers = {name: 32 for name, (kind, _) in CORE_COLUMNS.items() if kind == "UInt32" and table}
    integers |= {each.name: 8 * each.size for each in (table.columns if table else ()) if isinstance(each, Integer)}
    parameters = re.findall(r"\w+", " ".join(re.findall(r"(\w+|\([^()]*\))\s*->", sql)))
    known = {name: bits for name, bits in integers.items() if name not in parameters}
    tokens = nested_tokens(sql)
    rewritten = _Rewriter(known, divides=False).all(tokens).text
    # Only where an infinity can arise must a division keep it.
    return _Rewriter(known, divides=True).all(tokens).text if may_be_infinite(rewritten) else rewritten


def may_be_infinite(rewritten: str) -> bool:
    return "_exact_" in rewritten


@dataclass
class _Rewriter:
    """Reads operands and operators by precedence. Its methods take tokens off the end of a reversed list."""

    known: Mapping[str, int]
    divides: bool

    def all(self, tokens: list[Token]) -> Term:
        rest, terms = tokens[::-1], []
        while rest:
            space = rest[-1].space
            term = self._chain(rest) if _starts_operand(rest) else Term(rest.pop().text)
            terms.append(Term(space + term.text, term.bits))
        spoken = [term for term in terms if term.text.strip()]
        return Term("".join(term.text for term in terms), spoken[0].bits if len(spoken) == 1 else None)

    def _chain(self, rest: list[Token], level: int = 0) -> Term:
        if level == len(_LEVELS):
            return self._operand(rest)
        left = self._chain(rest, level + 1)
        while rest and rest[-1].word in _LEVELS[level] and _starts_operand(rest[:-1]):
            operator, space = rest.pop(), rest[-1].space
            right = self._chain(rest, level + 1)
            written = f"{left.text}{operator}{space}{right.text}"
            left = self._applied(_LEVELS[level][operator.word], left, right, written)
        return left

    def _applied(self, function: str, left: Term, right: Term, written: str) -> Term:
        if function in _SHRINKING:
            if self.divides and (left.bits is None or right.bits is None):
                return Term(f"_exact_{function}({left.text}, {right.text})")
            return Term(written, None if function == "divide" or right.bits is None else left.bits)
        if left.bits is None or right.bits is None or function == "bitShiftLeft":
            return Term(f"_exact_{function}({left.text}, {right.text})")
        bits = left.bits + right.bits if function == "multiply" else max(left.bits, right.bits) + 1
        if bits < 63:
            return Term(written, bits)
        if bits < 255:
            return Term(f"{function}(toInt256({left.text}), toInt256({right.text}))", bits)
        return Term(f"_exact_{function}({left.text}, {right.text})")

    def _operand(self, rest: list[Token]) -> Term:
        token = rest.pop()
        if token.text in "+-":
            space, is_number = rest[-1].space, rest[-1].text[0] in "0123456789."
            term = self._operand(rest)
            if is_number or token.text == "+":
                return Term(token.text + space + term.text, term.bits)
            return self._applied("minus", Term("0", 0), term, f"(0 - {term.text})")
        term = self._primary(token, rest)
        while rest and rest[-1].text in (".", "[", "(", "::"):
            suffix = rest.pop()
            text = str(suffix) if suffix.inside or not rest else f"{suffix}{rest.pop()}"
            if suffix.text == "::" and rest and rest[-1].text == "(":
                text += str(rest.pop())
            kind = re.search(r"^\s*::\s*(?:Nullable\()?(U?Int\d+)", text)
            term = _converted(term, kind[1], term.text + text) if kind else Term(term.text + text)
        return term

    def _primary(self, token: Token, rest: list[Token]) -> Term:
        if token.inside:
            inner = self.all(token.inside[:-1])
            return Term(f"{token.text}{inner.text}{token.inside[-1]}", inner.bits if token.text == "(" else None)
        if token.word in ("INTERVAL", "DATE", "TIMESTAMP") and rest and re.match(r"[\d']", rest[-1].text):
            value = rest.pop()
            return Term(f"{token.text}{value}{rest.pop() if rest and _UNITS.fullmatch(rest[-1].word) else ''}")
        if rest and rest[-1].text == "(":
            return self._call(token.text, rest)
        if token.text.isdecimal() and int(token.text) < 2**64:
            return Term(token.text, int(token.text).bit_length())
        return Term(token.text, self.known.get(token.text.strip('`"')))

    def _call(self, function: str, rest: list[Token]) -> Term:
        bracket, groups = rest.pop(), [list[Token]()]
        for token in bracket.inside[:-1]:
            if token.text == ",":
                groups[-1].append(Token(token.space, ""))
                groups.append([])
            else:
                groups[-1].append(token)
        places = _PLACES.get(function, ())
        arguments = [
            Term("".join(map(str, group))) if number in places else self.all(group)
            for number, group in enumerate(groups)
        ]
        texts, window = [argument.text for argument in arguments], ""
        while len(rest) > 1 and rest[-1].word in ("FILTER", "OVER"):
            window += f"{rest.pop()}{rest.pop()}"
        if texts != ["".join(map(str, group)) for group in groups]:  # These functions refuse an Int256.
            if function.lower() in _TAKES_FLOATS:
                texts = [f"toFloat64({text})" for text in texts]
            elif _TAKES_NARROW.fullmatch(function):
                place = int(function.startswith(("add", "subtract")))
                texts[place : place + 1] = [f"accurateCastOrNull({text}, 'Int64')" for text in texts[place : place + 1]]
        listed = ",".join(texts)
        written = f"{function}{bracket.space}({listed}{bracket.inside[-1]}{window}"
        if function in (*_GROWING, *_SHRINKING) and len(arguments) == 2:
            return self._applied(function, arguments[0], arguments[1], written)
        if function == "negate":
            return self._applied("minus", Term("0", 0), arguments[0], f"(0 - {listed})")
        if conversion := _CONVERSION.fullmatch(function):
            if conversion[2]:
                failed = "NULL" if conversion[2] == "OrNull" else "0"
                return Term(f"_unwrapped({written}, toFloat64OrNull({listed}), {failed})")
            return _converted(arguments[0], conversion[1], written)
        if function.upper() == "CAST" and (cast := _CAST.fullmatch(listed)):
            return _converted(Term(cast[1]), cast[2], written)
        return Term(_summed(function, texts, window) or written, 32 if function in _COUNTS else None)


def _starts_operand(rest: list[Token]) -> bool:
    if not rest or not rest[-1].text:
        return False
    token, following = rest[-1], rest[-2].text if len(rest) > 1 else ""
    if token.text in "+-":
        return _starts_operand(rest[:-1])
    if _KEYWORDS.fullmatch(token.word):  # It may also be the name of a column.
        return following in ("/", "%", "*") and token.word not in ("SELECT", "DISTINCT", "ALL")
    return bool(re.match(r"""[\w'"`(\[]|\.\d|\$.""", token.text))


def _converted(value: Term, kind: str, written: str) -> Term:
    is_signed, width = kind.startswith("Int"), int(kind.rpartition("t")[2])
    if value.bits is not None and value.bits < width - 1 and (is_signed or value.text.strip().isdecimal()):
        return Term(written, value.bits)
    return Term(f"_unwrapped({written}, toFloat64({value.text}), NULL)", width if width < 256 else None)


def _summed(function: str, arguments: list[str], window: str) -> str | None:
    """The exact form of a function that adds up its values, if it is one."""
    first, *others = arguments
    if function.lower() in ("sum", "sumif", "avg", "avgif"):
        distinct, value = re.fullmatch(r"(?is)(\s*DISTINCT\b)?(.*)", first).groups("")  # type: ignore[union-attr]
        total = f"{function}({distinct} {','.join([f'_wide({value})', *others])}){window}"
        size = f"sum{'If' * bool(others)}({','.join([f'abs(toFloat64({value}))', *others])}){window}"
        return f"_exact_total({total}, {size})"
    if function == "arrayReduce" and first.strip() == quote("sum"):
        return f"_exact_arraySum({','.join(others)})"
    if function in _SUMS:
        values = f"arrayMap({','.join(arguments)})" if others else first
        return f"_exact_{function}({values})"
    if function == "arrayFold" and others and re.search(r"_exact_|toInt256\(", first):
        # Each step must give the type that it was given.
        parameters, _, step = first.partition("->")
        return f"arrayFold({parameters} -> _widest({step}),{','.join(others[:-1])}, _widest({others[-1]}))"
    return None
