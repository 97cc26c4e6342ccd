"""A declaration as data: its canonical form, which names storage, and its source, which people read.

The data is None, booleans, integers, text, bytes, `...`, types, lists, tuples, dicts, `Call`s and other declarations.
"""

import json
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

from rich.cells import cell_len

INDENT = "    "


class Call:
    """`function(*arguments, **options)`, as a method of `subject` if there is one. None leaves an option out."""

    def __init__(self, function: str, /, *arguments: object, subject: object = None, **options: object) -> None:
        self.function, self.arguments, self.subject = function, arguments, subject
        self.options = {key: value for key, value in options.items() if value is not None}


class Reference(NamedTuple):
    """Source that is printed as it is, such as a variable's name. It must hold no text from a contract."""

    source: str


class Declared(ABC):
    """A part of a declaration."""

    @abstractmethod
    def form(self) -> object:
        """All that decides the rows, as data. To change it is to rebuild every stored table that uses the part."""

    def spelling(self) -> object:
        """The part as its author writes it, as data. It may change freely."""
        return self.form()

    def to_source(self, width: int | None = None) -> str:
        return to_source(self, width)

    def __repr__(self) -> str:
        return to_source(self)


def canonical(value: object) -> str:
    """The canonical form, as JSON. It holds no name of a `Row` class, no comment, and no order of a dict's keys."""
    return json.dumps(_as_json(value), sort_keys=True, separators=(",", ":"))


def _as_json(value: object) -> object:
    match value:
        case Declared():
            return _as_json(value.form())
        case Reference():
            return {"name": value.source}
        case Call():
            options = {key: _as_json(option) for key, option in value.options.items()}
            return {value.function: _as_json(value.arguments), **options}
        case list() | tuple():
            return list(map(_as_json, value))
        case Mapping():
            return {"dict": sorted(map(_as_json, value.items()), key=json.dumps)}
        case bytes():
            return {"bytes": value.hex()}
        case type():
            return {"name": value.__name__}
    return {"name": "..."} if value is ... else value


def to_source(value: object, width: int | None = None, *, before: str = "", after: str = "", quote: str = "'") -> str:
    """Python source, between `before` and `after`. What is wider than `width` gets a line for each of its items."""
    while isinstance(value, Declared):
        value = value.spelling()
    brackets = _brackets(value, quote)
    line = before + (brackets.on_one_line(quote) if brackets else _atom(value, quote)) + after
    if width is None or cell_len(line) <= width:
        return line
    indent = before[: len(before) - len(before.lstrip())]
    if brackets and brackets.items:
        items = (
            to_source(item, width, before=indent + INDENT + label, after=",", quote=quote)
            for label, item in brackets.items
        )
        return "\n".join([before + brackets.opening, *items, indent + brackets.closing + after])
    if isinstance(value, str) and before == indent:
        pieces = textwrap.wrap(
            value, width - len(indent) - 12, expand_tabs=False, replace_whitespace=False, drop_whitespace=False
        )
        return "\n".join(indent + _atom(piece, quote) for piece in pieces) + after
    return line


class _Brackets(NamedTuple):
    opening: str
    items: list[tuple[str, object]]
    """Each with what stands before it: nothing, `option=` or a dict's key."""
    closing: str

    def on_one_line(self, quote: str) -> str:
        items = ", ".join(to_source(item, before=label, quote=quote) for label, item in self.items)
        is_lone_tuple = self.opening == "(" and len(self.items) == 1
        return self.opening + items + "," * is_lone_tuple + self.closing


def _brackets(value: object, quote: str) -> _Brackets | None:
    match value:
        case Reference():
            return None
        case Call():
            subject = to_source(value.subject, after=".", quote=quote) if value.subject else ""
            options = [(f"{key}=", option) for key, option in value.options.items()]
            return _Brackets(f"{subject}{value.function}(", [("", each) for each in value.arguments] + options, ")")
        case list():
            return _Brackets("[", [("", each) for each in value], "]")
        case tuple():
            return _Brackets("(", [("", each) for each in value], ")")
        case Mapping():
            return _Brackets("{", [(to_source(key, after=": ", quote=quote), each) for key, each in value.items()], "}")
    return None


def _atom(value: object, quote: str) -> str:
    match value:
        case Reference():
            return value.source
        case type():
            return value.__name__
        case str():
            other = "'" if quote == '"' else '"'
            quote = other if value.count(quote) > value.count(other) else quote
            return quote + "".join("\\" + each if each == quote else repr(each)[1:-1] for each in value) + quote
    return "..." if value is ... else repr(value)
