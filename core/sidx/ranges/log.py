"""The commit log, `_commits`: one insert into it makes a range visible."""

import json
import os
import secrets
import socket
import threading
import time
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from sidx.database import FORMAT_VERSION, Database, quote, quote_all
from sidx.errors import DatabaseError
from sidx.ranges.commits import COMPLETE, OWNING, UNIQUE_BITS, Commit, Status, latest
from sidx.ranges.ownership import Ownership
from sidx.ranges.packs import Pack, packed
from sidx.ranges.spans import LAST_LEDGER, Span, Spans
from sidx_templates import render

EVERY_LEDGER = Span(0, LAST_LEDGER)
LOG = "_commits"

_COLUMNS = (
    "dataset, attempt, first_ledger, last_ledger, status, rows, source_attempt, context, parts, worker, tries, "
    "error, error_code"
)
_PACKED = "packed_edges, packed_attempts, packed_source_attempts, packed_rows"
_SMALL_BLOCKS = {"max_block_size": 1024, "max_threads": 1}


class Line:
    """What the log says of one table: the latest entry under each attempt and first ledger. It is immutable."""

    def __init__(self, entries: Iterable[Commit | Pack] = ()) -> None:
        self._entries = list(entries)
        self._singles = [entry for entry in self._entries if isinstance(entry, Commit)]
        self.packs = [entry for entry in self._entries if isinstance(entry, Pack)]

    @cached_property
    def owners(self) -> Ownership:
        return Ownership.of(entry for entry in self._entries if entry.status in OWNING)

    @property
    def unfinished(self) -> Ownership:
        """The latest `processing` or `failed` entry of each ledger that is neither complete nor dropped.

        A later retraction voids it: the fork that it was about is gone.
        """
        news = Ownership.of(entry for entry in self._singles if entry.status not in (Status.COMMITTED, Status.DROPPED))
        return news.within(~(self.owners.complete | self.owners.dropped))

    @property
    def spent(self) -> list[Commit]:
        """The entries that no longer say anything of any ledger. A tombstone is one only under a higher attempt."""
        current = {entry for _, entry in self.unfinished}
        stored = [pack.entry for pack in self.packs if pack.entry and not self.owners.owns_any(pack)]
        loose = [pack for pack in self.packs if not (pack.entry or self.owners.is_intact(pack))]
        doubted = [commit for pack in loose for commit in pack.commits(pack.extent)]
        return stored + [
            entry for entry in [*self._singles, *doubted] if entry not in current and not self.owners.owns_any(entry)
        ]

    def entries(self, near: Span) -> list[Commit]:
        """Those that reach into `near`."""
        singles = (each for each in self._singles if each.span.overlaps(near))
        return latest([*(commit for pack in self.packs for commit in pack.commits(near)), *singles])

    def after(self, commits: Iterable[Commit]) -> "Line":
        """The line as it would be read once these are recorded."""
        news = (replace(commit, worker="") if commit.status in OWNING else commit for commit in commits)
        return Line([*self.packs, *latest([*self._singles, *news])])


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


class _Owners(dict[str, Ownership]):
    def __missing__(self, dataset: str) -> Ownership:
        return Ownership()


class CommitLog:
    """Reads and writes the log. That of an embedded database, which has no other writer, is kept in memory."""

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
        if self.db.engine.is_shared:
            [(highest,)] = self.db.rows(f"SELECT max(bitAnd(attempt, {COMPLETE - 1})) FROM {LOG}")
        else:
            highest = self._contents().highest
        attempt = _CLOCK.after(highest >> UNIQUE_BITS) << UNIQUE_BITS | secrets.randbits(UNIQUE_BITS)
        return attempt if excerpt else attempt | COMPLETE

    def record(self, commits: Iterable[Commit]) -> None:
        """One insert. With the same dataset, attempt and first ledger, a later last ledger grows a commit."""
        if not (entries := [_as_stored(commit) for commit in commits]):
            return
        with self.db.engine.memory.updating(LOG, lambda contents: contents.after(entries)):
            self.db.command(_insert_sql(_COLUMNS, map(_to_row, entries)))

    def recut(self, pieces: Mapping[Commit, Iterable[Commit]]) -> None:
        """Replace each commit by pieces that have its attempt and cover its span, in one insert."""
        rows = [
            [*_to_row(_as_stored(piece)), (whole if piece.span.first == whole.span.first else piece).revision]
            for whole, own in pieces.items()
            for piece in own
        ]
        if rows:
            self.db.command(_insert_sql(f"{_COLUMNS}, revision", rows), {"insert_allow_materialized_columns": 1})
            self.db.command(f"OPTIMIZE TABLE {LOG} FINAL")  # Or deleting a first piece would uncover the whole.

    def record_packs(self, packs: Iterable[Pack]) -> None:
        """Store each pack as its `entry`. The entries of its commits then add nothing, and may be deleted."""
        rows = (
            [*map(quote, _to_row(_as_stored(pack.entry))), *(f"x'{each.tobytes().hex()}'" for each in pack.columns)]
            for pack in packs
            if pack.entry
        )
        if values := ", ".join(f"({', '.join(row)})" for row in rows):
            self.db.command(f"INSERT INTO {LOG} ({_COLUMNS}, {_PACKED}) VALUES {values}")

    def restamp(self, entries: Collection[Commit], context: str) -> None:
        """Name another context that gives the same rows. The entries keep their age, which clean-up goes by."""
        keys = ", ".join(
            f"({quote(each.dataset)}, {each.attempt}, {each.span.first}, {each.span.last})" for each in entries
        )
        changed = f"dataset IN {quote_all({each.dataset for each in entries})}"
        with self.db.engine.memory.updating(
            LOG, lambda old: old._replace(lines=old.lines | self._fetch(changed).lines)
        ):
            self.db.command(
                f"INSERT INTO {LOG} SELECT * REPLACE ({quote(context)} AS context) FROM {LOG} FINAL "
                f"WHERE {changed} AND (dataset, attempt, first_ledger, last_ledger) IN ({keys})"
            )

    def drop(self, datasets: Iterable[str], span: Span) -> None:
        """Hide what the datasets hold in a span. Garbage collection then frees the space."""
        attempt = self.new_attempt()
        self.record(Commit(dataset, attempt, span, Status.DROPPED) for dataset in datasets)

    def retract(self, span: Span) -> None:
        """Hide what every line of the log holds in a span, in one insert, and leave those ledgers as a gap."""
        attempt = self.new_attempt()
        self.record(Commit(line, attempt, span, Status.RETRACTED) for line in self._contents().lines)

    def read(self) -> Mapping[str, Ownership]:
        """The owners of every line of the log at one moment. A line that has no entry has none."""
        return _Owners((dataset, line.owners) for dataset, line in self._contents().lines.items())

    def owners(self, datasets: Iterable[str]) -> dict[str, Ownership]:
        return {dataset: line.owners for dataset, line in self.lines(datasets).items()}

    def entries(self, datasets: Iterable[str], near: Span = EVERY_LEDGER) -> list[Commit]:
        """The latest state of each entry that reaches into `near`, whatever its status."""
        return [entry for line in self.lines(datasets, near).values() for entry in line.entries(near)]

    def unfinished(self, dataset: str, status: Status) -> Ownership:
        """The spans whose latest entry is `failed`, or `processing`, and that nobody has completed."""
        return self.lines([dataset])[dataset].unfinished.where(lambda entry: entry.status == status)

    def lines(
        self, datasets: Iterable[str], near: Span = EVERY_LEDGER, older_than: float | None = None
    ) -> dict[str, Line]:
        """The line of each dataset. Entries that lie outside `near` may be left out. Age is in seconds."""
        names = list(datasets)
        if self.db.engine.is_shared or older_than is not None:
            reaches = f"first_ledger <= {near.last} AND last_ledger >= {near.first}"
            contents = self._fetch(f"dataset IN {quote_all(names)} AND {reaches} AND {_older_than(older_than)}")
        else:
            contents = self._contents()
        return {name: contents.lines.get(name, Line()) for name in names}

    def _contents(self) -> "_Contents":
        return self.db.engine.memory.recall(LOG, self._fetch)

    def _fetch(self, condition: str = "1") -> "_Contents":
        entries: dict[str, list[Commit | Pack]] = defaultdict(list)
        highest = 0
        rows = self.db.rows(render("statements/log.sql.j2", condition=condition), binary=True, settings=_SMALL_BLOCKS)
        unpack = cache(partial(array, "Q"))
        for row in rows:
            kind, (own_highest, is_stored, firsts, *numbers) = _kind(*row[:10]), row[10:]
            columns = [unpack(column) for column in numbers]
            if is_stored:
                entry = replace(kind, attempt=kind.attempt | own_highest, span=Span(columns[0][0], columns[0][-1] - 1))
                entries[kind.dataset].append(Pack(kind, *columns, entry=entry))
            else:
                entries[kind.dataset] += packed(kind, unpack(firsts), *columns)
            highest = max(highest, own_highest)
        return _Contents({dataset: Line(own) for dataset, own in entries.items()}, highest)


class _Contents(NamedTuple):
    lines: dict[str, Line]
    highest: int
    """Of all attempts, without the bit that sets excerpts apart."""

    def after(self, entries: list[Commit]) -> "_Contents":
        grouped: dict[str, list[Commit]] = defaultdict(list)
        for entry in entries:
            grouped[entry.dataset].append(entry)
        changed = {dataset: self.lines.get(dataset, Line()).after(own) for dataset, own in grouped.items()}
        return _Contents(self.lines | changed, max(self.highest, *(each.attempt & (COMPLETE - 1) for each in entries)))


def owners_among(entries: Iterable[Commit]) -> Ownership:
    return Line(entries).owners


def _older_than(seconds: float | None) -> str:
    return f"recorded_at <= now64(3) - toIntervalMillisecond({int(seconds * 1000)})" if seconds else "1"


def _as_stored(commit: Commit) -> Commit:
    # A file name that is not UTF-8 holds lone surrogates, which ClickHouse refuses in JSON.
    return replace(commit, worker=commit.worker or this_worker(), error=commit.error.encode(errors="replace").decode())


def _to_row(commit: Commit) -> list[Any]:
    key = [commit.dataset, commit.attempt, commit.span.first, commit.span.last]
    outcome = [commit.status, commit.rows, commit.source_attempt, commit.context, sorted(commit.parts)]
    return [*key, *outcome, commit.worker, commit.tries, commit.error, commit.error_code]


def _insert_sql(columns: str, rows: Iterable[list[Any]]) -> str:
    return f"INSERT INTO {LOG} ({columns}) FORMAT JSONCompactEachRow\n" + "\n".join(map(json.dumps, rows))


def _kind(top_bit: int, source_bit: int, tries: int, parts: list[bytes], *texts: bytes) -> Commit:
    """What some entries have in common. Of the attempts, that is the bits which set excerpts apart."""
    dataset, status, context, worker, error, error_code = (text.decode(errors="replace") for text in texts)
    names = frozenset(part.decode() for part in parts)
    return Commit(dataset, top_bit, Span(0, 0), status, 0, source_bit, context, names, worker, tries, error, error_code)


class Attempt:
    """One id for as long as a job can keep it, with commits that grow. Callers on several threads hold a lock."""

    def __init__(self, log: CommitLog, excerpt: bool = False) -> None:
        self._log = log
        self.id = log.new_attempt(excerpt)
        self._claimed: dict[str, Spans] = {}
        self._commits: list[Commit] = []

    def claim(self, spans: Spans, owners: Ownership, dataset: str = "") -> bool:
        """Takes the spans, unless this attempt has had any of them, or would not outrank their owners."""
        claimed = self._claimed.get(dataset, Spans())
        if claimed & spans or any(commit.attempt > self.id for _, commit in owners.within(spans).with_tombstones):
            return False
        self._claimed[dataset] = claimed | spans
        return True

    def commit(self, commits: list[Commit]) -> None:
        """Record the commits in one insert, each joined to those that it touches."""
        self._log.record(self.stage(commits))

    def stage(self, commits: list[Commit]) -> set[Commit]:
        """What to record for these commits. The caller records it, or else gives this attempt up."""
        before, self._commits = self._commits, _joined_up([*self._commits, *commits])
        return set(self._commits) - set(before)

    def restamped(self, commits: Iterable[Commit], context: str) -> None:
        """Follow the log, so that the next commit under this context still joins them."""
        keys = {(commit.dataset, commit.attempt, commit.span) for commit in commits}
        self._commits = [
            replace(own, context=context) if (own.dataset, own.attempt, own.span) in keys else own
            for own in self._commits
        ]


def grown(recorded: list[Commit], commits: Iterable[Commit]) -> set[Commit]:
    """What to record so that the commits join those that they touch, whichever process recorded them."""
    recorded = [replace(commit, worker="") for commit in recorded]
    return set(_joined_up([*recorded, *commits])) - set(recorded)


def _joined_up(commits: list[Commit]) -> list[Commit]:
    kept: list[Commit] = []
    for commit in sorted(commits, key=lambda commit: (commit.dataset, commit.attempt, commit.span)):
        kept.append(_joined(kept.pop(), commit) if kept and _continues(kept[-1], commit) else commit)
    return kept


def _continues(before: Commit, commit: Commit) -> bool:
    is_alike = replace(before, span=commit.span, rows=commit.rows, tries=commit.tries) == commit
    return is_alike and before.span.last + 1 == commit.span.first


def _joined(before: Commit, commit: Commit) -> Commit:
    span = Span(before.span.first, commit.span.last)
    return replace(commit, span=span, rows=before.rows + commit.rows, tries=max(before.tries, commit.tries))
