"""Decides what a path holds: ledgers or events."""

from collections.abc import Sequence
from pathlib import Path

from sidx.sources import sep54
from sidx.sources.base import Source
from sidx.sources.directory import LedgerDirectory
from sidx.sources.event_files import EventFile
from sidx.sources.ledger_files import LedgerFile, is_ledger_file, named_failures

_EVENT_SUFFIXES = (".json", ".jsonl", ".ndjson")


def sources_at(path: Path, passphrase: str) -> Sequence[Source]:
    with named_failures(path):
        path.stat()
        if path.is_dir():
            return _sources_in_folder(path, passphrase)
        # A pipe can be read only once, so it is not looked into.
        return [LedgerFile(path) if path.is_file() and is_ledger_file(path) else EventFile(path, passphrase)]


def _sources_in_folder(folder: Path, passphrase: str) -> Sequence[Source]:
    """A folder with neither ledgers nor event files is a lake that is yet to be written."""
    ledgers = LedgerDirectory(folder, passphrase)
    if (folder / sep54.MANIFEST).exists() or ledgers.latest():
        return [ledgers]
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in _EVENT_SUFFIXES)
    return [EventFile(path, passphrase) for path in paths] or [ledgers]
