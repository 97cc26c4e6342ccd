"""What a long past costs: one more run of a cron job, after a month of one run a minute."""

import sys
from array import array

from tests.benchmarks.harness import FIRST_LEDGER, ROOT, Line, figure, replayed_lake, require, timed

RUNS = 43_200
MINUTE = 60_000 << 20
"""In attempts."""


def history(bench):
    lake, runs = replayed_lake(10), bench.scaled(RUNS)
    third = [_cron_run(bench, lake, FIRST_LEDGER + number) for number in range(3)][-1]
    timed(
        sys.executable,
        "-c",
        f"from {__name__} import plant; plant({str(bench.db)!r}, {runs})",
        variables={"PYTHONPATH": str(ROOT)},
    )
    later = _cron_run(bench, lake, FIRST_LEDGER + 3)
    require("count of ledgers", bench.count("ledgers"), runs + 4)
    whole = bench.rows("SELECT DISTINCT ledger FROM complete_through")
    require("ledger up to which every table is whole", whole, [(FIRST_LEDGER + 3,)])
    for job, unit, now, before in zip(
        (f"A cron run after {runs:,} others", "… peak memory"), ("s", "MB"), later, third, strict=True
    ):
        yield Line(job, now, unit, at_most=2 * before, baseline=f"the third run: {figure(before)} {unit}")


def _cron_run(bench, lake, ledger):
    steps = [bench.sidx("ingest", lake, "--from", ledger, "--to", ledger), bench.sidx("plugin", "backfill", "--all")]
    return sum(step.seconds for step in steps), max(step.megabytes for step in steps)


def plant(location, runs):
    """Add the headers and the log that earlier runs would have left, each of one synthetic ledger that holds nothing.

    As after compaction, the commits are in packs, but for those that do not fill one.
    """
    from sidx.chains.choosing import open_store
    from sidx.ranges import CommitLog, Span
    from sidx.ranges.cleanup import PACK_COMMITS
    from sidx.ranges.packs import Pack

    def earlier(attempt):
        return array("Q", range(attempt - runs * MINUTE, attempt, MINUTE) if attempt else [0] * runs)

    with open_store(location, None) as db:
        db.command(f"""
            INSERT INTO _ledgers (ledger, ledger_close_time, protocol, _attempt)
            SELECT ledger - number - 1, ledger_close_time - 60 * (number + 1), protocol, toUInt64(_attempt - age)
            FROM (SELECT number, toUInt64((number + 1) * {MINUTE}) AS age FROM numbers({runs})) AS runs
            CROSS JOIN (SELECT * FROM _ledgers WHERE ledger = {FIRST_LEDGER}) AS header
        """)
        log, edges = CommitLog(db), array("Q", range(FIRST_LEDGER - runs, FIRST_LEDGER + 1))
        for first in log.entries(log.read(), Span(FIRST_LEDGER, FIRST_LEDGER)):
            rows = array("Q", [first.dataset == "lake"] * runs)
            past = Pack(first, edges, earlier(first.attempt), earlier(first.source_attempt), rows)
            log.record_packs(past.pieces(PACK_COMMITS))
            log.record(past.commits(Span(FIRST_LEDGER - runs % PACK_COMMITS, FIRST_LEDGER)))
        db.command("OPTIMIZE TABLE _commits FINAL")
        db.command("ALTER TABLE _commits UPDATE recorded_at = now() - 3600 WHERE 1", {"mutations_sync": 1})
