"""`follow --serve`: many streams at the tip, and one that reads a table from its beginning."""

import json
import random
import selectors
import socket
import statistics
import subprocess
import time
from contextlib import ExitStack
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

from tests.benchmarks.harness import FIRST_LEDGER, BenchmarkError, Line, figure, ledger_files, require, synthetic_lake
from tests.benchmarks.live import EVENTS_PER_LEDGER, PATIENCE_SECONDS
from tests.benchmarks.serving import LEDGER_SECONDS, TABLE, seconds, serving

STREAMS = 500
COMMITTED_AT = (
    "SELECT toFloat64(min(recorded_at)) FROM _commits "
    f"WHERE dataset LIKE '{TABLE}@%' AND status = 'committed' AND last_ledger = {{}}"
)


class Streams:
    """Plain sockets, so that the clients take as little as they can from the server's cores."""

    def __init__(self, url, opened):
        self._port, self._opened = urlsplit(url).port, opened
        self._selector = opened.enter_context(selectors.DefaultSelector())

    def connect(self, first):
        connection = self._opened.enter_context(socket.create_connection(("127.0.0.1", self._port)))
        since = f"&from={first}" if first else ""
        connection.sendall(f"GET /stream?tables={TABLE}{since} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        return connection

    def add(self, first):
        self._selector.register(self.connect(first), selectors.EVENT_READ)

    def through(self, ledger):
        """When each had all its rows up to the ledger, and the last event that it got."""
        mark, found = f'"last":{ledger},'.encode(), {}
        texts = {key.fileobj: bytearray() for key in self._selector.get_map().values()}
        while len(found) < len(texts):
            for key, _ in self._selector.select(PATIENCE_SECONDS) or [(None, None)]:
                if not (key and (data := key.fileobj.recv(1 << 20))):
                    raise BenchmarkError(f"a stream ended, or never had ledger {ledger}")
                (text := texts[key.fileobj]).extend(data)
                if text.endswith(b"\n\n\r\n") and (at := text.find(mark)) >= 0:
                    found.setdefault(key.fileobj, (time.time(), text[at + len(mark) : text.index(b"\n", at)]))
        return list(found.values())


def stream(bench):
    count = bench.scaled(30)
    lake = synthetic_lake("sep41", max(bench.scaled(1_000_000), 20_000), "transfer", per_ledger=EVENTS_PER_LEDGER)
    loaded = len(ledger_files(lake)) - 3 * count - 4
    bench.ingest_afresh(lake, "--to", (tip := FIRST_LEDGER + loaded - 1))
    bench.sidx("plugin", "backfill", "sep41")
    with serving(bench, lake, loaded) as (url, feed, db, process), ExitStack() as opened:
        streams = Streams(url, opened)

        def arrival():
            """From the ledger's arrival to its commit, and from then to each stream."""
            nonlocal tip
            time.sleep(random.uniform(0, 0.3))
            arrived, tip = time.time(), tip + 1
            feed.arrive()
            got = streams.through(tip)
            feed.wait()
            [(committed,)] = db.rows(COMMITTED_AT.format(tip))
            for rows in {bytes(text) for _, text in got}:
                [(expected,)] = db.rows(f"SELECT count() FROM {TABLE} WHERE ledger = {tip}")
                require("rows of a ledger", len(json.loads(b"{" + rows)["rows"]), expected)
            time.sleep(max(arrived + LEDGER_SECONDS - time.time(), 0))
            return committed - arrived, [at - committed for at, _ in got]

        def phase(ledgers):
            delays, waits = zip(*(arrival() for _ in range(ledgers)), strict=True)
            kilobytes = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)]))
            return statistics.median(delays), list(waits), kilobytes * 1024 / 1e6

        [(total,)] = db.rows(f"SELECT count() FROM {TABLE}")
        catching_up = seconds(lambda: require("rows streamed", rows_from_the_beginning(url), total))
        phase(3)
        usual, *_ = phase(count)
        for number in range(STREAMS):
            streams.add(tip - number % 20)
        streams.through(tip)
        _, first_waits, early = phase(count)
        streams.connect(None)  # It never reads.
        beside, waits, late = phase(count)

    slowest = [max(each) for each in first_waits + waits]
    job = f"{STREAMS} streams of {EVENTS_PER_LEDGER} rows a ledger: from a commit until the last has them, at worst"
    yield Line(job, max(slowest), "s", at_most=0.5, baseline=f"median {figure(statistics.median(slowest))} s")
    without = f"with no stream: {figure(usual)} s"
    yield Line("… follow's delay, with one more that never reads", beside / usual, "x", at_most=1.5, baseline=without)
    yield Line("… memory after it", late / early, "x", at_most=1.2, baseline=f"as long before: {figure(early)} MB")
    yield Line(f"One stream of {total:,} rows from the beginning", total / catching_up, "rows/s")


def rows_from_the_beginning(url):
    with build_opener(ProxyHandler({})).open(f"{url}/stream?tables={TABLE}&wait=false") as reply:
        return sum(line.count(b'{"ledger":') for line in reply)
