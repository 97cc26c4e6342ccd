"""The commands that have no benchmark of their own, and each call of the Python API, on a small and a large lake."""

import json
import shutil
import sys
from pathlib import Path

from tests.benchmarks.decoding import LOADS, MONEY_MARKET, check_totals
from tests.benchmarks.harness import (
    FIRST_LEDGER,
    Line,
    baseline,
    event_count,
    figure,
    ledger_files,
    require,
    synthetic_lake,
    timed,
    truth,
)

SMALL_LAKE = 40_000
MOST_ROWS_IN_MEMORY = 1_000_000
SCAN = "SELECT sum(cityHash64(topic_1_xdr, topic_2_xdr, body_xdr)) FROM soroban_events GROUP BY topic_0_xdr"


class Timer:
    """Runs jobs on inputs of one size, and makes their lines."""

    def __init__(self, bench, size=""):
        self.bench, self.size = bench, size and f", {size}"
        self.beside = ""

    def compare_with(self, what, run):
        self.beside = f"{what}: {figure(run.seconds)} s"

    def command(self, words, *arguments, says, variables=None):
        run = self.bench.sidx(*words.split(), *arguments, variables=variables)
        require(f"output of `sidx {words}`", says if says in run.output else run.output[-500:], says)
        return self._line(f"`sidx {words}`", run.seconds, run)

    def call(self, name, *arguments, gives):
        owner, _, function = name.rpartition(".")
        run = timed(sys.executable, "-P", Path(__file__).with_name("calls.py"), function, self.bench.db, *arguments)
        seconds, result = json.loads(run.output)
        require(f"result of {name}", result, gives)
        return self._line(f"`{owner or 'Indexer'}.{function}`", seconds, run)

    def _line(self, job, seconds, run):
        return Line(job + self.size, seconds, f"s, {figure(run.megabytes)} MB", baseline=self.beside)


def commands(bench):
    yield from _without_a_lake(bench)
    for count in (10, 2000):
        yield from _test_kit(bench, count)
    for events in sorted({SMALL_LAKE, max(SMALL_LAKE, bench.scaled(LOADS["blend"].events))}):
        lake = synthetic_lake("blend", events, MONEY_MARKET)
        timer = Timer(bench, f"{event_count(lake):,} events")
        shutil.rmtree(bench.db, ignore_errors=True)
        for jobs in (_writing, _reporting, _authoring, _querying):
            yield from jobs(timer, lake)


def _without_a_lake(bench):
    timer, folder = Timer(bench), bench.scratch
    timer.compare_with("starting the engine", _engine_start())
    yield timer.command("demo", says="blend: decoded", variables={"TMPDIR": str(folder)})
    yield timer.command("plugin show", "blend", says="blend_actions: ")
    yield timer.command("plugin sql", "blend", says="INSERT INTO")
    yield timer.call("plugin_sql", gives=True)
    yield timer.command("plugin docs", "blend", "--out", folder / "pages", says="blend.md")
    yield timer.call("plugin_docs", folder / "pages", gives=True)
    yield timer.command("plugin new", "starter", "--dir", folder / "starter", says="starter_deposit   1 row")
    yield timer.command("plugin check", "blend", says="no problem found")


def _test_kit(bench, count):
    timer, folder = Timer(bench, f"{count:,} events"), bench.scratch / f"built-{count}"
    timer.compare_with("starting the engine", _engine_start())
    yield timer.call("builders.write_lake", folder, count, gives=count)
    yield timer.call("testing.decode", folder, gives=count)
    yield timer.call("testing.decode_cases", count, gives=count)


def _writing(timer, lake):
    """The last six ledgers are left for two repairs, each of a gap of one, and for `follow`."""
    bench, ledgers = timer.bench, len(ledger_files(lake))
    last = FIRST_LEDGER + ledgers - 1
    timer.compare_with("zstd alone", baseline("zstd_alone", lake))
    yield timer.call("ingest", lake, last - 6, gives=ledgers - 6)
    _compare_with_scan(timer)
    yield timer.call("backfill", gives=ledgers - 6)
    bench.sidx("ingest", lake, "--from", last - 4, "--to", last - 4)
    yield timer.command("repair", lake, says=f"Loaded 1 ledger ({last - 5})")
    bench.sidx("ingest", lake, "--from", last - 2, "--to", last - 2)
    yield timer.call("repair", lake, gives=1)
    _compare_with_opening(timer)
    yield timer.call("follow", lake, last, gives=last)
    check_totals(bench, "blend", lake)


def _reporting(timer, lake):
    _compare_with_opening(timer)
    yield timer.command("status --json", says=f'"events": {event_count(lake)},')
    yield timer.call("status", gives=event_count(lake))
    _compare_with_scan(timer)
    yield timer.command("validate", says="No gaps or damage")
    yield timer.call("validate", gives=True)


def _authoring(timer, lake):
    """All events are one contract's, and each name has one shape. They all come from calls of one function."""
    [(contract,)] = timer.bench.rows("SELECT DISTINCT contract_id FROM soroban_events")
    events, names, folder = event_count(lake), len(truth(lake)), timer.bench.scratch / lake.name
    _compare_with_scan(timer)
    yield timer.command("inspect", contract, says=f"{events:,} events in {names} shapes")
    yield timer.call("inspect", contract, gives=events)
    yield timer.command("plugin new --contract", contract, "made", "--dir", folder / "new", says="made_repay")
    yield timer.call("new_plugin", folder / "new_plugin", contract, gives=names + 1)
    yield timer.command("plugin check", "blend", says="no problem found")
    yield timer.call("check_plugin", gives=0)
    yield timer.command("plugin capture", "blend", "--dir", folder / "capture", says=f"Wrote {names} operations")
    yield timer.call("capture_fixtures", folder / "capture_fixtures", gives=names)


def _querying(timer, lake):
    count = min(event_count(lake), MOST_ROWS_IN_MEMORY)
    timer, sql = Timer(timer.bench, f"{count:,} rows"), f"SELECT * FROM blend_actions LIMIT {count}"
    path = timer.bench.scratch / f"rows-{count}"
    path.unlink(missing_ok=True)
    timer.compare_with("the engine's Arrow file", baseline("engine_export", timer.bench.db, sql, "Arrow", path))
    for form in ("rows", "batches", "arrow", "pandas"):
        yield timer.call(f"Result.{form}", sql, gives=count)
    yield timer.call("Result.write", sql, path.with_suffix(".parquet"), gives=count)


def _engine_start():
    return timed(sys.executable, "-c", "import chdb; chdb.query('SELECT 1')")


def _compare_with_opening(timer):
    timer.compare_with("`sidx query 'SELECT 1'`", timer.bench.sidx("query", "SELECT 1"))


def _compare_with_scan(timer):
    timer.compare_with("a query that reads every event", timer.bench.sidx("query", SCAN))
