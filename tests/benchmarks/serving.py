"""`follow --serve`: pages of a large table, while ledgers arrive."""

import json
import random
import socket
import statistics
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from sidx import Indexer
from tests.benchmarks.harness import (
    CACHE,
    ENVIRONMENT,
    FIRST_LEDGER,
    SIDX,
    BenchmarkError,
    Line,
    figure,
    ledger_files,
    require,
    synthetic_lake,
)
from tests.benchmarks.live import Feed

TABLE = "sep41_movements"
CLIENTS = 16
LEDGER_SECONDS = 2
COMMITTED = (
    f"SELECT 1 FROM _commits WHERE dataset LIKE '{TABLE}@%' AND status = 'committed' AND last_ledger >= {{ledger}}"
)


class Client:
    def __init__(self, url, accounts):
        self._connection, self._accounts = HTTPConnection(urlsplit(url).netloc), accounts

    def page(self, **parameters):
        self._connection.request("GET", f"/tables/{TABLE}?{urlencode(parameters)}")
        reply = self._connection.getresponse()
        if reply.status != 200:
            raise BenchmarkError(f"a page was answered with {reply.status}: {reply.read()}")
        return json.loads(reply.read())

    def look_up(self):
        return self.page(**{"from": random.choice(self._accounts), "order": "desc"})

    def browse(self):
        """An account's page, the newest rows, or the two pages from some ledger on."""
        if (dice := random.random()) < 0.8:
            return self.look_up() if dice < 0.5 else self.page(order="desc")
        since = {"ledger.gte": FIRST_LEDGER + random.randrange(50)}
        return self.page(**since, after=self.page(**since)["next"])

    def repeat(self, action, is_done):
        """The seconds of each time."""
        with closing(self._connection):
            return [seconds(lambda: action(self)) for _ in iter(is_done.is_set, True)]


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def serve(bench):
    count = bench.scaled(30)
    lake = synthetic_lake("sep41", bench.scaled(10_000_000), "transfer")
    loaded = len(ledger_files(lake)) - 4 * count - 3
    if loaded < 50:
        raise BenchmarkError("it needs a scale of at least 0.01")
    bench.ingest_afresh(lake, "--to", FIRST_LEDGER + loaded - 1)
    bench.sidx("plugin", "backfill", "sep41")
    with serving(bench, lake, loaded) as (url, feed, db, process):
        [(total,)] = db.rows(f"SELECT count() FROM {TABLE}")
        accounts = [each for (each,) in db.rows(f"SELECT DISTINCT `from` FROM {TABLE} LIMIT 100000")]
        lookup = f"SELECT * FROM {TABLE} WHERE `from` = '{{}}' ORDER BY ledger DESC LIMIT 10000"
        found = Client(url, accounts).page(**{"from": accounts[0], "limit": 10_000})["rows"]
        require("rows of one account", len(found), len(db.rows(lookup.format(accounts[0]))))
        by_sql = [seconds(lambda: db.rows(lookup.format(random.choice(accounts)))) for _ in range(count)]

        def phase(clients, action, ledgers):
            """The median delay of the ledgers, the seconds of each request, and the memory at the end."""
            is_done = threading.Event()
            with ThreadPoolExecutor(CLIENTS) as pool:
                asking = [pool.submit(Client(url, accounts).repeat, action, is_done) for _ in range(clients)]
                try:
                    delay = statistics.median(arrival(feed) for _ in range(ledgers))
                finally:
                    is_done.set()
            kilobytes = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)]))
            return delay, [each for client in asking for each in client.result()], kilobytes * 1024 / 1e6

        phase(0, None, 3)
        usual, *_ = phase(0, None, count)
        beside_one, pages, _ = phase(1, Client.look_up, count)
        *_, early = phase(CLIENTS, Client.browse, count)
        with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as deaf:
            deaf.sendall(f"GET /tables/{TABLE}?limit=10000 HTTP/1.1\r\nHost: localhost\r\n\r\n".encode() * 5)
            beside_many, requests, late = phase(CLIENTS, Client.browse, count)

    job = f"One account's page of {total:,} rows beside follow, median of {len(pages):,}"
    baseline = f"its SQL from a second terminal: {figure(1000 * statistics.median(by_sql))} ms"
    yield Line(job, 1000 * statistics.median(pages), "ms", at_most=50, baseline=baseline)
    without = f"with no client: {figure(usual)} s"
    yield Line("… follow's delay meanwhile", beside_one / usual, "x", at_most=1.5, baseline=without)
    job = f"{CLIENTS} clients and one that never reads, for {count * LEDGER_SECONDS} s with no error"
    yield Line(job, CLIENTS / statistics.mean(requests), "visits/s")
    yield Line("… follow's delay meanwhile", beside_many / usual, "x", at_most=1.5, baseline=without)
    yield Line("… memory after it", late / early, "x", at_most=1.2, baseline=f"as long before: {figure(early)} MB")


def arrival(feed):
    """The delay of one ledger. Ledgers come at a steady pace, out of step with the polling."""
    time.sleep(pause := random.uniform(0, 0.3))
    feed.arrive()
    delay = seconds(feed.wait)
    time.sleep(max(LEDGER_SECONDS - pause - delay, 0))
    return delay


@contextmanager
def serving(bench, lake, loaded):
    (folder := bench.scratch / "arriving").mkdir()
    command = [SIDX, "--db", bench.db, "follow", folder, "--serve", "0"]
    with subprocess.Popen(command, cwd=CACHE, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stderr.readline().split()[-1]
            process.stderr.readline()  # It holds the database now.
            threading.Thread(target=process.stderr.read, daemon=True).start()
            with Indexer(bench.db) as indexer:
                feed = Feed(lake, folder, indexer, process, COMMITTED)
                feed.skip(loaded)
                yield url, feed, indexer.reader(), process
        finally:
            process.terminate()
            process.wait()
    require("exit code after SIGTERM", process.returncode, 0)
