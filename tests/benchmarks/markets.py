"""The analysts' views: one address's rows on real ledgers, and trades and candles among millions of synthetic fills."""

import time
from dataclasses import replace

from sidx import Indexer
from sidx.ranges import CommitLog, Span
from sidx.ranges import Status as CommitStatus
from sidx.testing import builders as b
from tests.benchmarks.harness import FIRST_LEDGER, Line, figure, replayed_lake, require
from tests.markets.booth import USDC, XLM

FILLS_A_LEDGER = 80
_FILLS = f"""
INSERT INTO _classic_trades (
    ledger, ledger_close_time, tx_hash_bytes, tx_index, trader, sender, token_sold, amount_sold, token_bought,
    amount_bought, _attempt
)
WITH (
    SELECT groupArray(concat('G', substring(base32Encode(SHA512(toString(number))), 1, 55))) FROM numbers(200000)
) AS accounts
SELECT
    {FIRST_LEDGER} + intDiv(number, {FILLS_A_LEDGER}), 1800000000 + 5 * intDiv(number, {FILLS_A_LEDGER}),
    SHA256(toString(number)), number % {FILLS_A_LEDGER} + 1,
    accounts[intHash32(intDiv(number, 20)) % 200000 + 1] AS who, who,
    '{XLM}', 100000 + number % 9999, if(number % 10 = 0, '{USDC}', concat('C', toString(number % 2000))),
    20000 + number % 777, {{attempt}}
FROM numbers({{count}})
"""


def activity(bench):
    ledgers = bench.scaled(10_000)
    bench.ingest_afresh(replayed_lake(ledgers))
    bench.sidx("plugin", "backfill", "--all")
    with Indexer(bench.db) as indexer:
        [(who,)] = indexer.query("SELECT sender FROM phoenix_swaps ORDER BY ledger, tx_index LIMIT 1")
        rows, seconds = _timed(indexer, f"SELECT * FROM account_activity WHERE account = '{who}'")
        _, brief_seconds = _timed(indexer, f"SELECT ledger, table, role FROM account_activity WHERE account = '{who}'")
        by_hand, hand_seconds = _timed(indexer, " UNION ALL ".join(_mentions(indexer, who)))
    require("count of the address's rows", len(rows), sum(count for (count,) in by_hand) or "at least one")
    job = f"One address's {len(rows):,} rows in account_activity, on {ledgers:,} real ledgers with all plugins"
    yield Line(
        job, seconds, "s", at_most=1, baseline=f"counting them in each table's own view: {figure(hand_seconds)} s"
    )
    yield Line("… only their ledgers, tables and roles", brief_seconds, "s", at_most=1)


def _mentions(indexer, who):
    yield f"SELECT countIf(source = '{who}' OR fee_payer = '{who}') AS n FROM transactions"
    yield f"SELECT countIf(trader = '{who}') + countIf(maker = '{who}') AS n FROM classic_trades"
    protocols = [each for each in indexer.registry.protocols.values() if each.language.chain == "stellar"]
    for table in (table for protocol in protocols for table in protocol.tables):
        named = [
            f"has({f'`{each.name}`' if each.depth else f'[`{each.name}`]'}, '{who}')"
            for each in table.stored
            if each.item.is_address
        ]
        if named:
            yield f"SELECT toUInt64(sum({' + '.join(named)})) AS n FROM {table.name} WHERE ledger > 0"


def trades(bench):
    count = bench.scaled(10_000_000 // FILLS_A_LEDGER) * FILLS_A_LEDGER
    middle = FIRST_LEDGER + count // FILLS_A_LEDGER // 2
    with Indexer(bench.db) as indexer:
        indexer.ingest(b.write_lake(bench.scratch / "lake", b.Chain(first=FIRST_LEDGER - 1).add_empty(1)))
        indexer.backfill_all(
            name for name, each in indexer.registry.protocols.items() if each.language.chain == "stellar"
        )
        _plant(indexer.writer(), count)
        [(who,)] = indexer.query(f"SELECT trader FROM classic_trades WHERE ledger = {middle} LIMIT 1")
        for subject, condition in (("ledger", f"ledger = {middle}"), ("trader", f"trader = '{who}'")):
            raw, raw_seconds = _timed(indexer, f"SELECT ledger, amount_sold FROM classic_trades WHERE {condition}")
            for which, columns in (("plain", "ledger, amount_sold"), ("all", "*")):
                rows, seconds = _timed(indexer, f"SELECT {columns} FROM dex_trades WHERE {condition}")
                require(f"trades of one {subject}", len(rows), len(raw) or "at least one")
                job = f"One {subject}'s {len(rows):,} of {count:,} synthetic trades, with {which} columns"
                yield Line(job, seconds, "s", baseline=f"in classic_trades alone: {figure(raw_seconds)} s")
        candles = f"SELECT trades FROM dex_candles(base = '{XLM}', quote = '{USDC}', seconds = 3600)"
        rows, seconds = _timed(indexer, candles)
        require("trades in the candles", sum(trades for (trades,) in rows), count // 10)
        yield Line(f"Hourly candles of a pair with {count // 10:,} of them", seconds, "s")


def _plant(db, count):
    """Fills straight into the lake, since no builder makes millions."""
    log = CommitLog(db)
    attempt, span = log.new_attempt(), Span(FIRST_LEDGER, FIRST_LEDGER + count // FILLS_A_LEDGER - 1)
    db.command(_FILLS.format(attempt=attempt, count=count))
    first = [each for each in log.entries(["lake.classic_trades"]) if each.status == CommitStatus.COMMITTED]
    log.record(replace(each, attempt=attempt, span=span, rows=count) for each in first)


def _timed(indexer, sql):
    started = time.perf_counter()
    rows = list(indexer.query(sql))
    return rows, time.perf_counter() - started
