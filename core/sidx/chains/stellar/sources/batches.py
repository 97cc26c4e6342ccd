"""Decompresses a stored LedgerCloseMetaBatch, within the limit on its size."""

import struct
import threading
from contextlib import suppress
from functools import cache

import zstandard

from sidx.errors import SourceError
from sidx.ranges.spans import Span

MIB = 1 << 20
LEDGER_LIMIT = 256 * MIB
HEADER = struct.Struct(">3I")
_ROOM_PER_BATCHED_LEDGER = 4 * MIB
_BATCH_LIMIT = 1024 * MIB
_ONE_SHOT_LIMIT = 16 * MIB
# zstd expands at most 32,768 times, so a slice gives no more than 16 MiB.
_SLICE = 512
_SKIPPABLE_MAGIC_END = b"\x2a\x4d\x18"


class _Decompressors(threading.local):
    def __init__(self) -> None:
        self.mine = zstandard.ZstdDecompressor()


_decompressors = _Decompressors()


def is_zstd(start: bytes) -> bool:
    return start[:4] == zstandard.FRAME_HEADER or start[1:4] == _SKIPPABLE_MAGIC_END


def size_limit(span: Span) -> int:
    """One ledger's limit, raised for batches so long that ordinary ledgers would pass it."""
    return min(max(LEDGER_LIMIT, span.count * _ROOM_PER_BATCHED_LEDGER), _BATCH_LIMIT)


def too_large(name: str, span: Span) -> SourceError:
    return SourceError(f"{name}: holds more than the limit of {size_limit(span) // MIB} MiB, once decompressed")


def header_span(start: bytes) -> Span | None:
    """The ledgers that a batch's first bytes announce, if they are a batch's."""
    if len(start) < HEADER.size:
        return None
    first, last, count = HEADER.unpack_from(start)
    return Span(first, last) if count and last - first + 1 == count else None


def unpack(name: str, stored: bytes, span: Span) -> bytes:
    """The batch, which must hold exactly `span`: a misnamed object would otherwise leave a hole unnoticed."""
    batch = _decompress(name, stored, span) if is_zstd(stored) else stored
    found = header_span(batch)
    if found is None:
        raise SourceError(f"{name}: damaged, or not a ledger file: it does not start like a LedgerCloseMetaBatch")
    if found != span:
        raise SourceError(f"{name}: holds ledgers {found}, not {span} as named")
    return batch


def _decompress(name: str, stored: bytes, span: Span) -> bytes:
    _have_room_reused()
    with suppress(zstandard.ZstdError):
        declared = zstandard.frame_content_size(stored)
        if declared > size_limit(span):
            raise too_large(name, span)
        # Of frames that omit their size, this call would read the first and ignore the rest.
        if declared > 0 or stored.count(zstandard.FRAME_HEADER) == 1:
            return _decompressors.mine.decompress(stored, _ONE_SHOT_LIMIT, allow_extra_data=False)
    try:
        return _decompress_in_slices(name, stored, span)
    except zstandard.ZstdError as error:
        raise SourceError(f"{name}: damaged zstd data ({error})") from None


@cache
def _have_room_reused() -> None:
    """glibc maps fresh pages for each large block, which is slow, until it has freed a larger one of up to 32 MiB.

    An insert's columns are such blocks. So is the room for a frame that omits its size, as some in the archive do.
    """
    bytes(31 * MIB)


def _decompress_in_slices(name: str, stored: bytes, span: Span) -> bytes:
    """Slower, but takes any number of frames of any size, and tells a bomb from a cut."""
    pieces, room, offset = [], size_limit(span), 0
    frame = _decompressors.mine.decompressobj()
    while offset < len(stored):
        if frame.eof:
            frame = _decompressors.mine.decompressobj()
        pieces.append(frame.decompress(part := stored[offset : offset + _SLICE]))
        offset += len(part) - len(frame.unused_data)
        if (room := room - len(pieces[-1])) < 0:
            raise too_large(name, span)
    if not frame.eof:
        raise SourceError(f"{name}: truncated: its zstd data ends early")
    return b"".join(pieces)
