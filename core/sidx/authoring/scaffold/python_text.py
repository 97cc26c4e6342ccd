"""Python source, laid out as `ruff format` leaves it. Foreign text enters it only through `Text` and `docstring`."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from rich.cells import cell_len

from sidx.text.terminal import printable

WIDTH = 120
INDENT = "    "


@dataclass(frozen=True)
class Text:
    """A string literal."""

    value: str


@dataclass(frozen=True)
class Brackets:
    opening: str
    items: tuple["Code", ...]
    closing: str
    is_exploded: bool = False
    """An item to a line, even where all would fit on one."""


Code: TypeAlias = str | Text | Brackets


def call(function: str, *arguments: Code) -> Brackets:
    return Brackets(f"{function}(", arguments, ")")


def listing(items: Iterable[Code]) -> Brackets:
    return Brackets("[", tuple(items), "]")


def labelled(label: str, code: Code) -> Code:
    """The code after `name=`, `name = ` or a dict's key."""
    return replace(code, opening=label + code.opening) if isinstance(code, Brackets) else label + flat(code)


def flat(code: Code) -> str:
    if isinstance(code, Brackets):
        return code.opening + ", ".join(map(flat, code.items)) + code.closing
    return code if isinstance(code, str) else _literal(code.value)


def laid_out(code: Code, indent: str = "", ending: str = "") -> str:
    """On one line if it fits, and else an item to a line."""
    line = indent + flat(code) + ending
    if isinstance(code, str) or (cell_len(line) <= WIDTH and not _is_exploded(code)):
        return line
    if isinstance(code, Text):
        pieces = _wrapped(code.value, lambda piece: indent + _literal(piece) + ending)
        return "\n".join(indent + _literal(piece) for piece in pieces) + ending
    items = (laid_out(item, indent + INDENT, ",") for item in code.items)
    return "\n".join([indent + code.opening, *items, indent + code.closing + ending])


def _is_exploded(code: Code) -> bool:
    return isinstance(code, Brackets) and (code.is_exploded or any(map(_is_exploded, code.items)))


def prose(text: str) -> str:
    return printable(" ".join(text.split()))


def docstring(text: str, indent: str = INDENT) -> str:
    def escaped(piece: str) -> str:
        return re.sub(r'^"|"(?="|$)', r'\\"', piece.replace("\\", "\\\\").strip())

    lines = [escaped(piece) for piece in _wrapped(prose(text), lambda piece: f'{indent}"""{escaped(piece)}"""')]
    if len(lines) > 1:
        lines.append("")
    return indent + '"""' + f"\n{indent}".join(lines) + '"""'


def import_line(module: str, names: Iterable[str]) -> str:
    ordered = sorted(set(names), key=_import_order)
    line = f"from {module} import {', '.join(ordered)}"
    exploded = "".join(f"{INDENT}{name},\n" for name in ordered)
    return line if len(line) <= WIDTH else f"from {module} import (\n{exploded})"


def _import_order(name: str) -> tuple[bool, bool, str]:
    """Constants, classes, functions, with numbers by their value."""
    is_constant = name.isupper() and len(name) > 1
    return not is_constant, name[0].islower(), re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower())


def _literal(text: str) -> str:
    quote = "'" if text.count('"') > text.count("'") else '"'
    return quote + "".join("\\" + letter if letter == quote else repr(letter)[1:-1] for letter in text) + quote


def _wrapped(text: str, as_line: Callable[[str], str]) -> Iterator[str]:
    line = ""
    for word in re.findall(r"[^ ]{1,40} ?| ", text):
        if line and cell_len(as_line(line + word)) > WIDTH:
            yield line
            line = ""
        line += word
    yield line
