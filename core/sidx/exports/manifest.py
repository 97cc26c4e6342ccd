"""What an export says of itself. docs/loading.md describes the format."""

from typing import Annotated

import msgspec

from sidx.errors import SourceError
from sidx.ranges import LAST_LEDGER, Spans

FORMAT = 1

Ledger = Annotated[int, msgspec.Meta(ge=0, le=LAST_LEDGER)]
Ranges = list[tuple[Ledger, Ledger]]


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


class Manifest(msgspec.Struct, frozen=True):
    format: int
    network: str
    is_finished: bool
    parts: list[Part] = []
    not_in_source: dict[str, Ranges] = {}
    """For each dataset, the ledgers whose source could not give it."""

    @property
    def files(self) -> list[File]:
        return [file for part in self.parts for file in part.files.values()]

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


def ranges_of(spans: Spans) -> Ranges:
    return [(span.first, span.last) for span in spans]


def spans_of(ranges: Ranges) -> Spans:
    return Spans.union(Spans.between(first, last) for first, last in ranges)
