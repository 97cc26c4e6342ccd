"""Start-up, and the ways into the lake."""

import json
import statistics
import subprocess
import sys
from itertools import cycle, islice

from tests.benchmarks.harness import (
    FIRST_LEDGER,
    SIDX,
    Line,
    baseline,
    cached,
    earlier_figure,
    figure,
    ledger_files,
    memory,
    replayed_lake,
    require,
    timed,
)
from tests.shared import EVENTS, LEDGERS, SHARED
from tests.support import minio

EVENTS_AND_STORAGE = "--datasets", "soroban,classic,fees,calls,storage"
_ADDRESSES = {
    "transactions": "source",
    "classic_trades": "trader",
    "contract_invocations": "contract_id",
    "balance_changes": "holder",
}


def startup(bench):
    def median_seconds(*command):
        return statistics.median(timed(*command).seconds for _ in range(5))

    bare = f"bare Python: {figure(median_seconds(sys.executable, '-c', 'pass'))} s"
    for command in ("--help", "plugin list"):
        yield Line(f"sidx {command}", median_seconds(SIDX, *command.split()), "s", at_most=0.5, baseline=bare)


def tenfold(small, large):
    yield Line("… time for ten times the work", large.seconds / small.seconds, "x", at_most=11)
    yield Line("… memory for ten times the work", large.megabytes / small.megabytes, "x", at_most=1.5)


def ingest(bench):
    lake = replayed_lake(count := bench.scaled(10_000))
    sample = ledger_files(lake)[:10]
    zstd, sdk = count / baseline("zstd_alone", lake).seconds, len(sample) / baseline("stellar_sdk", *sample).seconds
    tenth = bench.ingest_afresh(lake, "--to", FIRST_LEDGER + count // 10 - 1, *EVENTS_AND_STORAGE)
    run = bench.ingest_afresh(lake, *EVENTS_AND_STORAGE)
    require("count of ledgers", bench.count("ledgers"), count)
    others = f"zstd alone: {figure(zstd)}; stellar-sdk, on one core: {figure(sdk)}"
    if earlier := bench.on_earlier_release():
        earlier.ingest_afresh(lake, "--to", FIRST_LEDGER)  # Compiles its scanner.
        others += earlier_figure(count / earlier.ingest_afresh(lake).seconds, 1130)
    yield Line(f"Ingest of {count:,} real ledgers", count / run.seconds, "ledgers/s", at_least=1300, baseline=others)
    yield memory(run, at_most=1500)
    yield from tenfold(tenth, run)
    yield from _every_dataset(bench, lake, count, f"events, calls and storage alone: {figure(count / run.seconds)}")


def _every_dataset(bench, lake, count, fewer):
    run = bench.ingest_afresh(lake)
    require("count of ledgers with transactions", bench.count("(SELECT DISTINCT ledger FROM transactions)"), count)
    yield Line("… with all datasets", count / run.seconds, "ledgers/s", at_least=800, baseline=fewer)
    yield memory(run, at_most=2000)
    opening = bench.sidx("query", "SELECT 1").seconds
    for table, column in _ADDRESSES.items():
        # No index can skip anything for the busiest address.
        [(address, rows)] = bench.rows(f"SELECT {column}, count() FROM {table} GROUP BY 1 ORDER BY 2 DESC LIMIT 1")
        sql = f"SELECT * FROM {table} WHERE {column} = '{address}' ORDER BY ledger DESC LIMIT 100"
        found = bench.sidx("query", sql, "--format", "jsonl")
        require(f"count of rows in {table}", len(found.output.splitlines()), min(int(rows), 100))
        job = f"… the busiest address's latest rows in {table}"
        yield Line(job, found.seconds, "s", at_most=1, baseline=f"`sidx query 'SELECT 1'`: {figure(opening)} s")


def s3(bench):
    yield from _local_bucket(bench)
    yield from _distant_bucket(bench)


def _local_bucket(bench):
    if not minio.PROGRAM.exists():
        print(minio.ABSENT, file=sys.stderr)
        return
    lake = replayed_lake(bench.scaled(10_000))
    paths = ledger_files(lake)[: (count := bench.scaled(5000))]
    with minio.running_minio(bench.scratch) as server:
        bucket = server.new_bucket()
        server.put(bucket, {str(path.relative_to(lake)): path for path in [*paths, lake / ".config.json"]})
        bare = (
            f"bare boto3 reads: {figure(count / baseline('boto3_reads', bucket, variables=server.variables).seconds)}"
        )
        run = bench.ingest_afresh(f"s3://{bucket}", *EVENTS_AND_STORAGE, variables=server.variables)
    require("count of ledgers", bench.count("ledgers"), count)
    yield Line(f"Ingest of {count:,} real ledgers from MinIO", count / run.seconds, "ledgers/s", 300, baseline=bare)
    yield memory(run)


def _distant_bucket(bench):
    """A bucket whose every reply takes 60 ms, as one in another region does."""
    lake = replayed_lake(count := bench.scaled(10_000))
    command = [sys.executable, SHARED / "tools" / "slow_bucket.py", lake, "--delay", "0.06"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            variables = minio.Minio(server.stdout.readline().strip()).variables
            bare = figure(count / baseline("boto3_reads", "lake", variables=variables).seconds)
            source = "s3://lake", *EVENTS_AND_STORAGE
            tenth = bench.ingest_afresh(*source, "--to", FIRST_LEDGER + count // 10 - 1, variables=variables)
            everything = bench.ingest_afresh("s3://lake", variables=variables)
            require("count of ledgers", bench.count("(SELECT DISTINCT ledger FROM transactions)"), count)
            run = bench.ingest_afresh(*source, variables=variables)
        finally:
            server.terminate()
            server.communicate()  # It prints its counts as it ends.
    require("count of ledgers", bench.count("ledgers"), count)
    job = f"Ingest of {count:,} real ledgers from a bucket 60 ms away"
    yield Line(job, count / run.seconds, "ledgers/s", 800, baseline=f"bare boto3 reads, 16 at a time: {bare}")
    yield memory(run, at_most=1500)
    yield from tenfold(tenth, run)
    yield Line("… with all datasets", count / everything.seconds, "ledgers/s")


def event_file(bench):
    path = _event_file(count := bench.scaled(1_000_000))
    tenth, run = bench.ingest_afresh(_event_file(count // 10)), bench.ingest_afresh(path)
    require("count of events", bench.count("soroban_events"), count)
    bare = f"json.loads alone: {figure(count / baseline('json_loads', path).seconds)}"
    yield Line(f"Import of {count:,} events from a file", count / run.seconds, "events/s", 100_000, baseline=bare)
    yield memory(run)
    yield from tenfold(tenth, run)


def scattered(bench):
    """One protocol's history, as an event file holds it: each ledger is a range of its own."""
    bench.ingest_afresh(_event_file(count := bench.scaled(200_000), per_ledger=1, stride=37))
    opening = f"`sidx query 'SELECT 1'`: {figure(bench.sidx('query', 'SELECT 1').seconds)} s"
    job = f"Backfill of {count:,} events in as many scattered ledgers"
    yield Line(job, bench.sidx("plugin", "backfill", "blend").seconds, "s", baseline=opening)
    run = bench.sidx("status")
    require("report of partial ledgers", f"partial: {count:,} ledgers" in run.output, True)
    yield Line("… status", run.seconds, "s", at_most=2, baseline=opening)


def _event_file(count, per_ledger=100, stride=1):
    """Blend's sample events, repeated at new positions."""

    def write(path):
        samples = [json.loads(line) for line in (EVENTS / "blend.jsonl").read_text().splitlines()]
        plain = [{key: value for key, value in sample.items() if not key.startswith("_")} for sample in samples]
        with path.open("w") as file:
            for number, event in enumerate(islice(cycle(plain), count)):
                ledger, tx = FIRST_LEDGER + number // per_ledger * stride, number % per_ledger + 1
                position = {"ledger": ledger, "transactionIndex": tx, "operationIndex": 0, "txHash": f"{number:064x}"}
                print(json.dumps(event | position | {"id": f"{ledger << 32 | tx << 12:019}-{0:010}"}), file=file)

    return cached(f"blend-{count}-{per_ledger}-{stride}.jsonl", write)


def storage(bench):
    bench.ingest_afresh(LEDGERS / "pubnet")
    events = bench.count("soroban_events")
    sizes = dict(bench.rows("SELECT table, sum(bytes_on_disk) FROM system.parts WHERE active GROUP BY table"))
    source_bytes = sum(path.stat().st_size for path in ledger_files(LEDGERS / "pubnet"))
    files = f"the zstd ledger files: {figure(source_bytes / events)}"
    [(indexes,)] = bench.rows(
        "SELECT sum(secondary_indices_compressed_bytes) FROM system.parts WHERE active AND table = '_soroban_events'"
    )
    stored = int(sizes["_soroban_events"])
    yield Line(f"Storage of {events:,} real events", (stored - int(indexes)) / events, "B/event", at_most=40)
    yield Line("… with their indexes", stored / events, "B/event")
    yield Line("… with all other tables", sum(map(int, sizes.values())) / events, "B/event", baseline=files)
