"""Decides what a path holds, and reads a folder of ledger files, which may have holes and may grow."""

import logging
import os
import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sidx.chains.stellar.sources import sep54
from sidx.chains.stellar.sources.event_files import EventFile
from sidx.chains.stellar.sources.ledger_files import (
    LedgerFile,
    file_object,
    file_version,
    has_json_name,
    is_ledger_file,
)
from sidx.chains.stellar.sources.saved_files import named_failures, open_saved, start_of
from sidx.errors import SourceError, SourceUnavailableError
from sidx.ranges.spans import Span, Spans
from sidx.sources.base import ALL_LEDGERS, LedgerObject, LedgerSource, Source

_EVENT_KEY = re.compile(
    rb'"(ledger_?closed?_?at|topic(json)?|application_?order|envelope_?(xdr|json)|contract_event_xdr)"\s*:', re.I
)
# A folder's time stamp is coarse, so a recent one may hide a later change.
_TIMESTAMP_STEP_NS = 2 * 10**9
_POLL_SECONDS = 0.03
"""A look costs one `stat` while nothing has changed."""
_SMALL_FOLDER = 1000
_PAUSE_PER_LISTING_TIME = 30
_UNFINISHED_SUFFIXES = (".part", ".partial", ".tmp", ".crdownload", ".download")
_NAMES_SHOWN = 5

_log = logging.getLogger(__name__)


def sources_at(path: Path, passphrase: str) -> Sequence[Source]:
    with named_failures(path):
        path.stat()
        if path.is_dir():
            return _sources_in_folder(path, passphrase)
        # A pipe can be read only once, so it is not looked into.
        return [LedgerFile(path) if path.is_file() and is_ledger_file(path) else EventFile(path, passphrase)]


def _sources_in_folder(folder: Path, passphrase: str) -> Sequence[Source]:
    """A folder with neither ledgers nor event files is a lake that is yet to be written.

    A lake may have notes in JSON. Elsewhere a JSON file is meant to hold events, and it is an error if it does not.
    """
    ledgers = LedgerDirectory(folder, passphrase)
    is_lake = ledgers.latest() is not None or (folder / sep54.MANIFEST).exists()
    others = ledgers.other_entries()
    finished = [path for path in others if path.is_file() and not _is_unfinished(path.name)]
    with_events = [path for path in finished if (has_json_name(path) and not is_lake) or _shows_events(path)]
    _report_passed_over(folder, sorted(path.name for path in {*others} - {*with_events}))
    events = [EventFile(path, passphrase) for path in with_events]
    return [ledgers, *events] if is_lake or not events else events


def _shows_events(path: Path) -> bool:
    with suppress(SourceError), open_saved(path) as stream:
        start = start_of(stream)
        return start.lstrip().startswith((b"{", b"[")) and _EVENT_KEY.search(start) is not None
    return False


@dataclass
class _Run:
    """Consecutive ledgers in files whose names can be computed, or in one file of another name."""

    folder: Path
    span: Span
    names: sep54.Naming | LedgerFile

    def objects(self, span: Span) -> Iterator[LedgerObject]:
        if isinstance(self.names, LedgerFile):
            yield from self.names.objects(span)
            return
        for batch in self.names.batches(span):
            yield file_object(self.folder / self.names.name(batch.first), batch)

    def take_new_files(self) -> None:
        while isinstance(self.names, sep54.Naming) and (self.folder / self.names.name(self.span.last + 1)).exists():
            self.span = Span(self.span.first, self.span.last + self.names.batch_size)


class _LooseFile:
    """A file without a SEP-54 name, which is looked into again only when it has changed."""

    def __init__(self, path: Path) -> None:
        self.path, self.version = path, file_version(path)
        self.ledgers = LedgerFile(path) if is_ledger_file(path) else None

    def has_changed(self) -> bool:
        return not self.path.exists() or file_version(self.path) != self.version


@dataclass
class _Folder:
    """What one folder holds. A large one is listed seldom, and in between only its next file is looked for."""

    path: Path
    runs: list[_Run] = field(default_factory=list)
    partitions: dict[str, tuple[Span, "_Folder"]] = field(default_factory=dict)
    others: set[str] = field(default_factory=set)
    """The names that hold no ledgers."""
    reports_others: bool = True
    _loose: dict[str, "_LooseFile"] = field(default_factory=dict)
    _last_written: "_LooseFile | None" = None
    _listed_version: int | None = None
    _next_listing: float = 0

    def refresh(self) -> None:
        version = self.path.stat().st_mtime_ns
        if version == self._listed_version and not (self._last_written and self._last_written.has_changed()):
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
        runs, loose_names = _named_runs(self.path, names)
        self.partitions = {
            name: self.partitions.get(name) or (span, _Folder(self.path / name))
            for name in reversed(loose_names)
            if "." not in name and (span := sep54.parse_partition(name))
        }
        loose_names = [name for name in loose_names if name not in self.partitions and name != sep54.MANIFEST]
        self.runs = sorted([*runs, *self._loose_runs(loose_names)], key=lambda run: run.span.last)
        if len(names) > _SMALL_FOLDER:
            self._next_listing = time.monotonic() + (time.thread_time() - started) * _PAUSE_PER_LISTING_TIME

    def _loose_runs(self, names: list[str]) -> list[_Run]:
        """The runs in files of other names. The newest is watched too, as a folder's time stamp misses its growth."""
        known = {name: file for name, file in self._loose.items() if not file.has_changed()}
        files = (name for name in names if not _is_unfinished(name) and (self.path / name).is_file())
        self._loose = {name: known.get(name) or _LooseFile(self.path / name) for name in files}
        self._last_written = max(self._loose.values(), key=lambda file: file.version, default=None)
        held = {name: file.ledgers for name, file in self._loose.items() if file.ledgers}
        new = set(names) - held.keys() - self.others
        self.others = set(names) - held.keys()
        if self.reports_others:
            _report_passed_over(self.path, sorted(name for name in new if not _is_unfinished(name)))
        return [_Run(self.path, span, file) for file in held.values() for span in file.available()]


def _named_runs(folder: Path, names: list[str]) -> tuple[list[_Run], list[str]]:
    """The runs of files with SEP-54 names, and all other names."""
    runs: list[_Run] = []
    others, naming = [], None
    for name in names:
        if naming and name == naming.name(runs[-1].span.last + 1):
            runs[-1].span = Span(runs[-1].span.first, runs[-1].span.last + naming.batch_size)
        elif parsed := sep54.parse_object(name):
            naming, span = parsed
            runs.append(_Run(folder, span, naming))
        else:
            others.append(name)
    return runs, others


def _is_unfinished(name: str) -> bool:
    """Whether it is a hidden or temporary name, which programs use until a file is whole."""
    return name.startswith(".") or name.endswith(_UNFINISHED_SUFFIXES)


def _report_passed_over(folder: Path, names: list[str]) -> None:
    if names:
        shown = ", ".join(names[:_NAMES_SHOWN]) + (", …" if len(names) > _NAMES_SHOWN else "")
        count = "1 file or folder" if len(names) == 1 else f"{len(names):,} files or folders"
        _log.warning("%s: skipped %s: %s. Name one as a source to load it, or to learn why not", folder, count, shown)


class LedgerDirectory(LedgerSource):
    def __init__(self, path: Path, passphrase: str) -> None:
        self.name = str(path)
        self._root = _Folder(path, reports_others=False)
        self._lock = threading.Lock()
        with named_failures(manifest := path / sep54.MANIFEST):
            if manifest.exists():
                sep54.read_manifest(self.name, manifest.read_bytes(), passphrase)

    def available(self, within: Span = ALL_LEDGERS) -> Spans:
        with self._lock:
            return Spans([run.span for folder in self._folders(within) for run in folder.runs]) & Spans([within])

    def wait(self, after: int, stop: threading.Event) -> None:
        stop.wait(_POLL_SECONDS)

    def other_entries(self) -> list[Path]:
        """What lies beside the ledgers, for the caller to read or report. Whatever comes later is reported here."""
        with self._lock:
            self._refreshed(self._root).reports_others = True
            return [self._root.path / name for name in sorted(self._root.others)]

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
            runs = [run for folder in self._folders(span) for run in folder.runs if run.span.overlaps(span)]
        next_ledger = span.first
        for run in sorted(runs, key=lambda run: run.span.first):
            if next_ledger <= (last := min(run.span.last, span.last)):
                yield from run.objects(Span(max(run.span.first, next_ledger), last))
                next_ledger = last + 1

    def _folders(self, within: Span) -> Iterator[_Folder]:
        """The root, then its partitions, newest first."""
        yield self._refreshed(self._root)
        for span, folder in self._root.partitions.values():
            if span.overlaps(within):
                yield self._refreshed(folder)

    def _refreshed(self, folder: _Folder) -> _Folder:
        with named_failures(folder.path):
            try:
                folder.refresh()
            except FileNotFoundError:
                raise SourceUnavailableError(f"{folder.path}: the directory is gone") from None
        return folder
