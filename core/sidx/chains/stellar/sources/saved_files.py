"""Opens a saved file, compressed or not, walks its JSON, and names the forms that cannot be loaded."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TextIO

import pyarrow as pa

from sidx.chains.stellar.sources.batches import is_zstd
from sidx.errors import SourceError

START_BYTES = 8192
"""Enough to tell a file's form, and for any ledger's header."""
WHAT_TO_SAVE = "Save the RPC's own reply to getEvents or getLedgers, or give sidx the RPC's URL"

_CODECS = {b"\x1f\x8b\x08": "gzip", b"BZh": "bz2"}
_UNLOADABLE = {
    rb"(\x1b\[[\d;]*m)*Event\S* \S*\d{19}-\d{10}": f"the text that `stellar events` prints. {WHAT_TO_SAVE}",
    rb"Latest Ledger \d+": "the text that `stellar ledger fetch` prints. Add `--output json --xdr-format xdr`",
    rb"\[?(events=\[|ledgers=\[|event_type=|EventInfo\(|\{'\w+':)": (
        "a Python printout, not JSON. Save the Python SDK's reply with `model_dump_json()`"
    ),
    rb"[\[\s]*\{\s+\w+: ": "a JavaScript printout, not JSON. Save the SDK's reply with `JSON.stringify`",
    rb"AAAA[\w+/]+=*\s*(\n|$)": f"XDR in base64, but not of a whole ledger. {WHAT_TO_SAVE}",
    rb"PAR1": f"Parquet, such as stellar-etl or `sidx query` writes, which is not a source. {WHAT_TO_SAVE}",
    rb"[\w\",;\t]*contract_event_xdr": f"CSV from stellar-etl or Hubble, which lacks the events' order. {WHAT_TO_SAVE}",
    rb"(?s)PK\x03\x04|\xfd7zXZ|.{257}ustar": "a zip, xz or tar archive. Unpack it, and give the files or their folder",
    rb"\x00asm": "a contract's WASM, which holds no events. `sidx plugin new --wasm` reads it",
}
LINE_LIMIT = 16 << 20
DECODER = json.JSONDecoder()
_WINDOW = 2 << 20
_SPACE = re.compile(r"[ \t\n\ufeff]*")


@contextmanager
def named_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # Only the decompressor's errors have no number.
        cause = error.strerror or f"truncated or damaged compressed data ({error})"
        raise SourceError(f"{path}: {cause}") from None


@contextmanager
def open_saved(path: Path) -> Iterator[io.BufferedReader]:
    """The decompressed bytes. Only those of a plain file on disk can be sought."""
    with named_failures(path), io.BufferedReader(io.FileIO(path), START_BYTES) as file, decompressed(file) as stream:
        yield stream


def decompressed(file: "io.BufferedReader[Any]") -> io.BufferedReader:
    start = file.peek(4)
    codec = "zstd" if is_zstd(start) else _CODECS.get(start[:3])
    return io.BufferedReader(pa.CompressedInputStream(file, codec), START_BYTES) if codec else file


def as_text(stream: io.BufferedReader) -> io.TextIOWrapper:
    return io.TextIOWrapper(stream, "utf-8-sig")


def start_of(stream: io.BufferedReader) -> bytes:
    """The first bytes, without a byte order mark. They stay in the stream."""
    return stream.peek(START_BYTES)[:START_BYTES].removeprefix(b"\xef\xbb\xbf")


def refuse_known_form(name: str, start: bytes) -> None:
    for pattern, form in _UNLOADABLE.items():
        if re.match(pattern, start):
            raise SourceError(f"{name}: this is {form}")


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
