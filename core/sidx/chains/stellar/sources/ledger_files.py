"""Ledger files on disk, in each of the forms in which tools save them."""

import binascii
import io
import os
import re
import tempfile
import threading
import time
import weakref
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, TextIO

import zstandard

from sidx.chains.stellar.sources import batches
from sidx.chains.stellar.sources.saved_files import (
    START_BYTES,
    BadLineError,
    JsonText,
    as_text,
    decompressed,
    named_failures,
    open_saved,
    parsed,
    plain_key,
    refuse_known_form,
    start_of,
)
from sidx.errors import SourceError, SourceUnavailableError
from sidx.ranges.spans import Span, Spans
from sidx.sources.base import ALL_LEDGERS, LedgerObject, LedgerSource

_SECONDS_TO_WRITE_A_FILE = 5
_COMPRESSED_SUFFIXES = (".zst", ".zstd", ".gz", ".bz2")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
LAST_FRAGMENT = 1 << 31
"""Set in the length that precedes each record of a framed stream (RFC 5531)."""

_TEXT_LIMIT = 512 * batches.MIB
_BASE64_START = re.compile(rb'[\s\["]*([A-Za-z0-9+/][A-Za-z0-9+/\r\n]{63,})')
_LEDGER_KEY = re.compile(rb'"((header|metadata)_?(xdr|json)|ledger_close_metas)"\s*:|"ledger_header"\s*:\s*{', re.I)
_WRAPPED_WIDTHS = (64, 76)
_WRAPPERS = ("result", "ledgers", "ledgerclosemetas")
_VERSION_KEY = re.compile(r"v\d")


class Form(Enum):
    BATCH = "a LedgerCloseMetaBatch, as in a SEP-54 lake"
    BARE = "one LedgerCloseMeta"
    FRAMED = "a stream of LedgerCloseMeta, as stellar-core writes it"
    BASE64 = "any of those in base64, one a line"
    JSON = "RPC replies, or the output of `stellar xdr decode`"


class LedgerFile(LedgerSource):
    """A file of any name and form. Its content says which ledgers it holds, and it may grow."""

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        self._version: tuple[int, int] | None = None
        self._objects: list[LedgerObject] = []
        self._lock = threading.Lock()
        self._current_objects()

    def available(self, within: Span = ALL_LEDGERS) -> Spans:
        return Spans(each.span for each in self._current_objects()) & Spans([within])

    def objects(self, span: Span) -> Iterator[LedgerObject]:
        held = self._current_objects()
        first = bisect_left(held, span.first, key=lambda each: each.span.last)
        return takewhile(lambda each: each.span.first <= span.last, held[first:])

    def _current_objects(self) -> list[LedgerObject]:
        """What the file holds now, in order, and without objects that only repeat others."""
        with self._lock, named_failures(self._path), _maybe_unfinished(self._path):
            if (version := file_version(self._path)) != self._version:
                objects: list[LedgerObject] = []
                for each in sorted(_objects_in(self._path), key=lambda each: each.span.first):
                    if not objects or each.span.last > objects[-1].span.last:
                        objects.append(each)
                self._objects, self._version = objects, version
            return self._objects


def file_version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


def has_json_name(path: Path) -> bool:
    return _content_suffix(path) in _JSON_SUFFIXES


def _content_suffix(path: Path) -> str:
    return Path(path.stem if path.suffix.lower() in _COMPRESSED_SUFFIXES else path.name).suffix.lower()


def is_ledger_file(path: Path) -> bool:
    """Whether it holds ledgers, or is named so. A damaged one then counts, and the damage is reported."""
    if _content_suffix(path) == ".xdr":
        return True
    is_named_so = path.suffix in (".zst", ".zstd") and not has_json_name(path)
    try:
        with open_saved(path) as stream:
            start = start_of(stream)
    except SourceError:
        return is_named_so
    return _form_of(start) is not None or (is_named_so and not start.lstrip().startswith((b"{", b"[")))


def file_object(path: Path, span: Span) -> LedgerObject:
    """A batch as a SEP-54 lake stores it."""
    return LedgerObject(str(path), span, partial(_read_batch, path, span))


def _objects_in(path: Path) -> Iterator[LedgerObject]:
    with open_saved(path) as stream:
        form = _form_of(start := start_of(stream))
        if form is Form.FRAMED:
            yield from _in_frames(str(path), stream, path, is_plain=stream.seekable())
        elif form in (Form.BASE64, Form.JSON):
            with as_text(stream) as file:
                yield from _in_text(path, file, form)
        elif span := batches.header_span(start) or _bare_span(start):
            yield LedgerObject(str(path), span, partial(_read_whole, path, span), is_batch=form is Form.BATCH)
        else:
            refuse_known_form(str(path), start)
            raise _no_ledger(str(path), start)


def _no_ledger(name: str, start: bytes) -> SourceError:
    if _is_framed(start) and len(start) >= 4 + min(int.from_bytes(start[:4]) - LAST_FRAGMENT, START_BYTES - 8):
        return SourceError(
            f"{name}: a framed stream, but not of LedgerCloseMeta. The files of a history archive hold no events. "
            "Use a SEP-54 lake, or what stellar-core writes to its METADATA_OUTPUT_STREAM"
        )
    return SourceError(f"{name}: truncated, or not a ledger file: no LedgerCloseMeta or batch of them starts it")


def _in_text(path: Path, file: TextIO, form: Form) -> Iterator[LedgerObject]:
    try:
        for line, content in _xdr_in_text(file, form):
            name, inner = f"{path}, line {line}", decompressed(io.BufferedReader(io.BytesIO(content), START_BYTES))
            if _is_framed(start := start_of(inner)):
                yield from _in_frames(name, inner, path, is_plain=False)
            elif span := batches.header_span(start) or _bare_span(start):
                is_batch = batches.header_span(start) is not None
                yield LedgerObject(name, span, _Spool.keep(_within_limit(name, inner, span)), is_batch)
            else:
                raise _no_ledger(name, start)
    except UnicodeDecodeError:
        raise SourceError(f"{path}: damaged: not all of it is text in UTF-8") from None


def _in_frames(name: str, stream: io.BufferedReader, path: Path, is_plain: bool) -> Iterator[LedgerObject]:
    """The ledgers of a framed stream. If it breaks off, one more follows, which fails with the cause."""
    span = None
    try:
        with named_failures(path):
            while mark := stream.read(4):
                each = _frame(name, int.from_bytes(mark) - LAST_FRAGMENT, stream, path if is_plain else None)
                span = each.span
                yield each
    except SourceError as error:
        if span is None:
            raise
        cause = f"{error}, after ledger {span}"
        yield LedgerObject(name, Span(span.last + 1, span.last + 1), partial(_fail, path, cause))


def _frame(name: str, size: int, stream: io.BufferedReader, plain_file: Path | None) -> LedgerObject:
    if not 0 < size <= batches.LEDGER_LIMIT:
        raise SourceError(f"{name}: truncated or damaged: a frame has no valid length")
    if plain_file:
        offset, content = stream.tell(), stream.read(min(size, START_BYTES))
        is_whole = stream.seek(offset + size) <= os.fstat(stream.fileno()).st_size
    else:
        is_whole = len(content := stream.read(size)) == size
    if not is_whole:
        raise SourceError(f"{name}: truncated: it ends inside a frame")
    if (span := _bare_span(content[:START_BYTES])) is None:
        raise SourceError(f"{name}: damaged: a frame holds no LedgerCloseMeta")
    read = partial(_read_part, plain_file, offset, size) if plain_file else _Spool.keep(content)
    return LedgerObject(f"{name}, ledger {span}", span, read, is_batch=False)


class _Spool:
    """A nameless temporary file for the ledgers of texts and compressed streams, which cannot be read out of order."""

    _in_use: Callable[[], "_Spool | None"] = staticmethod(lambda: None)
    _lock = threading.Lock()

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the last object that reads from it)
        weakref.finalize(self, self._file.close)

    @classmethod
    def keep(cls, content: bytes) -> Callable[[], bytes]:
        packed = zstandard.compress(content, 1)
        with cls._lock, named_failures(Path(tempfile.gettempdir())):
            spool = cls._in_use() or cls()
            cls._in_use = weakref.ref(spool)
            offset = spool._file.seek(0, os.SEEK_END)
            spool._file.write(packed)
            spool._file.flush()
        return partial(spool._read, offset, len(packed))

    def _read(self, offset: int, size: int) -> bytes:
        return zstandard.decompress(os.pread(self._file.fileno(), size, offset))


def _read_batch(path: Path, span: Span) -> bytes:
    with named_failures(path), _maybe_unfinished(path), path.open("rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size > batches.size_limit(span):
            raise batches.too_large(str(path), span)
        return batches.unpack(str(path), file.readall(), span)


def _read_whole(path: Path, span: Span) -> bytes:
    with named_failures(path), _maybe_unfinished(path), open_saved(path) as stream:
        return _within_limit(str(path), stream, span)


def _within_limit(name: str, stream: io.BufferedReader, span: Span) -> bytes:
    pieces, room = [], batches.size_limit(span)
    while piece := stream.read(4 * batches.MIB):
        pieces.append(piece)
        if (room := room - len(piece)) < 0:
            raise batches.too_large(name, span)
    return b"".join(pieces)


def _read_part(path: Path, offset: int, size: int) -> bytes:
    with named_failures(path), path.open("rb") as file:
        file.seek(offset)
        return file.read(size)


def _fail(path: Path, cause: str) -> bytes:
    with named_failures(path), _maybe_unfinished(path):
        raise SourceError(cause)


@contextmanager
def _maybe_unfinished(path: Path) -> Iterator[None]:
    """Makes damage to a brand new file an outage: it may still be being written, so it is worth another try."""
    try:
        yield
    except SourceError as error:
        if abs(time.time() - path.stat().st_mtime) < _SECONDS_TO_WRITE_A_FILE:
            raise SourceUnavailableError(str(error)) from None
        raise


def _form_of(start: bytes) -> Form | None:
    if batches.header_span(start):
        return Form.BATCH
    if _bare_span(start):
        return Form.BARE
    if _is_framed(start) and _bare_span(start[4:]):
        return Form.FRAMED
    if (match := _BASE64_START.match(start)) and _encodes_ledgers(b"".join(match[1].split())):
        return Form.JSON if start.lstrip()[:1] in b'["' else Form.BASE64
    return Form.JSON if start.lstrip()[:1] in b"[{" and _LEDGER_KEY.search(start) else None


def _is_framed(start: bytes) -> bool:
    return start[:1] == b"\x80"


def _bare_span(start: bytes) -> Span | None:
    """The ledger whose LedgerCloseMeta starts so, if one does."""
    if start[:3] != bytes(3):
        return None
    from stellar_sdk import xdr
    from xdrlib3 import Error, Unpacker

    with suppress(ValueError, EOFError, Error):
        unpacker = Unpacker(start)
        if unpacker.unpack_uint():
            xdr.LedgerCloseMetaExt.unpack(unpacker)
        sequence = xdr.LedgerHeaderHistoryEntry.unpack(unpacker).header.ledger_seq.uint32
        return Span(sequence, sequence) if sequence in ALL_LEDGERS else None
    return None


def _encodes_ledgers(characters: bytes) -> bool:
    start = binascii.a2b_base64(characters[: len(characters) // 4 * 4])
    return batches.is_zstd(start) or _form_of(start) in (Form.BATCH, Form.BARE, Form.FRAMED)


def _xdr_in_text(file: TextIO, form: Form) -> Iterator[tuple[int, bytes]]:
    """Each piece of XDR, with the line on which it starts."""
    if form is Form.BASE64:
        return ((line, _xdr(line, "the line", text)) for line, text in _unwrapped_lines(file))
    text = JsonText(file, _TEXT_LIMIT)
    return text.walk(partial(_in_value, text))


def _unwrapped_lines(file: TextIO) -> Iterator[tuple[int, str]]:
    """Each base64 text and its first line. `base64` and `openssl` wrap theirs in lines shorter than any ledger."""
    held, first = io.StringIO(), 1
    for number, line in enumerate(iter(lambda: file.readline(_TEXT_LIMIT), ""), 1):
        held.write(part := line.strip().removeprefix("\ufeff"))
        if held.tell() >= _TEXT_LIMIT:
            raise BadLineError(first, f"the line is longer than the limit of {_TEXT_LIMIT // batches.MIB} MiB")
        if len(part) not in _WRAPPED_WIDTHS or part.endswith("="):
            yield from [(first, held.getvalue())] if held.tell() else []
            held, first = io.StringIO(), number + 1
    yield from [(first, held.getvalue())] if held.tell() else []


def _in_value(text: JsonText) -> Iterator[tuple[int, bytes]]:
    for _ in text.values():
        line = text.line
        if text.skip_space() == "{":
            yield from _in_members(text, line)
        elif (value := text.take_value()) is not None:
            yield line, _xdr(line, "the value", value)


def _in_members(text: JsonText, line: int) -> Iterator[tuple[int, bytes]]:
    fields, is_wrapper = {}, False
    for key in map(plain_key, text.members()):
        if key in _WRAPPERS:
            is_wrapper = True
            yield from _in_value(text)
        else:
            fields[key] = text.take_value()
    if error := fields.get("error"):
        raise BadLineError.of_rpc_error(line, error)
    if meta := fields.get("metadataxdr") or fields.get("metadatajson"):
        yield line, _xdr(line, "`metadataXdr`", meta)
    elif len(fields) == 1 and _VERSION_KEY.fullmatch(min(fields)):
        yield line, _xdr(line, "the value", fields)
    elif not is_wrapper:
        raise BadLineError(line, "expected a ledger with its `metadataXdr`. Save events in a file of their own")


def _xdr(line: int, what: str, saved: Any) -> bytes:
    try:
        if isinstance(saved, str):
            return binascii.a2b_base64(saved, strict_mode=True)
        return bytes(parsed("LedgerCloseMeta", saved).to_xdr_bytes())
    except ValueError as error:
        cause = "is cut short, or is not base64" if isinstance(saved, str) else error
        raise BadLineError(line, f"{what} {cause}") from None
