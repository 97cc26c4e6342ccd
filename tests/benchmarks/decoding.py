"""Backfills and exports, on lakes of synthetic events."""

from functools import partial
from typing import NamedTuple

from tests.benchmarks.harness import (
    EARLIER_PLUGINS,
    FIRST_LEDGER,
    Line,
    baseline,
    earlier_figure,
    event_count,
    figure,
    memory,
    replayed_lake,
    require,
    synthetic_lake,
    truth,
)
from tests.benchmarks.loading import tenfold

MONEY_MARKET = "pool.supply,pool.supply_collateral,pool.withdraw_collateral,pool.borrow,pool.repay"
# In every row, and in no header.
_CLOSE_YEAR = b"2026-"


class Load(NamedTuple):
    events_per_second: int = 300_000
    only: str | None = None
    events: int = 5_000_000


LOADS = {
    "blend": Load(2_000_000, MONEY_MARKET, 10_000_000),
    "soroswap": Load(650_000, "swap,sync"),
    "sep41": Load(600_000, "transfer"),
    "aquarius": Load(400_000, "trade"),
    **dict.fromkeys(["phoenix", "defindex", "sorocredit", "cctp", "rozo", "comet", "reflector", "redstone"], Load()),
}
# What a lake's truth.json holds: event names, with their counts and the sums of their first amounts.
TOTALS = {
    "blend": "SELECT 'pool.' || action, count(), sum(amount) FROM blend_actions GROUP BY action",
    "soroswap": "SELECT 'swap' AS name, count() AS events, sum(amount_0_in) AS total FROM soroswap_swaps "
    "UNION ALL SELECT 'sync', count(), sum(new_reserve_0) FROM soroswap_reserves",
    "sep41": "SELECT kind, count(), sum(amount) FROM sep41_movements GROUP BY kind",
    "aquarius": "SELECT 'trade', count(), sum(in_amount) FROM aquarius_trades",
    "comet": "SELECT 'swap', count(), sum(amount_in) FROM comet_swaps",
}


def _lake(bench, protocol):
    """Each protocol has ledgers of its own, so that the lakes can be loaded together."""
    load, first = LOADS[protocol], FIRST_LEDGER + 20_000 * list(LOADS).index(protocol)
    return synthetic_lake(protocol, bench.scaled(load.events), load.only, first)


def check_totals(bench, protocol, lake):
    require("count of events in the lake", bench.count("soroban_events"), event_count(lake))
    if sql := TOTALS.get(protocol):
        totals = {name: (int(count), int(total)) for name, count, total in bench.rows(sql)}
        require("totals", totals, truth(lake))


def backfill(bench, protocol):
    bench.ingest_afresh(lake := _lake(bench, protocol))
    run, count = bench.sidx("plugin", "backfill", protocol), event_count(lake)
    check_totals(bench, protocol, lake)
    failures, copy = bench.count("decode_failures"), baseline("copy_events", bench.db)
    job = f"Backfill of {count:,} {protocol} events" + (f", {failures:,} in decode_failures" if failures else "")
    plain = f"a plain copy: {figure(count / copy.seconds)}"
    if protocol == "blend" and (earlier := bench.on_earlier_release()):
        earlier.ingest_afresh(lake)
        plain += earlier_figure(count / earlier.sidx("plugin", "backfill", protocol).seconds, 1_500_000)
    yield Line(job, count / run.seconds, "events/s", LOADS[protocol].events_per_second, baseline=plain)
    yield memory(run, at_most=2000)
    if protocol == "blend":
        yield Line("… time beside the copy", run.seconds / copy.seconds, "x", at_most=3)
        bench.ingest_afresh(lake, "--to", FIRST_LEDGER + count // 10_000)
        yield from tenfold(bench.sidx("plugin", "backfill", protocol), run)


BACKFILLS = {protocol: partial(backfill, protocol=protocol) for protocol in LOADS}


def real_ledgers(bench):
    """Every plugin on what no benchmark of its own has: calls, storage, routers, and mostly other contracts' events."""
    bench.ingest_afresh(lake := replayed_lake(bench.scaled(10_000)))
    run, events = bench.sidx("plugin", "backfill", "--all"), bench.count("soroban_events")
    require("count of failures", bench.count("decode_failures"), 0)
    require("count of fees", bench.count("sep41_tx_fees"), bench.count("soroban_events WHERE topic_0_sym = 'fee'"))
    plain = f"a plain copy: {figure(events / baseline('copy_events', bench.db).seconds)}"
    if earlier := bench.on_earlier_release():
        earlier.ingest_afresh(lake)
        plain += earlier_figure(events / earlier.sidx("plugin", "backfill", *EARLIER_PLUGINS).seconds, 662_000)
    job = f"Backfill of all plugins on {events:,} real events"
    yield Line(job, events / run.seconds, "events/s", at_least=900_000, baseline=plain)
    yield memory(run, at_most=2000)


def large_lake(bench):
    rare = synthetic_lake("comet", bench.scaled(10_000), first=FIRST_LEDGER - 1000, per_ledger=100)
    bench.ingest_afresh(rare, *(_lake(bench, protocol) for protocol in list(LOADS)[:9]))
    job = f"Backfill of {event_count(rare):,} events, in a lake of {bench.count('soroban_events'):,}"
    opening = f"`sidx query 'SELECT 1'`: {figure(bench.sidx('query', 'SELECT 1').seconds)} s"
    yield Line(job, bench.sidx("plugin", "backfill", "comet").seconds, "s", at_most=3, baseline=opening)
    require("count of swaps", bench.count("comet_swaps"), event_count(rare))
    bench.sidx("plugin", "backfill", "blend")
    for job, command in (("… a backfill with nothing to do", "plugin backfill comet blend"), ("… status", "status")):
        yield Line(job, bench.sidx(*command.split()).seconds, "s", at_most=2, baseline=opening)


def export(bench):
    bench.ingest_afresh(lake := _lake(bench, "blend"))
    bench.sidx("plugin", "backfill", "blend")
    sql, count, path = "SELECT * FROM blend_actions", event_count(lake), bench.scratch / "export"
    for name, engine_format in {"csv": "CSV", "jsonl": "JSONEachRow", "parquet": "Parquet", "table": "TSV"}.items():
        seconds = baseline("engine_export", bench.db, sql, engine_format, path).seconds
        bare = f"the engine's {engine_format}: {figure(count / seconds)}"
        path.unlink()
        run = bench.sidx("query", sql, "--format", name, "--output", path)
        require(f"count of rows in {name}", _rows_in(path, name), count)
        path.unlink()
        yield Line(f"Export of {count:,} rows as {name}", count / run.seconds, "rows/s", baseline=bare)
        yield memory(run, at_most=1000)


def _rows_in(path, name):
    if name == "parquet":
        import pyarrow.parquet

        return pyarrow.parquet.read_metadata(path).num_rows
    with path.open("rb") as file:
        return sum(_CLOSE_YEAR in line for line in file)
