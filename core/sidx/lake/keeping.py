"""Copies the rows that outlive `--keep` into tables of their own, where they keep their attempts."""

from collections.abc import Collection
from dataclasses import replace

from sidx.chains.stellar.code import IS_UPGRADE
from sidx.database import Database
from sidx.lake.state import Lake
from sidx.lake.tables import CALLS, CONTRACT_STORAGE, EVENTS, KEPT, VERSIONS, kept_name
from sidx.ranges import Commit, CommitLog, Ownership, Spans, count_by_span, grown
from sidx.ranges.positions import TOID, ledger_of
from sidx_decoders.sql.render import expression
from sidx_templates import render

KEYS = {
    EVENTS: "event_index",
    CALLS: "function",
    CONTRACT_STORAGE: "change_index",
    VERSIONS: "isNull(tag), ifNull(tag, ''), previous_executable, executable",
}
"""For each table of which rows are kept, what tells apart those of one contract in one operation."""

_TOID = expression(TOID)


def create_tables(db: Database) -> None:
    for table, key in KEYS.items():
        db.command(
            render("ddl/kept.sql.j2", name=kept_name(table), like=table, key=key, engine_prefix=db.engine_prefix)
        )


def keep(db: Database, lake: Lake, spans: Spans, operations: Collection[int], marks: frozenset[str]) -> set[Commit]:
    """Copy these operations, by TOID, and all that tells which code ran. Record the commits with the tombstones."""
    expiring = lake.within(spans)
    upgrades = {toid for (toid,) in db.rows(expiring.select(EVENTS, _TOID, IS_UPGRADE))}
    if toids := sorted(upgrades.union(operations)):
        chosen = f"ledger IN {sorted(set(map(ledger_of, toids)))} AND {_TOID} IN {toids}"
        for table in (EVENTS, CALLS, CONTRACT_STORAGE):
            db.command(f"INSERT INTO {kept_name(table)} {expiring.select(table, '*', chosen)}")
    _keep_versions(db, lake, expiring.headers)
    rows = count_kept(db, expiring.headers)
    commits = [
        replace(commit, dataset=KEPT, span=span, rows=rows.get(span.first, 0), parts=commit.parts | marks, worker="")
        for span, commit in expiring.headers
    ]
    return grown(CommitLog(db).entries([KEPT]), commits)


def count_kept(db: Database, owners: Ownership) -> dict[int, int]:
    """The kept rows of each of the owners' spans, by its first ledger."""
    ledgers = " UNION ALL ".join(
        f"SELECT ledger FROM {kept_name(table)} FINAL WHERE {owners.sql_filter()}" for table in KEYS
    )
    return count_by_span(db, ledgers, owners)


def _keep_versions(db: Database, lake: Lake, expiring: Ownership) -> None:
    """Every change, and one sighting of each contract in each run of complete ledgers, where it says all the rest."""
    subject = f"(contract_id, roundDown(ledger, {[0, *(run.first for run in lake.with_kept().readable.complete)]}))"
    earlier = lake.kept.within(Spans.between(last=expiring.spans.first))
    is_sighting = "(tag IS NULL AND previous_executable = executable)"
    known = f"SELECT {subject} FROM {kept_name(VERSIONS)} WHERE tag IS NULL AND {earlier.sql_filter()}"
    db.command(
        f"INSERT INTO {kept_name(VERSIONS)} SELECT * FROM {VERSIONS} "
        f"WHERE {expiring.sql_filter()} AND NOT ({is_sighting} AND {subject} IN ({known})) "
        f"ORDER BY contract_id, ledger, tx_index, op_index "
        f"LIMIT 1 BY {subject}, if({is_sighting}, 0, {_TOID}), {KEYS[VERSIONS]}"
    )
