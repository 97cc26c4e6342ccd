"""Recognises the forms in which tools save ledgers, and takes the XDR out of those that are text."""

import binascii
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from typing import Any, TextIO

from sidx.chains.stellar.sources import batches, saved_xdr
from sidx.chains.stellar.sources.json_text import BadLineError, JsonText
from sidx.ranges.spans import Span
from sidx.sources.base import ALL_LEDGERS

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


def form_of(start: bytes) -> Form | None:
    if batches.header_span(start):
        return Form.BATCH
    if bare_span(start):
        return Form.BARE
    if is_framed(start) and bare_span(start[4:]):
        return Form.FRAMED
    if (match := _BASE64_START.match(start)) and _encodes_ledgers(b"".join(match[1].split())):
        return Form.JSON if start.lstrip()[:1] in b'["' else Form.BASE64
    return Form.JSON if start.lstrip()[:1] in b"[{" and _LEDGER_KEY.search(start) else None


def is_framed(start: bytes) -> bool:
    return start[:1] == b"\x80"


def bare_span(start: bytes) -> Span | None:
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
    return batches.is_zstd(start) or form_of(start) in (Form.BATCH, Form.BARE, Form.FRAMED)


def xdr_in_text(file: TextIO, form: Form) -> Iterator[tuple[int, bytes]]:
    """Each piece of XDR, with the line on which it starts."""
    if form is Form.BASE64:
        yield from ((line, _xdr(line, "the line", text)) for line, text in _unwrapped_lines(file))
        return
    text = JsonText(file, _TEXT_LIMIT)
    try:
        while text.skip_space():
            yield from _in_value(text)
    except RecursionError:
        raise BadLineError(text.line, "the JSON is nested too deeply") from None


def _unwrapped_lines(file: TextIO) -> Iterator[tuple[int, str]]:
    """`base64` and `openssl` break their output into lines that are shorter than any ledger."""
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
    character, line = text.skip_space(), text.line
    if character == "[":
        for _ in text.items("[", "]"):
            yield from _in_value(text)
    elif character == "{":
        yield from _in_members(text, line)
    elif (value := text.take_value()) is not None:
        yield line, _xdr(line, "the value", value)


def _in_members(text: JsonText, line: int) -> Iterator[tuple[int, bytes]]:
    fields, is_wrapper = {}, False
    for _ in text.items("{", "}"):
        key = saved_xdr.plain_key(str(text.take_value()))
        text.take(":")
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
        return bytes(saved_xdr.parsed("LedgerCloseMeta", saved).to_xdr_bytes())
    except ValueError as error:
        cause = "is cut short, or is not base64" if isinstance(saved, str) else error
        raise BadLineError(line, f"{what} {cause}") from None
