"""Walks JSON text of any length through a window of whole lines, and knows the line that it is on."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

LINE_LIMIT = 16 << 20
DECODER = json.JSONDecoder()
_WINDOW = 2 << 20
_SPACE = re.compile(r"[ \t\n\ufeff]*")


class BadLineError(Exception):
    """Its arguments are the line's number and the cause."""


class JsonText:
    def __init__(self, file: TextIO) -> None:
        self._file = file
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
        if len(self.window) - self.position > LINE_LIMIT:
            raise BadLineError(self.line, "one JSON value is longer than the limit of 16 MiB")
        if not self._read_more():
            raise BadLineError(self.line, "not valid JSON: the file ends early")

    def _read_more(self) -> bool:
        more = self._file.read(_WINDOW) + self._file.readline(LINE_LIMIT + 1)
        end = len(more) - more.endswith("\n")
        if end - more.rfind("\n", 0, end) - 1 > LINE_LIMIT:
            line = self.line + self.window.count("\n", self.position) + more.count("\n", 0, end)
            raise BadLineError(line, "the line is longer than the limit of 16 MiB. Save one event a line")
        self._line = self.line
        self.window, self.position, self._counted_to = self.window[self.position :] + more, 0, 0
        return bool(more)
