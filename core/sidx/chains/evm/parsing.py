"""Has ClickHouse turn blocks' replies into the rows of some tables, and prove them complete, in one statement."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from more_itertools import peekable

from sidx.chain import LEDGERS
from sidx.chains.evm.datasets import ledgers
from sidx.chains.evm.proofs import Proof
from sidx.chains.evm.replies import BLOCK, BlockTable, Json, data, number
from sidx.database import Database
from sidx.database.engine import Settings
from sidx.errors import DatabaseError
from sidx_templates import render

if TYPE_CHECKING:
    import pyarrow

Tables = dict[str, "pyarrow.Table"]
"""By storage name, in the order of the blocks."""

_SETTINGS: Settings = {
    "max_threads": 1,
    # Planning and compiling would cost more than they save.
    "compile_expressions": 0,
    "query_plan_enable_optimizations": 0,
    "input_format_parallel_parsing": 0,
    "input_format_max_block_size_bytes": 16 << 20,
    "input_format_skip_unknown_fields": 1,
    "input_format_null_as_default": 1,
    "input_format_json_ignore_unknown_keys_in_named_tuple": 1,
    "input_format_json_defaults_for_missing_elements_in_named_tuple": 1,
    "input_format_json_read_objects_as_strings": 1,
    "output_format_arrow_string_as_string": 0,
    "output_format_arrow_compression_method": "none",
}
_BAD_FIELD = re.compile(r"<([\w.\[\]]+)>")
_BAD_SHAPE = re.compile(r"CANNOT_(PARSE|READ)_\w+|INCORRECT_DATA|ATTEMPT_TO_READ_AFTER_EOF")


class MalformedError(Exception):
    """One of the blocks has a reply that no node should give."""


class Parsed(NamedTuple):
    tables: Tables
    failed: list[list[Proof]]
    """For each block."""


class Parser:
    def __init__(self, db: Database, tables: Collection[BlockTable], proofs: Iterable[Proof]) -> None:
        self._db, self._tables = db, {table.storage: table for table in tables}
        self.replies = frozenset([BLOCK, *(table.reply for table in tables)])
        self._proofs = [proof for proof in proofs if proof.reply in self.replies]
        given = {"tables": self._tables, "replies": self.replies}
        self._structure = " ".join(render("evm/structure.sql.j2", **given).split())
        self._sql = self._statement(render("evm/replies.sql.j2", **given, number=number, data=data))

    def parse(self, blocks: Iterable[tuple[int, Mapping[str, Json]]]) -> Parsed:
        """Takes ascending numbers, each with its block's replies, which must be valid JSON."""
        if not (pieces := peekable(piece for block in blocks for piece in _line(*block))):
            return Parsed({}, [])
        try:
            found = self._db.transform(self._sql, self._structure, pieces, _SETTINGS)
        except DatabaseError as error:
            if error.code == "FUNCTION_THROW_IF_VALUE_IS_NON_ZERO" and (field := _BAD_FIELD.search(str(error))):
                raise MalformedError(f"`{field[1]}` is absent or malformed") from None
            if _BAD_SHAPE.fullmatch(error.code or ""):
                raise MalformedError("a reply has not the shape that its method gives") from None
            raise
        # One thread keeps the order, but a server's profile may insist on more.
        if (numbers := found["block_number"].to_pylist()) != sorted(numbers):
            found = found.sort_by("block_number")
        verdicts = (zip(self._proofs, holds[1:], strict=True) for holds in found["holds"].to_pylist())
        failed = [[proof for proof, holds in each if not holds] for each in verdicts]
        return Parsed({name: _flattened(found[name], table) for name, table in self._tables.items()}, failed)

    def _statement(self, replies: str) -> str:
        others = {name: _rows(table) for name, table in self._tables.items() if name != LEDGERS}
        arrays = [f"{others.get(name, '[]')} AS {name}" for name in ledgers.COUNTED.values()]
        holds = ", ".join(["1", *(f"toUInt8({proof.sql})" for proof in self._proofs)])
        inner = f"SELECT block_number, block_time, block_digest, parent_digest, {', '.join(arrays)}, [{holds}] AS holds"
        outer = ", ".join(["block_number", "holds", *others, f"{_rows(ledgers.TABLE)} AS {LEDGERS}"])
        return " ".join(f"SELECT {outer} FROM ({inner} FROM ({replies}))".split())


def _rows(table: BlockTable) -> str:
    row = f"tuple({', '.join(column.source for column in table.columns if column.source)})"
    if not table.each:
        return f"[{row}]"
    variables, arrays = f"({', '.join(table.each)})", list(table.each.values())
    if not table.where:
        return f"arrayMap({variables} -> {row}, {', '.join(arrays)})"
    # The rows that are left out may not be fit to be read.
    mask = f"(arrayMap({variables} -> {table.where}, {', '.join(arrays)}) AS {table.storage}_mask)"
    masks = [mask, *[f"{table.storage}_mask"] * (len(arrays) - 1)]
    chosen = [
        f"arrayFilter((item, is_in) -> is_in, {array}, {each})" for array, each in zip(arrays, masks, strict=True)
    ]
    return f"arrayMap({variables} -> {row}, {', '.join(chosen)})"


def _line(number: int, replies: Mapping[str, Json]) -> Sequence[Json]:
    named = (piece for name, reply in replies.items() for piece in (b',"%s":' % name.encode(), reply))
    return [b'{"number":%d' % number, *named, b"}\n"]


def _flattened(arrays: "pyarrow.ChunkedArray", table: BlockTable) -> "pyarrow.Table":
    import pyarrow

    names = [column.name for column in table.columns if column.source]
    batches = [pyarrow.RecordBatch.from_arrays(chunk.values.flatten(), names) for chunk in arrays.chunks]
    return pyarrow.Table.from_batches(batches)
