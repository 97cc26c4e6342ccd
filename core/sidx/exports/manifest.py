"""What an export says of itself. docs/loading.md describes the format."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, BinaryIO, Literal, Self

import msgspec
import pyarrow.parquet

from sidx.errors import SourceError
from sidx.ranges import LAST_LEDGER, Commit, Span, Spans, Status

FORMAT = 1

Ledger = Annotated[int, msgspec.Meta(ge=0, le=LAST_LEDGER)]
Ranges = list[tuple[Ledger, Ledger]]
LayerName = Literal["state", "kept", "excerpts"]


class File(msgspec.Struct, frozen=True):
    path: Annotated[str, msgspec.Meta(pattern=r"^\w+/[0-9-]+\.parquet\Z")]
    rows: int
    size: int
    sha256: str


class Part(msgspec.Struct, frozen=True):
    """Ledgers with the same datasets, and one file for each of their tables."""

    ledgers: Ranges
    datasets: frozenset[str]
    files: dict[str, File]


class Entry(msgspec.Struct, frozen=True):
    """A commit. Its attempt is text, since many readers of JSON round large numbers."""

    line: str
    attempt: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{16}\Z")]
    ledgers: tuple[Ledger, Ledger]
    status: Status
    rows: int
    context: str
    parts: frozenset[str]

    @classmethod
    def of(cls, commit: Commit) -> Self:
        place = commit.dataset, f"{commit.attempt:016x}", (commit.span.first, commit.span.last)
        return cls(*place, Status(commit.status), commit.rows, commit.context, commit.parts)

    def commit(self) -> Commit:
        place = self.line, int(self.attempt, 16), Span(*sorted(self.ledgers))
        return Commit(*place, self.status, self.rows, context=self.context, parts=self.parts)


class Layer(msgspec.Struct, frozen=True):
    commits: Annotated[list[Entry], msgspec.Meta(min_length=1)]
    files: dict[str, list[File]]
    lists: dict[str, str]


class Manifest(msgspec.Struct, frozen=True):
    format: int
    network: str
    is_finished: bool
    parts: list[Part] = []
    not_in_source: dict[str, Ranges] = {}
    """For each dataset, the ledgers whose source could not give it."""
    layers: dict[LayerName, Layer] = {}

    @property
    def files(self) -> list[File]:
        layered = [file for layer in self.layers.values() for files in layer.files.values() for file in files]
        return [*(file for part in self.parts for file in part.files.values()), *layered]

    def encoded(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self, order="deterministic"), indent=1) + b"\n"


class _Version(msgspec.Struct):
    format: int


def read_manifest(name: str, content: bytes) -> Manifest:
    try:
        if (found := msgspec.json.decode(content, type=_Version).format) != FORMAT:
            raise SourceError(f"{name} is an export in format {found}, and this sidx reads {FORMAT}. Upgrade sidx")
        return msgspec.json.decode(content, type=Manifest)
    except msgspec.DecodeError as error:
        raise SourceError(f"{name} is damaged: {error}. Copy it again, or export again") from None


def writing_file(folder: Path, path: str, write: Callable[[BinaryIO], None]) -> File:
    (folder / path).parent.mkdir(exist_ok=True)
    with (folder / path).open("w+b") as file:
        write(file)
        file.flush()
        os.fsync(file.fileno())
        size, rows = file.tell(), pyarrow.parquet.read_metadata(file).num_rows
        file.seek(0)
        return File(path, rows, size, hashlib.file_digest(file, "sha256").hexdigest())


def ranges_of(spans: Spans) -> Ranges:
    return [(span.first, span.last) for span in spans]


def spans_of(ranges: Ranges) -> Spans:
    return Spans.union(Spans.between(first, last) for first, last in ranges)
