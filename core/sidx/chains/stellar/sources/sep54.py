"""The layout of a SEP-54 lake: its manifest, and the keys of its objects."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError

from sidx.errors import SourceError
from sidx.ranges.spans import Span
from sidx.sources.base import ALL_LEDGERS, require_network

MANIFEST = ".config.json"
_OBJECT = re.compile(r"[0-9A-F]{8}--(\d{1,10})(?:-(\d{1,10}))?(\.xdr\.zstd?)", re.ASCII)
_PARTITION = re.compile(r"[0-9A-F]{8}--(\d{1,10})-(\d{1,10})", re.ASCII)


def _sort_prefix(ledger: int) -> str:
    """What names start with, so that listings come newest first."""
    return f"{0xFFFFFFFF - ledger:08X}"


class Naming(NamedTuple):
    """How the objects of one lake are named."""

    batch_size: int
    extension: str

    def name(self, ledger: int) -> str:
        start = ledger - ledger % self.batch_size
        end = f"-{start + self.batch_size - 1}" if self.batch_size > 1 else ""
        return f"{_sort_prefix(start)}--{start}{end}{self.extension}"

    def batch(self, ledger: int) -> Span:
        """The batch that holds the ledger. A network starts at ledger 2, so its first is short."""
        start = ledger - ledger % self.batch_size
        return Span(max(start, ALL_LEDGERS.first), start + self.batch_size - 1)

    def batches(self, span: Span) -> Iterator[Span]:
        first = max(span.first, ALL_LEDGERS.first)
        return map(self.batch, range(first - first % self.batch_size, span.last + 1, self.batch_size))


def parse_object(name: str) -> tuple[Naming, Span] | None:
    """The naming and the ledgers of an object, if its name is just what they would give."""
    match = _OBJECT.fullmatch(name)
    if match is None:
        return None
    start, end = int(match[1]), int(match[2] or match[1])
    if not max(start, ALL_LEDGERS.first) <= end <= ALL_LEDGERS.last:
        return None
    naming = Naming(end - start + 1, match[3])
    return (naming, naming.batch(start)) if naming.name(start) == name else None


def parse_partition(name: str) -> Span | None:
    match = _PARTITION.fullmatch(name)
    if match and int(match[1]) <= int(match[2]) <= ALL_LEDGERS.last:
        return Span(int(match[1]), int(match[2]))
    return None


class Layout(NamedTuple):
    naming: Naming
    partition_size: int | None
    """In ledgers. None if the lake has no partitions."""

    def key(self, ledger: int) -> str:
        if self.partition_size is None:
            return self.naming.name(ledger)
        start = ledger - ledger % self.partition_size
        return f"{_sort_prefix(start)}--{start}-{start + self.partition_size - 1}/{self.naming.name(ledger)}"


def parse_key(key: str) -> tuple[Layout, Span] | None:
    folder, _, name = key.rpartition("/")
    if (parsed := parse_object(name)) is None:
        return None
    partition = parse_partition(folder)
    layout = Layout(parsed[0], partition.count if partition else None)
    return (layout, parsed[1]) if layout.key(parsed[1].first) == key else None


class Manifest(BaseModel):
    network_passphrase: str | None = Field(None, alias="networkPassphrase")
    compression: Literal["zstd"] = "zstd"
    batch_size: PositiveInt = Field(1, alias="ledgersPerBatch")
    partition_batches: NonNegativeInt = Field(1, alias="batchesPerPartition")

    @property
    def layout(self) -> Layout:
        partition_size = self.batch_size * self.partition_batches if self.partition_batches > 1 else None
        return Layout(Naming(self.batch_size, ".xdr.zst"), partition_size)


def read_manifest(name: str, content: bytes, passphrase: str) -> Manifest:
    try:
        manifest = Manifest.model_validate_json(content.decode("utf-8-sig", "replace"))
    except ValidationError as error:
        fault = error.errors()[0]
        cause = ": ".join([*map(str, fault["loc"]), fault["msg"]])
        raise SourceError(f"{name}: {MANIFEST} is not a usable SEP-54 manifest: {cause}") from None
    require_network(name, manifest.network_passphrase or passphrase, passphrase)
    return manifest
