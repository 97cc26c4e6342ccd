"""Frees the space of rows that no reader can see any more. None of it needs a lock."""

import logging
import time
from collections.abc import Sequence

from sidx.database import Database, quote, quote_all
from sidx.ranges.commits import Commit, Status
from sidx.ranges.log import OWNING, CommitLog, owners_among
from sidx.ranges.ownership import Ownership, Segment, owner_sql
from sidx.ranges.spans import Spans

GRACE_SECONDS = 600.0
"""A reader takes the owners first and the rows a moment later. This is far longer than that moment."""

SPENT_ENTRIES_KEPT = 100
"""Rewriting the log for fewer would cost more than reading them does."""

MERGE_PATIENCE_SECONDS = 120.0
_MERGE_POLL_SECONDS = 0.05

logger = logging.getLogger(__name__)


def finish_merges(db: Database, patience: float = MERGE_PATIENCE_SECONDS) -> None:
    """Wait for the merges under way. The embedded engine drops them on exit, so short jobs would never end one."""
    deadline = time.monotonic() + patience
    while not db.engine.is_shared and db.rows("SELECT 1 FROM system.merges LIMIT 1"):
        if time.monotonic() > deadline:
            logger.info("a merge of stored parts is left to a later run")
            return
        time.sleep(_MERGE_POLL_SECONDS)


def collect_garbage(
    db: Database, dataset: str, storage_names: Sequence[str], grace: float = GRACE_SECONDS, witness: str | None = None
) -> None:
    """Delete the rows of ledgers that a higher attempt has owned for `grace` seconds.

    A `witness` is a small table among them that every attempt writes first. It tells where to look in the others.
    """
    entries = CommitLog(db).entries([dataset], older_than=grace)
    owners = owners_among(entries)
    if not owners.with_tombstones:
        return
    garbage = _outranked(owners.with_tombstones)
    suspects = _partitions(db, witness, garbage) if witness else None
    if suspects != []:
        scope = f"_partition_id IN {quote_all(suspects)} AND " if suspects else ""
        for name in sorted(storage_names, key=lambda name: name == witness):
            for partition in _partitions(db, name, scope + garbage):
                _delete(db, name, f"IN PARTITION ID {quote(partition)} WHERE {garbage}")
    _forget(db, dataset, _spent(entries, owners))


def _outranked(segments: list[Segment]) -> str:
    """All literals: in chdb a mutation with a subquery fails, outlives a restart and blocks later ones."""
    return f"ledger BETWEEN {segments[0][0].first} AND {segments[-1][0].last} AND _attempt < {owner_sql(segments)}"


def _partitions(db: Database, table: str, condition: str) -> list[str]:
    return [partition for (partition,) in db.rows(f"SELECT DISTINCT _partition_id FROM {table} WHERE {condition}")]


def _delete(db: Database, table: str, clause: str) -> None:
    db.command(f"ALTER TABLE {table} DELETE {clause} SETTINGS mutations_sync = 1")


def _spent(entries: list[Commit], owners: Ownership) -> list[Commit]:
    """Commits that own nothing any more, and news of spans that have been settled since."""
    owning = {commit for _, commit in owners.with_tombstones}
    settled = owners.complete | owners.dropped
    return [
        entry
        for entry in entries
        if entry not in owning and (entry.status in OWNING or Spans([entry.span]) & settled == Spans([entry.span]))
    ]


def _forget(db: Database, dataset: str, spent: list[Commit]) -> None:
    """Deletes up to the revision that was read, since a slow writer may have grown or committed an entry since."""
    if len(spent) <= SPENT_ENTRIES_KEPT:
        return
    keys = quote_all(f"{entry.attempt}:{entry.span.first}" for entry in spent)
    beyond = [(list(Status).index(Status(entry.status)) << 32) + entry.span.last + 1 for entry in spent]
    key = "concat(toString(attempt), ':', toString(first_ledger))"
    limit = f"transform({key}, {keys}, {beyond}::Array(UInt64), toUInt64(0))"
    _delete(db, "indexing_state", f"WHERE dataset = {quote(dataset)} AND revision < {limit}")
