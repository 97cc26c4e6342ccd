"""The result of a query, in whichever form is asked for."""

import keyword
import os
from collections import namedtuple
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar, overload

from sidx.results.export import write_file, write_stream
from sidx.results.formats import Format
from sidx.results.statement import Statement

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
        import pyarrow

        from sidx.results.arrow import consume_batches
        from sidx.results.decimals import narrowed_table

        return narrowed_table(self._statement.columns, consume_batches(self._statement, pyarrow.Table.from_batches))

    def batches(self, binary: Collection[str] = ()) -> "Iterator[pyarrow.RecordBatch]":
        """Streams the result. 128-bit integers are `decimal256(76, 0)`, and 256-bit ones text.

        `binary` names the columns of text that may hold other bytes than UTF-8.
        """
        from sidx.results.arrow import batches

        return batches(self._statement, binary)

    def pandas(self) -> "pandas.DataFrame":
        """All of the result. Wide integers are Python's `int`."""
        import pandas
        import pyarrow

        from sidx.results.arrow import unchecked_batches
        from sidx.results.values import series

        table = pyarrow.Table.from_batches(unchecked_batches(self._statement))
        pairs = zip(self._statement.columns, table.columns, strict=True)
        return pandas.DataFrame({column.key: series(column, array) for column, array in pairs})

    @overload
    def rows(self) -> Iterator[Any]: ...

    @overload
    def rows(self, row_type: Callable[..., T]) -> Iterator[T]: ...

    def rows(self, row_type: Callable[..., Any] | None = None) -> Iterator[Any]:
        """Streams named tuples, or what `row_type` makes of the columns as keywords. `from` becomes `from_`."""
        names = [column.key for column in self._statement.columns]
        names = [f"{name}_" if keyword.iskeyword(name) else name for name in names]
        if row_type is None:
            return map(namedtuple("Row", names, rename=True)._make, self._tuples())  # type: ignore[attr-defined]
        return (row_type(**dict(zip(names, values, strict=True))) for values in self._tuples())

    def __iter__(self) -> Iterator[Any]:
        return self.rows()

    def write(self, target: str | os.PathLike[str] | BinaryIO, format: Format | str | None = None) -> None:
        """Streams to an open binary file, or to a path, whose suffix is the default format.

        A file at that path is replaced only when the whole result has been written.
        """
        if isinstance(target, str | os.PathLike):
            write_file(self._statement, Path(target), Format(format or Format.of_file(Path(target))))
        else:
            write_stream(self._statement, target, Format(format or Format.TABLE))

    def _tuples(self) -> Iterator[tuple[Any, ...]]:
        from sidx.results.arrow import unchecked_batches
        from sidx.results.values import python_values

        for batch in unchecked_batches(self._statement):
            yield from zip(*map(python_values, self._statement.columns, batch.columns), strict=True)
