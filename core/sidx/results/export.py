"""Writes a result to a stream or a file."""

import codecs
import logging
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from sidx.errors import QueryError
from sidx.results.formats import Format
from sidx.results.statement import Statement
from sidx.results.text import csv_lines, json_lines
from sidx.text.terminal import printable_lines

if TYPE_CHECKING:
    import pyarrow

ROW_GROUP_ROWS = 250_000

log = logging.getLogger(__name__)


def write_file(statement: Statement, path: Path, output_format: Format) -> None:
    try:
        if path.exists() and not path.is_file():  # A device or a pipe cannot be replaced.
            with path.open("wb") as stream:
                write_stream(statement, stream, output_format)
        else:
            with _replacing(path.resolve()) as file:
                if output_format is Format.PARQUET:
                    _write_parquet(statement, file)
                else:
                    _write_text(statement, file, output_format)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise QueryError(f"cannot write {path}: {error.strerror or error}") from None


def write_stream(statement: Statement, stream: BinaryIO, output_format: Format) -> None:
    if output_format is not Format.PARQUET:
        _write_text(statement, stream, output_format)
        return
    if stream.isatty():
        raise QueryError("Parquet is not text. Name a file with -o, or redirect the output")
    with tempfile.TemporaryFile() as spool:
        _write_parquet(statement, spool)
        spool.seek(0)
        shutil.copyfileobj(spool, stream)


def _write_text(statement: Statement, stream: BinaryIO, output_format: Format) -> None:
    if output_format is Format.TABLE:
        from sidx.results.table import table_lines

        chunks = table_lines(statement)
    else:
        chunks = csv_lines(statement) if output_format is Format.CSV else json_lines(statement)
    for chunk in _for_terminal(chunks) if stream.isatty() else chunks:
        stream.write(chunk)
        stream.flush()


def _for_terminal(chunks: Iterator[bytes]) -> Iterator[bytes]:
    return (printable_lines(text).encode() for text in codecs.iterdecode(chunks, "utf-8", "backslashreplace"))


def _write_parquet(statement: Statement, file: BinaryIO) -> None:
    from pyarrow import ArrowNotImplementedError
    from pyarrow.parquet import ParquetWriter

    from sidx.results.arrow import consume_batches, gathered
    from sidx.results.decimals import TooManyDigitsError, narrowed_batch

    as_text: set[str] = set()

    def write(batches: "Iterator[pyarrow.RecordBatch]") -> None:
        file.seek(0)
        file.truncate()
        batches = (narrowed_batch(statement.columns, batch, as_text) for batch in batches)
        first = next(batches)
        with ParquetWriter(file, first.schema, compression="zstd") as writer:
            for batch in gathered(chain([first], batches), ROW_GROUP_ROWS):
                writer.write_batch(batch)

    while True:  # A schema cannot change midway, so each surprise starts the file again.
        try:
            return consume_batches(statement, write)
        except TooManyDigitsError as error:
            log.warning("%s, so all of that column is written as text", error)
            as_text.add(error.column)
        except ArrowNotImplementedError as error:
            raise QueryError(f"Parquet cannot hold this result: {error}") from None


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    partial = path.with_name(f".{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
