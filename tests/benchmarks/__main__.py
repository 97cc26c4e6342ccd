"""Times the installed `sidx` beside its baselines, and prints one table. It fails on a wrong result, not a slow one."""

import argparse
import multiprocessing
import os
import platform
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.benchmarks import (
    commands,
    decoding,
    evm,
    evm_decoding,
    exports,
    history,
    live,
    loading,
    lookups,
    markets,
    members,
    only,
    parsers,
    paths,
    serving,
    snapshots,
    state,
    streaming,
    values,
)
from tests.benchmarks.harness import CACHE, Bench, BenchmarkError, ledger_files
from tests.shared import LEDGERS, SHARED

BENCHMARKS = {
    "startup": loading.startup,
    "ingest": loading.ingest,
    "storage": loading.storage,
    "event-file": loading.event_file,
    "scattered": loading.scattered,
    "s3": loading.s3,
    "snapshot": snapshots.snapshot,
    **decoding.BACKFILLS,
    "real-ledgers": decoding.real_ledgers,
    "every-parser": parsers.every_parser,
    "large-lake": decoding.large_lake,
    "history": history.history,
    "lookups": lookups.lookups,
    "activity": markets.activity,
    "trades": markets.trades,
    "latest": state.latest,
    "balances": state.balances,
    "members": members.members,
    "scval-json": values.scval_json,
    "export": decoding.export,
    "only": only.seven_days,
    "lake-export": exports.lake_export,
    "commands": commands.commands,
    "live": live.live,
    "live-everything": live.live_everything,
    "serve": serving.serve,
    "paths": paths.paths,
    "stream": streaming.stream,
    "evm-ingest": evm.ingest,
    "evm-live": evm.live,
    "erc20": evm_decoding.erc20,
    "many-pairs": evm_decoding.many_pairs,
}


def parse_arguments():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(BENCHMARKS)}")
    parser.add_argument(
        "--scale", type=float, default=1, help="share of the full inputs, for which the targets are set"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"{', '.join(unknown)}: choose among {', '.join(BENCHMARKS)}")
    if not SHARED.is_dir():
        parser.error("the benchmarks make their inputs from the real samples in ../shared, which are absent")
    return arguments


def compile_scanner(bench):
    """It happens once for each installation, so no benchmark is charged for it."""
    bench.ingest_afresh(ledger_files(LEDGERS / "pubnet")[0])
    yield from ()


def measure(name, benchmark, scale):
    rows = []
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        try:
            for line in benchmark(Bench(scale, Path(scratch))):
                print("  " + "  ".join(line.cells()), file=sys.stderr)
                rows.append(line.cells())
        except BenchmarkError as error:
            print(f"{name}: {error}", file=sys.stderr)
            rows.append([name, "", "", "FAILED", ""])
    return rows


def measure_apart(name, benchmark, scale):
    """In a process of its own, since a command's peak memory is never less than that of the process that starts it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(measure, name, benchmark, scale).result()


def print_table(rows):
    header = ["Job", "Result", "Target", "", "Baseline"]
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, ["-" * width for width in widths], *rows):
        print("|", " | ".join(map(str.ljust, row, widths)), "|")


def main():
    arguments = parse_arguments()
    CACHE.mkdir(exist_ok=True)
    chosen = {"compiling": compile_scanner} | {name: BENCHMARKS[name] for name in arguments.names or BENCHMARKS}
    rows = [row for name, benchmark in chosen.items() for row in measure_apart(name, benchmark, arguments.scale)]
    print(
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, scale {arguments.scale:g}\n"
    )
    print_table(rows)
    return any("FAILED" in row for row in rows)


sys.exit(main())
