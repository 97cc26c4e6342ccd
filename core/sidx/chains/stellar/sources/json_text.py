"""Walks JSON text of any length through a window of whole lines, and knows the line that it is on."""

import json
import re
from collections.abc import Iterator
from typing import Any, Self, TextIO

from sidx.errors import SourceError

LINE_LIMIT = 16 << 20
DECODER = json.JSONDecoder()
_WINDOW = 2 << 20
_SPACE = re.compile(r"[ \t\n\ufeff]*")


class BadLineError(Exception):
    """Its arguments are the line's number and the cause."""

    @classmethod
    def of_rpc_error(cls, line: int, error: Any) -> Self:
        return cls(line, f"the saved reply is an RPC error: {json.dumps(error):.200}")

    def in_file(self, name: str) -> SourceError:
        return SourceError("{}, line {}: {}".format(name, *self.args))


class JsonText:
    def __init__(self, file: TextIO, limit: int = LINE_LIMIT) -> None:
        self._file, self._limit = file, limit
        self.window, self.position = "", 0
        self._line, self._counted_to = 1, 0

    @property
    def line(self) -> int:
        self._line += self.window.count("\n", self._counted_to, self.position)
        self._counted_to = self.position
        return self._line

    def skip_space(self) -> str:
        """Moves to the next character that matters and returns it, or '' at the end of the file."""
        while True:
            self.position = _SPACE.match(self.window, self.position).end()  # type: ignore[union-attr]
            if self.position < len(self.window) or not self._read_more():
                return self.window[self.position : self.position + 1]

    def take(self, *choices: str) -> str:
        if (found := self.skip_space()) not in choices:
            cause = f"expected {' or '.join(map(repr, choices))}" if found else "the file ends early"
            raise BadLineError(self.line, f"not valid JSON: {cause}")
        self.position += 1
        return found

    def items(self, opening: str, closing: str) -> Iterator[None]:
        """Stops at each item of an array or an object, for the caller to take it."""
        self.take(opening)
        separator = self.take(closing) if self.skip_space() == closing else ","
        while separator == ",":
            yield
            separator = self.take(",", closing)

    def take_value(self) -> Any:
        self.skip_space()
        while True:
            try:
                value, self.position = DECODER.raw_decode(self.window, self.position)
            except json.JSONDecodeError as error:
                self._read_on_or_refuse(error)
            except ValueError:
                raise BadLineError(self.line, "a number is too long") from None
            else:
                return value

    def _read_on_or_refuse(self, error: json.JSONDecodeError) -> None:
        """No JSON token spans lines, so only a fault at the window's end can be mended by more text."""
        if error.pos < len(self.window):
            self.position = error.pos
            raise BadLineError(self.line, f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}")
        if len(self.window) - self.position > self._limit:
            raise BadLineError(self.line, f"one JSON value is longer than the limit of {self._limit >> 20} MiB")
        if not self._read_more():
            raise BadLineError(self.line, "not valid JSON: the file ends early")

    def _read_more(self) -> bool:
        more = self._file.read(_WINDOW) + self._file.readline(self._limit + 1)
        end = len(more) - more.endswith("\n")
        if end - more.rfind("\n", 0, end) - 1 > self._limit:
            line = self.line + self.window.count("\n", self.position) + more.count("\n", 0, end)
            raise BadLineError(line, f"the line is longer than the limit of {self._limit >> 20} MiB. Indent the JSON")
        self._line = self.line
        self.window, self.position, self._counted_to = self.window[self.position :] + more, 0, 0
        return bool(more)
