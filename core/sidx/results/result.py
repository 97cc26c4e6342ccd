"""The result of a query, in whichever form is asked for. Arrow and pandas are imported only when needed."""

import codecs
import keyword
import os
import secrets
import shutil
import tempfile
from collections import namedtuple
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar, overload

from sidx.errors import QueryError
from sidx.results.formats import Format
from sidx.results.statement import Statement
from sidx.results.text import csv_lines, json_lines
from sidx.text import printable_lines

if TYPE_CHECKING:
    import pandas
    import pyarrow

T = TypeVar("T")


class Result:
    """A query that is ready to run. Each method runs it anew, and needs its `Indexer` to be open still."""

    def __init__(self, statement: Statement) -> None:
        self._statement = statement

    @property
    def columns(self) -> dict[str, str]:
        """The name and the ClickHouse type of each column."""
        return {column.key: column.type.name for column in self._statement.columns}

    def arrow(self) -> "pyarrow.Table":
        """All of the result. A column of wide numbers is `decimal128` if all fit 38 digits, else as in `batches`."""
        from sidx.results.arrow import whole_table

        return whole_table(self._statement)

    def batches(self, binary: Collection[str] = ()) -> "Iterator[pyarrow.RecordBatch]":
        """Streams the result. 128-bit integers are `decimal256(76, 0)`, and 256-bit ones text.

        `binary` names the columns of text that may hold other bytes than UTF-8.
        """
        from sidx.results.arrow import batches

        return batches(self._statement, binary)

    def pandas(self) -> "pandas.DataFrame":
        """All of the result. Wide integers are Python's `int`."""
        from sidx.results.values import data_frame

        return data_frame(self._statement)

    @overload
    def rows(self) -> Iterator[Any]: ...

    @overload
    def rows(self, row_type: Callable[..., T]) -> Iterator[T]: ...

    def rows(self, row_type: Callable[..., Any] | None = None) -> Iterator[Any]:
        """Streams named tuples, or what `row_type` makes of the columns as keywords. `from` becomes `from_`."""
        from sidx.results.values import tuples

        names, rows = [column.key for column in self._statement.columns], tuples(self._statement)
        names = [f"{name}_" if keyword.iskeyword(name) else name for name in names]
        if row_type is None:
            return map(namedtuple("Row", names, rename=True)._make, rows)  # type: ignore[attr-defined]
        return (row_type(**dict(zip(names, values, strict=True))) for values in rows)

    def __iter__(self) -> Iterator[Any]:
        return self.rows()

    def write(self, target: str | os.PathLike[str] | BinaryIO, format: Format | str | None = None) -> None:
        """Streams to an open binary file, or to a path, whose suffix is the default format.

        A file at that path is replaced only when the whole result has been written.
        """
        if isinstance(target, str | os.PathLike):
            _write_file(self._statement, Path(target), Format(format or Format.of_file(Path(target))))
        else:
            _write_stream(self._statement, target, Format(format or Format.TABLE))


def _write_file(statement: Statement, path: Path, output_format: Format) -> None:
    try:
        if path.exists() and not path.is_file():  # A device or a pipe cannot be replaced.
            with path.open("wb") as stream:
                _write_stream(statement, stream, output_format)
        else:
            with _replacing(path.resolve()) as file:
                _write(statement, file, output_format)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise QueryError(f"cannot write {path}: {error.strerror or error}") from None


def _write_stream(statement: Statement, stream: BinaryIO, output_format: Format) -> None:
    """Write to what cannot be sought. Parquet may have to start again, so it goes by way of a temporary file."""
    if output_format is not Format.PARQUET:
        _write(statement, stream, output_format)
        return
    if stream.isatty():
        raise QueryError("Parquet is not text. Name a file with -o, or redirect the output")
    with tempfile.TemporaryFile() as spool:
        _write(statement, spool, output_format)
        spool.seek(0)
        shutil.copyfileobj(spool, stream)


def _write(statement: Statement, stream: BinaryIO, output_format: Format) -> None:
    if output_format is Format.PARQUET:
        from sidx.results.arrow import write_parquet

        write_parquet(statement, stream)
        return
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
