"""Ledger files on disk, one at a time."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import zstandard

from sidx.errors import SourceError, SourceUnavailableError
from sidx.ranges.spans import Span, Spans
from sidx.sources import batches
from sidx.sources.base import ALL_LEDGERS, LedgerObject, LedgerSource

LEDGER_SUFFIXES = (".zst", ".zstd", ".xdr")
_SECONDS_TO_WRITE_A_FILE = 5


class LedgerFile(LedgerSource):
    """A file of any name. Its content says which ledgers it holds."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._object = file_object(path, stored_span(path))

    def available(self, within: Span = ALL_LEDGERS) -> Spans:
        return Spans([self._object.span]) & Spans([within])

    def objects(self, span: Span) -> Iterator[LedgerObject]:
        if self.available(span):
            yield self._object


def file_object(path: Path, span: Span) -> LedgerObject:
    return LedgerObject(str(path), span, partial(_read, path, span))


def is_ledger_file(path: Path) -> bool:
    if path.suffix in LEDGER_SUFFIXES:
        return True
    with named_failures(path), path.open("rb") as file:
        start = file.read(batches.HEADER.size)
    return batches.is_zstd(start) or batches.header_span(start) is not None


def stored_span(path: Path) -> Span:
    with named_failures(path), _maybe_unfinished(path), path.open("rb") as file:
        stream = zstandard.ZstdDecompressor().stream_reader(file) if batches.is_zstd(file.peek(4)) else file
        try:
            span = batches.header_span(stream.read(batches.HEADER.size))
        except zstandard.ZstdError as error:
            raise SourceError(f"{path}: damaged zstd data ({error})") from None
        if span is None:
            raise SourceError(f"{path}: truncated, or not a ledger file: no LedgerCloseMetaBatch starts it")
    return span


def _read(path: Path, span: Span) -> bytes:
    with named_failures(path), _maybe_unfinished(path), path.open("rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size > batches.size_limit(span):
            raise batches.too_large(str(path), span)
        return batches.unpack(str(path), file.readall(), span)


@contextmanager
def named_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}") from None


@contextmanager
def _maybe_unfinished(path: Path) -> Iterator[None]:
    """A file that looks damaged and is brand new may still be being written, so it is worth another try."""
    try:
        yield
    except SourceError as error:
        if abs(time.time() - path.stat().st_mtime) < _SECONDS_TO_WRITE_A_FILE:
            raise SourceUnavailableError(str(error)) from None
        raise
