"""Reads what tools save: opens a file, compressed or not, walks its JSON, and parses the XDR values in that.

Such a value is in base64, in the JSON form of SEP-51, or an object of the JavaScript SDK.
"""

import binascii
import io
import json
import re
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, TextIO, TypeVar

import pyarrow as pa

from sidx.chains.stellar.sources.batches import is_zstd
from sidx.errors import SourceError

Found = TypeVar("Found")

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

_VARIABLE_ARMS = ("bytes", "str", "sym")
_WORD = struct.Struct(">I")
# stellar-sdk checks little by itself, so a wrong value fails in whatever way its code happens to.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, AssertionError, OverflowError, EOFError, struct.error)


@contextmanager
def named_failures(path: Path) -> Iterator[None]:
    """Turns the faults of reading a file into a SourceError that names it."""
    try:
        yield
    except BadLineError as error:
        raise SourceError("{}, line {}: {}".format(path, *error.args)) from None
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


class JsonText:
    """A cursor in JSON of any length, of which it holds a window of whole lines."""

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

    def _take(self, *choices: str) -> str:
        if (found := self.skip_space()) not in choices:
            cause = f"expected {' or '.join(map(repr, choices))}" if found else "the file ends early"
            raise BadLineError(self.line, f"not valid JSON: {cause}")
        self.position += 1
        return found

    def walk(self, take: Callable[[], Iterable[Found]]) -> Iterator[Found]:
        """Calls `take` until it has taken all of the file."""
        try:
            while self.skip_space():
                yield from take()
        except RecursionError:
            raise BadLineError(self.line, "the JSON is nested too deeply") from None

    def values(self, is_item: bool = False) -> Iterator[bool]:
        """Stops at the next value, or at each within an array, for the caller to take it. Tells which it is."""
        if self.skip_space() == "[":
            for _ in self._items("[", "]"):
                yield from self.values(is_item=True)
        else:
            yield is_item

    def members(self) -> Iterator[str]:
        """Stops after each key of an object, for the caller to take its value."""
        for _ in self._items("{", "}"):
            key = str(self.take_value())
            self._take(":")
            yield key

    def _items(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        separator = self._take(closing) if self.skip_space() == closing else ","
        while separator == ",":
            yield
            separator = self._take(",", closing)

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
        """Reads on if the fault is at the window's end. No token spans lines, so more text mends no other."""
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


@lru_cache(1024)
def plain_key(key: str) -> str:
    """One spelling for the RPC's `txHash` and an SDK's `tx_hash`."""
    return key.replace("_", "").lower()


def parsed(type_name: str, saved: Any) -> Any:
    """The stellar-sdk object of a saved value. Raises ValueError if it is not of that XDR type."""
    from stellar_sdk import xdr
    from xdrlib3 import Error

    kind = getattr(xdr, type_name)
    try:
        if isinstance(saved, dict) and "_switch" in saved and type_name == "SCVal":
            return kind.from_xdr_bytes(_packed_js(saved))
        if isinstance(saved, dict) or is_bare_case(saved):
            value = kind.from_json_dict(saved)
            value.to_xdr_bytes()
            return value
        return kind.from_xdr_bytes(binascii.a2b_base64(saved, strict_mode=True))
    except (*_MALFORMED, Error):
        if isinstance(saved, dict) and "_switch" in saved:
            raise ValueError(
                "holds the inner objects of the JavaScript SDK. Save the reply of its method with a leading `_`, "
                "such as `_getLedgers`, which keeps the base64"
            ) from None
        raise ValueError(f"must be a {type_name} in base64 or XDR's JSON form, found {json.dumps(saved):.80}") from None


def is_bare_case(saved: Any) -> bool:
    """Whether it is an SCVal without a payload, which in JSON is its name. `void` could pass for base64."""
    return saved in ("void", "ledger_key_contract_instance")


def js_bytes(saved: dict[str, Any]) -> bytes:
    """What `JSON.stringify` makes of a Buffer or a Uint8Array."""
    return bytes(list(saved["data"]) if "data" in saved else [saved[str(index)] for index in range(len(saved))])


def _packed_js(node: Any, arm: str = "") -> bytes:
    """An SCVal of the js-xdr library, whose objects list their members in wire order. Every list in one is optional."""
    match node:
        case None:
            return _WORD.pack(0)
        case int():
            return node.to_bytes(4, "big", signed=node < 0)
        case list():
            return b"".join([_WORD.pack(1), _WORD.pack(len(node)), *map(_packed_js, node)])
        case {"_switch": case}:
            has_payload = isinstance(node.get("_arm"), str)
            return _packed_js(case) + (_packed_js(node.get("_value"), node["_arm"]) if has_payload else b"")
        case {"_attributes": members}:
            return b"".join(map(_packed_js, members.values()))
        case {"_value": str(digits)}:
            return int(digits).to_bytes(8, "big", signed=digits.startswith("-"))
        case {"name": _, "value": number}:
            return _packed_js(number)
    content = js_bytes(node)
    return _WORD.pack(len(content)) + content + bytes(-len(content) % 4) if arm in _VARIABLE_ARMS else content
