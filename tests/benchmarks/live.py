"""`follow` on a directory that grows, watched as a second terminal would watch it."""

import random
import statistics
import subprocess
import time
from contextlib import contextmanager, suppress
from itertools import islice
from typing import NamedTuple

from sidx import Indexer
from sidx.errors import DatabaseError
from sidx.registry import Registry
from tests.benchmarks.decoding import MONEY_MARKET, check_totals
from tests.benchmarks.harness import (
    CACHE,
    EARLIER_PLUGINS,
    ENVIRONMENT,
    FIRST_LEDGER,
    SIDX,
    BenchmarkError,
    Line,
    figure,
    ledger_files,
    replayed_lake,
    require,
    synthetic_lake,
)

EVENTS_PER_LEDGER = 100
HURRIED_LEDGERS_PER_SECOND = 100
PATIENCE_SECONDS = 300


class Sample(NamedTuple):
    delays: list[float]
    query_seconds: float
    megabytes: float


class Feed:
    """Makes a lake's ledgers arrive in a folder, and sees when their decoded rows can be read."""

    def __init__(self, lake, folder, indexer, process, shown):
        self._waiting = iter(ledger_files(lake))
        self._folder, self._indexer, self._process = folder, indexer, process
        self._newest, self._shown = FIRST_LEDGER - 1, shown

    def arrive(self):
        path = next(self._waiting)
        (self._folder / path.name).hardlink_to(path)
        self._newest += 1

    def skip(self, count):
        """Those that the database has already."""
        self._waiting, self._newest = islice(self._waiting, count, None), self._newest + count

    def is_visible(self):
        with suppress(DatabaseError):
            return bool(self._indexer.reader().rows(self._shown.format(ledger=self._newest)))
        return False

    def wait(self):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.is_visible():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise BenchmarkError(f"follow never decoded ledger {self._newest}")
            time.sleep(0.03)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def hurry(self, count):
        for _ in range(count):
            self.arrive()
            time.sleep(1 / HURRIED_LEDGERS_PER_SECOND)
        self.wait()

    def sample(self, count):
        delays, queries = [], []
        for _ in range(count):
            # Out of step with the polling, as real ledgers are.
            time.sleep(random.uniform(0, 0.3))
            self.arrive()
            delays.append(_seconds(self.wait))
            queries.append(_seconds(self.is_visible))
        kilobytes = subprocess.check_output(["ps", "-o", "rss=", "-p", str(self._process.pid)])
        return Sample(delays, statistics.median(queries), int(kilobytes) * 1024 / 1e6)


def _seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def live(bench):
    """Ledgers come one at a time at the start and at the end, and in a hurry in between."""
    samples, warming = bench.scaled(100), bench.scaled(1000)
    events = (warming + bench.scaled(20_000) + 2 * samples) * EVENTS_PER_LEDGER
    lake = synthetic_lake("blend", events, MONEY_MARKET, per_ledger=EVENTS_PER_LEDGER)
    hurried = len(ledger_files(lake)) - warming - 2 * samples
    with following(bench, lake, ["blend"], "SELECT 1 FROM blend_actions WHERE ledger = {ledger} LIMIT 1") as feed:
        feed.hurry(warming)
        early = feed.sample(samples)
        feed.hurry(hurried)
        late = feed.sample(samples)
        stopping = _seconds(feed.stop)
    check_totals(bench, "blend", lake)
    yield from _lines(early, late, hurried)
    yield Line("… from SIGTERM to its end", stopping, "s", at_most=5)


def live_everything(bench):
    """Real ledgers and many plugins: those for which the target was set, and then all."""
    plugins = [name for name, each in Registry.load().protocols.items() if each.language.chain == "stellar"]
    for names, which in ((EARLIER_PLUGINS, "the {} plugins of 0.2.0"), (plugins, "all {} plugins")):
        job = f"… with {which.format(len(names))} on real ledgers, until the last has its rows"
        yield from _delay_lines(job, _delays_with(bench.apart(str(len(names))), names), median=0.3)


def _delays_with(bench, plugins):
    """A plugin's failures are the last of its tables to be committed."""
    committed = (
        "SELECT 1 FROM indexing_state WHERE dataset LIKE '%failures@%' AND last_ledger >= {ledger} "
        f"HAVING uniqExact(dataset) = {len(plugins)}"
    )
    with following(bench, replayed_lake(bench.scaled(10_000)), plugins, committed) as feed:
        feed.hurry(bench.scaled(20))
        return feed.sample(bench.scaled(100)).delays


@contextmanager
def following(bench, lake, plugins, shown):
    (folder := bench.scratch / "arriving").mkdir()
    command = [SIDX, "--db", bench.db, "follow", folder, "--from", str(FIRST_LEDGER), "--plugins", ",".join(plugins)]
    with subprocess.Popen(command, cwd=CACHE, env=ENVIRONMENT, stderr=subprocess.DEVNULL) as process:
        try:
            with Indexer(db=str(bench.db)) as indexer:
                yield Feed(lake, folder, indexer, process, shown)
        finally:
            process.terminate()
    require("exit code after SIGTERM", process.returncode, 0)


def _delay_lines(job, delays, baseline="", median=0.5):
    yield Line(f"{job}, median of {len(delays)}", statistics.median(delays), "s", at_most=median, baseline=baseline)
    yield Line("… p99", statistics.quantiles(delays, n=100, method="inclusive")[98], "s", at_most=1.5)


def _lines(early, late, hurried):
    one_query = f"the query that sees them: {figure(early.query_seconds)} s"
    yield from _delay_lines("From arrival to Blend's rows", early.delays + late.delays, one_query)
    for name, unit, before, after in (
        ("memory", "MB", early.megabytes, late.megabytes),
        ("delay", "s", statistics.median(early.delays), statistics.median(late.delays)),
        ("query time", "s", early.query_seconds, late.query_seconds),
    ):
        job = f"… {name} after {hurried:,} more ledgers"
        yield Line(job, after / before, "x", at_most=1.5, baseline=f"before them: {figure(before)} {unit}")
