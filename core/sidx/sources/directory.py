"""A SEP-54 directory or a folder of loose ledger files, which may grow while it is read."""

import os
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sidx.errors import SourceUnavailableError
from sidx.ranges.spans import Span, Spans
from sidx.sources import sep54
from sidx.sources.base import ALL_LEDGERS, LedgerObject, LedgerSource
from sidx.sources.ledger_files import LEDGER_SUFFIXES, file_object, named_failures, stored_span

# A folder's time stamp is coarse, so a recent one may hide a later change.
_TIMESTAMP_STEP_NS = 2 * 10**9
_SMALL_FOLDER = 1000
_PAUSE_PER_LISTING_TIME = 30


@dataclass
class _Run:
    """Consecutive ledgers in files whose names can be computed, or in one file of another name."""

    folder: Path
    span: Span
    names: sep54.Naming | str

    def objects(self, span: Span) -> Iterator[LedgerObject]:
        if isinstance(self.names, str):
            yield file_object(self.folder / self.names, self.span)
            return
        for batch in self.names.batches(span):
            yield file_object(self.folder / self.names.name(batch.first), batch)

    def take_new_files(self) -> None:
        while isinstance(self.names, sep54.Naming) and (self.folder / self.names.name(self.span.last + 1)).exists():
            self.span = Span(self.span.first, self.span.last + self.names.batch_size)


@dataclass
class _Folder:
    """What one folder holds. A large one is listed seldom, and in between only its next file is looked for."""

    path: Path
    runs: list[_Run] = field(default_factory=list)
    partitions: dict[str, tuple[Span, "_Folder"]] = field(default_factory=dict)
    _listed_version: int | None = None
    _next_listing: float = 0

    def refresh(self) -> None:
        version = self.path.stat().st_mtime_ns
        if version == self._listed_version:
            return
        if time.monotonic() >= self._next_listing:
            is_settled = abs(time.time_ns() - version) > _TIMESTAMP_STEP_NS
            self._list()
            self._listed_version = version if is_settled else None
        elif self.runs:
            self.runs[-1].take_new_files()

    def _list(self) -> None:
        started = time.thread_time()
        names = sorted(os.listdir(self.path), reverse=True)  # noqa: PTH208 (a Path for each name costs more than all else)
        self.runs = sorted(_runs(self.path, names), key=lambda run: run.span.last)
        self.partitions = {
            name: self.partitions.get(name) or (span, _Folder(self.path / name))
            for name in reversed(names)
            if "." not in name and (span := sep54.parse_partition(name))
        }
        if len(names) > _SMALL_FOLDER:
            self._next_listing = time.monotonic() + (time.thread_time() - started) * _PAUSE_PER_LISTING_TIME


def _runs(folder: Path, names: list[str]) -> Iterator[_Run]:
    run = None
    for name in names:
        if run and isinstance(run.names, sep54.Naming) and name == run.names.name(run.span.last + 1):
            run.span = Span(run.span.first, run.span.last + run.names.batch_size)
        elif parsed := sep54.parse_object(name):
            yield (run := _Run(folder, parsed[1], parsed[0]))
        elif name.endswith(LEDGER_SUFFIXES) and not name.startswith("."):
            yield _Run(folder, stored_span(folder / name), name)


class LedgerDirectory(LedgerSource):
    def __init__(self, path: Path, passphrase: str) -> None:
        self.name = str(path)
        self._root = _Folder(path)
        self._lock = threading.Lock()
        with named_failures(manifest := path / sep54.MANIFEST):
            if manifest.exists():
                sep54.read_manifest(self.name, manifest.read_bytes(), passphrase)

    def available(self, within: Span = ALL_LEDGERS) -> Spans:
        with self._lock:
            return Spans([run.span for folder in self._folders(within) for run in folder.runs]) & Spans([within])

    def latest(self) -> int | None:
        newest = 0
        with self._lock:
            for folder in self._folders(ALL_LEDGERS):
                newest = max(newest, folder.runs[-1].span.last if folder.runs else 0)
                if folder.runs and folder is not self._root:
                    break
        return newest or None

    def objects(self, span: Span) -> Iterator[LedgerObject]:
        with self._lock:
            runs = [run for folder in self._folders(span) for run in folder.runs if _overlap(run.span, span)]
        next_ledger = span.first
        for run in sorted(runs, key=lambda run: run.span.first):
            if next_ledger <= (last := min(run.span.last, span.last)):
                yield from run.objects(Span(max(run.span.first, next_ledger), last))
                next_ledger = last + 1

    def _folders(self, within: Span) -> Iterator[_Folder]:
        """The root, then its partitions, newest first."""
        yield self._refreshed(self._root)
        for span, folder in self._root.partitions.values():
            if _overlap(span, within):
                yield self._refreshed(folder)

    def _refreshed(self, folder: _Folder) -> _Folder:
        with named_failures(folder.path):
            try:
                folder.refresh()
            except FileNotFoundError:
                raise SourceUnavailableError(f"{folder.path}: the directory is gone") from None
        return folder


def _overlap(one: Span, other: Span) -> bool:
    return one.first <= other.last and other.first <= one.last
