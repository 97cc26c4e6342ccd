"""Point queries: one account's rows, or one transaction's, among millions."""

import time

from sidx.chains.choosing import open_store
from sidx_decoders.stellar import strkey
from tests.benchmarks.harness import FIRST_LEDGER, Line, figure, require, synthetic_lake


def lookups(bench):
    bench.ingest_afresh(synthetic_lake("sep41", bench.scaled(10_000_000), "transfer"))
    bench.sidx("plugin", "backfill", "sep41")
    with open_store(str(bench.db), None, read_only=True) as db:
        [(account, transaction)] = db.rows(
            f"SELECT `from`, tx_hash FROM sep41_movements WHERE ledger = {FIRST_LEDGER} AND startsWith(`from`, 'G') "
            "ORDER BY tx_index, event_index LIMIT 1"
        )
        topic = f"unhex('00000012{strkey.to_xdr(account).hex()}')"
        for table, subject, condition in (
            ("soroban_events", "account", f"topic_1_xdr = {topic} OR topic_2_xdr = {topic}"),
            ("soroban_events", "transaction", f"tx_hash = '{transaction}'"),
            ("sep41_movements", "account", f"`from` = '{account}' OR `to` = '{account}'"),
            ("sep41_movements", "transaction", f"tx_hash = '{transaction}'"),
        ):
            yield _lookup(db, table, subject, condition)


def _lookup(db, table, subject, condition):
    [(total,)] = db.rows(f"SELECT count() FROM {table}")
    sql = f"SELECT * FROM {table} WHERE {condition}"
    (found, read, seconds), (expected, all_read, all_seconds) = _run(db, sql, 1), _run(db, sql, 0)
    require(f"rows of one {subject}", found, expected or "at least one")
    job = f"One {subject}'s {found:,} of {total:,} rows in {table}, in {figure(seconds)} s"
    baseline = f"without the indexes: {figure(100 * all_read / total)}%, in {figure(all_seconds)} s"
    return Line(job, 100 * read / total, "% read", at_most=5, baseline=baseline)


def _run(db, sql, use_indexes):
    """The rows found, those in the granules that the engine picks to read, and the query's time."""
    settings = {"use_skip_indexes": use_indexes, "use_query_condition_cache": 0}
    started = time.perf_counter()
    found = len(db.rows(sql, binary=True, settings=settings))
    seconds = time.perf_counter() - started
    plan = db.rows(f"EXPLAIN ESTIMATE {sql}", settings=settings)
    return found, sum(rows for _, table, _, rows, _ in plan if table != "_commits"), seconds
