"""What a long past costs: one more run of a cron job, after a month of one run a minute."""

import sys

from tests.benchmarks.harness import FIRST_LEDGER, ROOT, Line, figure, replayed_lake, require, timed

RUNS = 43_200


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
    """Give the database the log and the headers of earlier runs, each of one synthetic ledger that holds nothing."""
    from sidx.database import Database

    age = f"(toUInt64(number + 1) * {60_000 << 20})"
    earlier = f"FROM numbers({runs}) AS runs CROSS JOIN"
    with Database.open(location, None) as db:
        db.command(f"""
            INSERT INTO _ledgers (ledger, ledger_close_time, protocol, _attempt)
            SELECT ledger - number - 1, ledger_close_time - 60 * (number + 1), protocol, toUInt64(_attempt - {age})
            {earlier} (SELECT * FROM _ledgers WHERE ledger = {FIRST_LEDGER}) AS header
        """)
        db.command(f"""
            INSERT INTO _commits
                (dataset, attempt, first_ledger, last_ledger, status, rows, source_attempt, context, parts, worker,
                tries, recorded_at)
            SELECT
                dataset, toUInt64(attempt - {age}), first_ledger - number - 1, first_ledger - number - 1, status,
                dataset = 'lake', if(source_attempt > 0, toUInt64(source_attempt - {age}), 0), context, parts,
                concat('host:', number), tries, recorded_at - toIntervalMinute(number + 1)
            {earlier} (SELECT * FROM _commits FINAL WHERE first_ledger = {FIRST_LEDGER}) AS entry
        """)
        db.command("OPTIMIZE TABLE _commits FINAL")
