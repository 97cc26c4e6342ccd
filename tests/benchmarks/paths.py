"""Every HTTP path, once each, on a small and a large lake of real ledgers with all plugins."""

import statistics
import time

import httpx

from sidx import Indexer
from tests.benchmarks.harness import FIRST_LEDGER, Line, figure, replayed_lake, require
from tests.markets.booth import USDC, XLM

SLOWEST = 3


def paths(bench):
    lake = replayed_lake(count := bench.scaled(10_000))
    for ledgers in sorted({20, max(count, 20)}):
        bench.ingest_afresh(lake, "--to", FIRST_LEDGER + ledgers - 1)
        bench.sidx("plugin", "backfill", "--all")
        with Indexer(bench.db) as indexer, indexer.serving(0) as url, httpx.Client(base_url=url, timeout=60) as client:
            yield from _lines(indexer, client, f"{ledgers:,} real ledgers")


def _lines(indexer, client, size):
    def seconds(path):
        started = time.perf_counter()
        reply = client.get(path, follow_redirects=True)
        require(f"reply to {path}", reply.text[:300] if reply.status_code != 200 else "", "")
        return time.perf_counter() - started

    [(account, digest)] = indexer.query("SELECT sender, tx_hash FROM phoenix_swaps ORDER BY ledger, tx_index LIMIT 1")
    yield Line(f"`/tables`, as the first request, {size}", seconds("/tables"), "s")
    bare = f"`/metrics`, which reads nothing: {figure(seconds('/metrics'))} s"
    named = {path: path for path in ("/tables", "/openapi.json", "/health", "/", "/browse/plugin/blend")} | {
        "/browse/table/soroban_events": "/browse/table/soroban_events",
        "/browse/address/ACCOUNT": f"/browse/address/{account}",
        "/browse/address/XLM": f"/browse/address/{XLM}",
        "/browse/search?q=HASH": f"/browse/search?q={digest}",
        "/tables/dex_candles": f"/tables/dex_candles?base={XLM}&quote={USDC}&seconds=60",
        "/stream, to its end": "/stream?tables=blend_actions&wait=false",
    }
    for label, path in named.items():
        yield Line(f"… `{label}`", seconds(path), "s", baseline=bare)
    tables = [each["name"] for each in client.get("/tables").json()["tables"] if each["key"] and not each["arguments"]]
    pages = {name: seconds(f"/tables/{name}?order=desc") for name in tables}
    yield Line(f"… the last page of each of {len(pages)} tables, median", statistics.median(pages.values()), "s")
    for name in sorted(pages, key=pages.get, reverse=True)[:SLOWEST]:
        yield Line(f"… that of `{name}`", pages[name], "s", baseline=bare)
