"""Decides what a path holds: ledgers, events, or in a folder both."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sidx.chains.stellar.sources import sep54
from sidx.chains.stellar.sources.directory import LedgerDirectory, is_unfinished, report_passed_over
from sidx.chains.stellar.sources.event_files import EventFile
from sidx.chains.stellar.sources.ledger_files import LedgerFile, has_json_name, is_ledger_file
from sidx.chains.stellar.sources.saved_files import named_failures, open_saved, start_of
from sidx.errors import SourceError
from sidx.sources.base import Source

_EVENT_KEY = re.compile(
    rb'"(ledger_?closed?_?at|topic(json)?|application_?order|envelope_?(xdr|json)|contract_event_xdr)"\s*:', re.I
)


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
    finished = [path for path in others if path.is_file() and not is_unfinished(path.name)]
    with_events = [path for path in finished if (has_json_name(path) and not is_lake) or _shows_events(path)]
    report_passed_over(folder, sorted(path.name for path in {*others} - {*with_events}))
    events = [EventFile(path, passphrase) for path in with_events]
    return [ledgers, *events] if is_lake or not events else events


def _shows_events(path: Path) -> bool:
    with suppress(SourceError), open_saved(path) as stream:
        start = start_of(stream)
        return start.lstrip().startswith((b"{", b"[")) and _EVENT_KEY.search(start) is not None
    return False
