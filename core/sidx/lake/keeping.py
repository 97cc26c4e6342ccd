"""Copies the rows that outlive `--keep` into tables of their own, where they keep their attempts."""

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from sidx.chain import LakeTable
from sidx.lake.batches import Batch
from sidx.lake.coverage import Coverage
from sidx.lake.state import KEPT, Lake, kept_line
from sidx.ranges import (
    Commit,
    CommitLog,
    Ownership,
    Span,
    Spans,
    Status,
    count_by_span,
    grown,
    owners_among,
    require_rows,
)
from sidx.ranges.positions import TOID, ledger_of
from sidx.store import Store
from sidx.store.tables import kept_name, kept_sql
from sidx_decoders.sql.render import expression

COMMIT_SECONDS = 5
"""A long search commits so often."""

_TOID = expression(TOID)


def kept_tables(db: Store) -> list[LakeTable]:
    return [table for table in db.chain.tables if table.kept]


def create_tables(db: Store) -> None:
    for table in kept_tables(db):
        db.command(kept_sql(table, db.engine_prefix))


def keep(db: Store, lake: Lake, spans: Spans, operations: Collection[int], marks: frozenset[str]) -> set[Commit]:
    """Copy these operations, by TOID, and what the tables always keep. Record the commits with the tombstones."""
    expiring, rules = lake.within(spans), {table: table.kept for table in db.chain.tables if table.kept}
    toids = set(operations)
    for table, rule in rules.items():
        if rule.operations_with:
            toids |= {toid for (toid,) in db.rows(expiring.select(table.storage, _TOID, rule.operations_with))}
    chosen = f"ledger IN {sorted(set(map(ledger_of, toids)))} AND {_TOID} IN {sorted(toids)}"
    for table, rule in rules.items():
        if rule.all_but:
            _keep_all_but(db, table, rule.all_but, lake, spans)
        elif toids:
            db.command(f"INSERT INTO {kept_name(table.storage)} {expiring.select(table.storage, '*', chosen)}")
    return _commits(db, expiring, marks)


def keep_found(
    db: Store, found: Iterable[tuple[Span, Batch]], parts: frozenset[str], should_stop: Callable[[], bool]
) -> Spans:
    """Store the events that a source found in ledgers which the lake lacks. After a failure, those before it stay."""
    create_tables(db)
    log, events = CommitLog(db), db.chain.events
    attempt, storage = log.new_attempt(), kept_name(events.storage)
    stored, committed, rows, due = Spans(), Spans(), dict[int, int](), time.monotonic() + COMMIT_SECONDS

    def commit(span: Span) -> list[Commit]:
        count = sum(each for ledger, each in rows.items() if ledger in span)
        require_rows(db, {f"{storage} FINAL": count}, f"_attempt = {attempt} AND {Spans([span]).sql_filter()}")
        statuses = {each: Status.COMMITTED if each is events else Status.RETRACTED for each in kept_tables(db)}
        own = [Commit(kept_line(table.line), attempt, span, status) for table, status in statuses.items()]
        return [Commit(KEPT, attempt, span, rows=count, parts=parts), *own]

    try:
        for span, batch in found:
            rows |= batch.store(db, storage, attempt, {})
            stored |= Spans([span])
            if should_stop():
                break
            if time.monotonic() > due:
                log.record([each for span in stored - committed for each in commit(span)])
                committed, rows, due = stored, {}, time.monotonic() + COMMIT_SECONDS
    finally:
        log.record([each for span in stored - committed for each in commit(span)])
    return stored


def count_kept(db: Store, headers: Ownership, owners: dict[LakeTable, Ownership]) -> dict[int, int]:
    """The kept rows of all tables in each of the headers' spans, by its first ledger."""
    ledgers = " UNION ALL ".join(
        f"SELECT ledger FROM {kept_name(table.storage)} FINAL WHERE {owned.sql_filter()}"
        for table, owned in owners.items()
    )
    return count_by_span(db, ledgers, headers)


def _commits(db: Store, expiring: Lake, marks: frozenset[str]) -> set[Commit]:
    """The line `kept` counts the rows of all tables. Each table's own line only says whose rows they are."""
    owners = {table: expiring.owners(table.storage) for table in kept_tables(db)}
    rows = count_kept(db, expiring.headers, owners)
    commits = [
        replace(commit, dataset=KEPT, span=span, rows=rows.get(span.first, 0), parts=commit.parts | marks, worker="")
        for span, commit in expiring.headers
    ]
    recorded = CommitLog(db).entries([KEPT, *(kept_line(table.line) for table in owners)])
    for table, owned in owners.items():
        line = kept_line(table.line)
        commits += [Commit(line, each.attempt, span) for span, each in owned]
        # A ledger that was kept before may have been loaded again without this table.
        outdated = owners_among(entry for entry in recorded if entry.dataset == line).spans - owned.spans
        commits += [
            Commit(line, each.attempt, span, Status.RETRACTED) for span, each in expiring.headers.within(outdated)
        ]
    return grown(recorded, commits)


def _keep_all_but(db: Store, table: LakeTable, is_repeat: str, lake: Lake, spans: Spans) -> None:
    """Of the rows that repeat what is known, one for each contract in each run of complete ledgers says it all."""
    subject = f"(contract_id, roundDown(ledger, {Coverage(db, lake.with_kept()).run_starts}))"
    kept, earlier = kept_name(table.storage), lake.within(Spans.between(last=spans.first)).kept_owners(table.storage)
    known = f"SELECT {subject} FROM {kept} WHERE {is_repeat} AND {earlier.sql_filter()}"
    rows = lake.within(spans).select(table.storage, "*", f"NOT ({is_repeat} AND {subject} IN ({known}))")
    rest = [part for part in table.key if part not in table.order_by]
    db.command(
        f"INSERT INTO {kept} {rows} ORDER BY {', '.join(table.order_by)} "
        f"LIMIT 1 BY {', '.join([subject, f'if({is_repeat}, 0, {_TOID})', *rest])}"
    )
