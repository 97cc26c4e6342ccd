"""Frees the space of rows that no reader can see any more. None of it needs a lock."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice

from sidx.database import Database, quote, quote_all
from sidx.errors import DatabaseError
from sidx.ranges.commits import Commit
from sidx.ranges.log import LOG, CommitLog, Line
from sidx.ranges.spans import Spans
from sidx.ranges.storage import count_rows
from sidx_decoders.sql.expr import identifier

GRACE_SECONDS = 600.0
"""A reader takes the owners first and the rows a moment later. This is far longer than that moment."""

SPENT_ENTRIES_KEPT = 100
"""Rewriting the log for fewer would cost more than reading them does."""

PACK_COMMITS = 1000
PACKS_AT_ONCE = 128
"""They take a few seconds. A log that has more to pack is left to the next runs."""

MERGE_PATIENCE_SECONDS = 120.0
IDLE_MUTATION_SECONDS = 5.0
"""A deletion that the engine has not begun after this long is waiting for room, which may never come."""

_POLL_SECONDS = 0.05
_ROOM_TO_REWRITE = 1.2
"""Times a part's size. The engine itself asks for 1.1."""
_ANY_SIZE = {"max_table_size_to_drop": 0, "max_partition_size_to_drop": 0}
_HOLDING_SUPERSEDED_PARTS = (
    "SELECT table FROM system.parts WHERE database = currentDatabase() AND NOT active "
    "GROUP BY table HAVING sum(bytes_on_disk) > 1000000 OR count() > 20"
)

logger = logging.getLogger(__name__)


@contextmanager
def leaving_for_later(work: str) -> Iterator[None]:
    """Turns a database error into a warning: clean-up that fails must not fail the job that it follows."""
    try:
        yield
    except DatabaseError as error:
        logger.warning("could not %s, which is left to a later run: %s", work, error)


def finish_merges(db: Database, patience: float = MERGE_PATIENCE_SECONDS) -> None:
    """Wait for the merges under way. The embedded engine drops them on exit, so short jobs would never end one."""
    if db.engine.is_shared:
        return
    deadline = time.monotonic() + patience
    while db.rows("SELECT 1 FROM system.merges LIMIT 1"):
        if time.monotonic() > deadline:
            logger.info("a merge of stored parts is left to a later run")
            return
        time.sleep(_POLL_SECONDS)
    for (table,) in db.rows(_HOLDING_SUPERSEDED_PARTS):
        _delete_superseded_parts(db, table)


def _delete_superseded_parts(db: Database, table: str) -> None:
    """Runs the embedded engine's cleaner, by dropping no partition. A short run would end before its turn."""
    if not db.engine.is_shared:
        with db.engine.memory.updating(table, lambda unchanged: unchanged):
            db.command(f"ALTER TABLE {identifier(table)} DROP PARTITION ID 'none'")


def drop_table(db: Database, name: str) -> None:
    """Drop a table of any size, and free its space at once: a short run would end before the engine did."""
    db.command(f"DROP TABLE IF EXISTS {name} SYNC", _ANY_SIZE)


def discard(db: Database, storage_names: Iterable[str], attempt: int, spans: Spans) -> None:
    """Delete rows that an attempt wrote and will never commit."""
    try:
        for name in storage_names:
            remove_rows(db, name, f"_attempt = {attempt} AND {spans.sql_filter()}")
    except DatabaseError as error:
        # The job's own error is the one to report, and whatever redoes these ledgers makes the rows garbage.
        logger.debug("could not delete the rows of a failed try: %s", error)


def collect_garbage(db: Database, lines: Mapping[str, str], grace: float = GRACE_SECONDS) -> None:
    """Delete the rows of ledgers that a higher attempt has owned for `grace` seconds, and then their entries.

    `lines` gives each storage table's line in the log.
    """
    with leaving_for_later(f"free the space of replaced rows of {', '.join(lines)}"):
        log = CommitLog(db)
        current, counts = log.lines(lines.values()), count_rows(db, list(lines), "1")
        due = {table: line for table, line in lines.items() if not _is_clean(current[line], counts[table])}
        settled = log.lines(due.values(), older_than=grace) if due else {}
        for table, line in due.items():
            if (garbage := settled[line].owners.outranked_sql()) != "0":
                remove_rows(db, table, garbage)
        spent = (line.spent for line in settled.values())
        _forget(db, [entry for entries in spent if len(entries) > SPENT_ENTRIES_KEPT for entry in entries])


def compact(db: Database, grace: float = GRACE_SECONDS) -> None:
    """Store each long run of adjacent commits as one entry. No commit changes, and so no ledger's owner does."""
    with leaving_for_later("compact the commit log"):
        log = CommitLog(db)
        is_long = f"SELECT dataset FROM {LOG} GROUP BY dataset HAVING count() >= {PACK_COMMITS}"
        lines = (log.lines([name], older_than=grace)[name] for (name,) in db.rows(is_long))
        runs = (run for line in lines for run in line.packs if not run.entry)
        if packs := list(islice((piece for run in runs for piece in run.pieces(PACK_COMMITS)), PACKS_AT_ONCE)):
            log.record_packs(packs)
            _forget(db, [commit for pack in packs for commit in pack.commits(pack.extent)])


def _is_clean(line: Line, stored_rows: int) -> bool:
    """Whether the table has just the rows that its owners wrote, and the line few spent entries. No row is read."""
    return stored_rows == line.owners.rows and not line.owners.partly_seen and len(line.spent) <= SPENT_ENTRIES_KEPT


def remove_rows(db: Database, table: str, condition: str) -> bool:
    """Drop the parts that hold nothing else, which needs no room, and rewrite the others. Tells whether all went."""
    if not (doomed := dict(db.rows(f"SELECT _part, count() FROM {table} WHERE {condition} GROUP BY _part"))):
        return True
    partitions: dict[str, dict[str, int]] = defaultdict(dict)
    is_touched = f"_partition_id IN {quote_all({part.partition('_')[0] for part in doomed})}"
    for partition, part, rows in db.rows(
        f"SELECT _partition_id, _part, count() FROM {table} WHERE {is_touched} GROUP BY ALL"
    ):
        if doomed.get(part) == rows and _dropped_part(db, table, part):
            del doomed[part]
        else:
            partitions[partition][part] = rows
    freed = [
        _rewrite(
            db, table, f"IN PARTITION ID {quote(partition)} WHERE {condition}", max(partitions[partition].values())
        )
        for partition in {part.partition("_")[0] for part in doomed} & partitions.keys()
    ]
    return all(freed)


def _dropped_part(db: Database, table: str, part: str) -> bool:
    try:
        db.command(f"ALTER TABLE {table} DROP PART {quote(part)}", _ANY_SIZE)
    except DatabaseError as error:
        # A merge has taken it, or it is a partition's latest insert by quorum, which can only be rewritten.
        if error.code not in ("NO_SUCH_DATA_PART", "PART_IS_TEMPORARILY_LOCKED", "NOT_IMPLEMENTED"):
            raise
        return False
    return True


def _rewrite(db: Database, table: str, clause: str, largest_part_rows: int) -> bool:
    # The size is worked out from the rows, because a user with rights on one database may not read `system.parts`.
    [(row_bytes, free)] = db.rows(
        "SELECT total_bytes / greatest(total_rows, 1), filesystemAvailable() FROM system.tables "
        f"WHERE database = currentDatabase() AND name = {quote(table)}"
    )
    if (needed := int(row_bytes * largest_part_rows * _ROOM_TO_REWRITE)) > free:
        logger.warning(
            "%s holds replaced rows, and freeing them needs %s free bytes for a moment", table, f"{needed:,}"
        )
        return False
    return _delete(db, table, clause)


def _delete(db: Database, table: str, clause: str) -> bool:
    """Deletes rows, and tells whether they went. Waits while the engine works, and cancels what it does not begin."""
    db.command(f"ALTER TABLE {table} DELETE {clause}", {"mutations_sync": 0})
    of_table = f"database = currentDatabase() AND table = {quote(table)}"
    progress = (
        f"SELECT (SELECT count() FROM system.mutations WHERE {of_table} AND NOT is_done), "
        f"(SELECT count() FROM system.merges WHERE {of_table})"
    )
    at_work = time.monotonic()
    while time.monotonic() - at_work < IDLE_MUTATION_SECONDS:
        try:
            [(waiting, running)] = db.rows(progress)
        except DatabaseError as error:
            if error.code != "ACCESS_DENIED":
                raise
            return False  # A server goes on by itself.
        if not waiting:
            _delete_superseded_parts(db, table)
            return True
        at_work = time.monotonic() if running else at_work
        time.sleep(_POLL_SECONDS / 5)
    db.command(f"KILL MUTATION WHERE {of_table}")
    logger.warning("%s holds replaced rows, which the database has not begun to delete. Is its disk too full?", table)
    return False


def _forget(db: Database, spent: list[Commit]) -> None:
    """Deletes up to the revision that was read, since a slow writer may have grown or committed an entry since."""
    if spent:
        keys = quote_all(f"{entry.dataset}:{entry.attempt}:{entry.span.first}" for entry in spent)
        key, beyond = "concat(dataset, ':', attempt, ':', first_ledger)", [entry.revision + 1 for entry in spent]
        limit = f"transform({key}, {keys}, {beyond}::Array(UInt64), toUInt64(0))"
        _delete(db, LOG, f"WHERE bitShiftLeft(toUInt64(toInt8(status)), 32) + last_ledger < {limit}")
