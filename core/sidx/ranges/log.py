"""The commit log, `_commits`: one insert into it makes a range visible."""

import json
import os
import secrets
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from sidx.database import FORMAT_VERSION, Database, quote, quote_all
from sidx.errors import DatabaseError
from sidx.ranges.commits import COMPLETE, Commit, Status
from sidx.ranges.ownership import Ownership
from sidx.ranges.spans import LAST_LEDGER, Span

UNIQUE_BITS = 20
"""Below the clock's milliseconds, which leaves those 43 bits: enough until the year 2248."""

EVERY_LEDGER = Span(0, LAST_LEDGER)
OWNING = (Status.COMMITTED, Status.DROPPED, Status.RETRACTED)

_COLUMNS = (
    "dataset, attempt, first_ledger, last_ledger, status, rows, source_attempt, context, parts, worker, tries, "
    "error, error_code"
)
_LATEST = "ORDER BY revision DESC, recorded_at DESC LIMIT 1 BY dataset, attempt, first_ledger"


class _Clock:
    """Milliseconds that never repeat in this process, even for attempts that the log has not seen yet."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._last = 0

    def after(self, seen: int) -> int:
        with self._guard:
            self._last = max(time.time_ns() // 1_000_000, seen + 1, self._last + 1)
            return self._last


_CLOCK = _Clock()


def this_worker() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


class _Lines(dict[str, Ownership]):
    def __missing__(self, dataset: str) -> Ownership:
        return Ownership()


class CommitLog:
    def __init__(self, db: Database) -> None:
        if db.format < FORMAT_VERSION:
            raise DatabaseError(
                f"{db.name} is stored in the older format {db.format}, in which only `sidx query` can read it. "
                "Stop any older sidx that writes to it, and run a command that writes, such as `sidx plugin backfill`, "
                f"as a user who may: that migrates it to format {FORMAT_VERSION} in seconds"
            )
        self.db = db

    def new_attempt(self, excerpt: bool = False) -> int:
        """An id above every one of its kind in the log, however far behind this machine's clock is."""
        [(highest,)] = self.db.rows(f"SELECT max(bitAnd(attempt, {COMPLETE - 1})) FROM _commits")
        attempt = _CLOCK.after(highest >> UNIQUE_BITS) << UNIQUE_BITS | secrets.randbits(UNIQUE_BITS)
        return attempt if excerpt else attempt | COMPLETE

    def record(self, commits: Iterable[Commit]) -> None:
        """One insert. With the same dataset, attempt and first ledger, a later last ledger grows a commit."""
        if lines := "\n".join(json.dumps(_to_row(commit)) for commit in commits):
            self.db.command(f"INSERT INTO _commits ({_COLUMNS}) FORMAT JSONCompactEachRow\n{lines}")

    def restamp(self, commits: Iterable[Commit], context: str) -> None:
        """Name another context that gives the same rows. The commits keep their age, which clean-up goes by."""
        keys = ", ".join(
            f"({quote(each.dataset)}, {each.attempt}, {each.span.first}, {each.span.last})" for each in commits
        )
        self.db.command(
            f"INSERT INTO _commits ({_COLUMNS}, recorded_at) "
            f"SELECT {_COLUMNS.replace('context', quote(context))}, recorded_at + toIntervalMillisecond(1) "
            f"FROM _commits WHERE (dataset, attempt, first_ledger, last_ledger) IN ({keys}) {_LATEST}"
        )

    def drop(self, datasets: Iterable[str], span: Span) -> None:
        """Hide what the datasets hold in a span. Garbage collection then frees the space."""
        attempt = self.new_attempt()
        self.record(Commit(dataset, attempt, span, Status.DROPPED) for dataset in datasets)

    def retract(self, span: Span) -> None:
        """Hide what every line of the log holds in a span, in one insert, and leave those ledgers as a gap."""
        attempt = self.new_attempt()
        self.record(Commit(line, attempt, span, Status.RETRACTED) for line in self.read())

    def entries(self, datasets: Iterable[str], near: Span = EVERY_LEDGER, older_than: float = 0) -> list[Commit]:
        """The latest state of each entry that reaches into `near`, whatever its status. Age is in seconds."""
        age = f"AND recorded_at <= now64(3) - toIntervalMillisecond({int(older_than * 1000)})" if older_than else ""
        rows = self.db.rows(
            f"SELECT {_COLUMNS} FROM _commits WHERE dataset IN {quote_all(datasets)} "
            f"AND first_ledger <= {near.last} AND last_ledger >= {near.first} {age} {_LATEST}"
        )
        return [_from_row(*row) for row in rows]

    def read(self) -> Mapping[str, Ownership]:
        """The owners of every line of the log at one moment. A line that has no entry has none."""
        grouped: dict[str, list[Commit]] = defaultdict(list)
        for row in self.db.rows(f"SELECT {_COLUMNS} FROM _commits {_LATEST}"):
            grouped[row[0]].append(_from_row(*row))
        return _Lines((dataset, owners_among(entries)) for dataset, entries in grouped.items())

    def owners(self, datasets: Iterable[str]) -> dict[str, Ownership]:
        grouped: dict[str, list[Commit]] = {dataset: [] for dataset in datasets}
        for entry in self.entries(grouped):
            grouped[entry.dataset].append(entry)
        return {dataset: owners_among(entries) for dataset, entries in grouped.items()}

    def unfinished(self, dataset: str, status: Status) -> Ownership:
        """The spans whose latest news is `failed`, or `processing`, and that nobody has completed."""
        entries = self.entries([dataset])
        owners = owners_among(entries)
        news = Ownership.of(entry for entry in entries if entry.status not in OWNING)
        return news.where(lambda entry: entry.status == status).within(news.spans - owners.complete - owners.dropped)


def owners_among(entries: Iterable[Commit]) -> Ownership:
    return Ownership.of(entry for entry in entries if entry.status in OWNING)


def _to_row(commit: Commit) -> list[object]:
    key = [commit.dataset, commit.attempt, commit.span.first, commit.span.last]
    outcome = [commit.status, commit.rows, commit.source_attempt, commit.context, sorted(commit.parts)]
    # A file name that is not UTF-8 holds lone surrogates, which ClickHouse refuses in JSON.
    return [
        *key,
        *outcome,
        commit.worker or this_worker(),
        commit.tries,
        commit.error.encode(errors="replace").decode(),
        commit.error_code,
    ]


def _from_row(dataset: str, attempt: int, first: int, last: int, status: str, *rest: Any) -> Commit:
    rows, source_attempt, context, parts, *report = rest
    return Commit(dataset, attempt, Span(first, last), status, rows, source_attempt, context, frozenset(parts), *report)
