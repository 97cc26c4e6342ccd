"""Loads real Ethereum blocks, renumbered and varied, from a node that replays them. The node's CPU is not counted."""

import json
import random
import resource
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import requests

from sidx import Indexer
from sidx.errors import DatabaseError
from sidx.testing import evm
from tests.benchmarks.harness import CACHE, ENVIRONMENT, SIDX, BenchmarkError, Line, figure, memory, require
from tests.benchmarks.live import PATIENCE_SECONDS, _delay_lines
from tests.shared import SHARED
from tests.support import anvil
from tests.support.evm_node import FakeNode

RECORDED = {11098450: (185, 263), 15753009: (210, 400), 17053184: (125, 216)}
"""Each block's transactions and logs."""
BASIC = ["blocks", "transactions", "logs"]
TRACED = [*BASIC, "traces", "contracts", "native_transfers"]
EVERYTHING = [*TRACED, "withdrawals", *(f"{field}_diffs" for field in ("balance", "code", "nonce", "storage"))]
# Varied blocks keep neither their hashes nor their blooms. Both are still computed, so they are paid for.
VARIED = {"SIDX_NETWORK": "ethereum", "SIDX_SKIP_PROOFS": json.dumps(["hash", "bloom"])}


@contextmanager
def replaying(length):
    tool, recordings = SHARED / "tools" / "replay_rpc.py", SHARED / "data" / "evm" / "ethereum"
    options = ["--first", "1", "--length", str(length), "--only", ",".join(map(str, RECORDED)), "--vary"]
    with subprocess.Popen([sys.executable, tool, recordings, *options], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def cpu_milliseconds(action):
    """Those of the processes that end meanwhile, and what `action` returns."""
    before, result, after = (
        resource.getrusage(resource.RUSAGE_CHILDREN),
        action(),
        resource.getrusage(resource.RUSAGE_CHILDREN),
    )
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime), result


def calls_since_last_asked(url):
    return sum(count for method, count in requests.get(url).json().items() if method != "bytes")


def ingest(bench):
    blocks = 3 * bench.scaled(1000)
    with replaying(blocks) as url:
        for datasets, target in ((BASIC, 4.0), (TRACED, 8.0)):
            spent, run = _load(bench, url, datasets, blocks)
            cryo = _cryo(bench, url, datasets, blocks // 10)
            baseline = f"Cryo alone: {figure(cryo[0])} CPU-ms" if cryo else ""
            yield Line(f"EVM: {', '.join(datasets)}", spent, "CPU-ms a block", at_most=target, baseline=baseline)
            yield memory(run)
        calls_since_last_asked(url)
        spent, _ = _load(bench, url, EVERYTHING, blocks // 3)
        calls = calls_since_last_asked(url) / (blocks // 3)
        cryo = _cryo(bench, url, [name for name in EVERYTHING if name != "withdrawals"], blocks // 30)
        baselines = [f"Cryo alone: {figure(cryo[0])} CPU-ms", f"Cryo: {figure(cryo[1])}"] if cryo else ["", ""]
        yield Line("EVM: all eleven datasets", spent, "CPU-ms a block", baseline=baselines[0])
        yield Line("… RPC calls", calls, "a block", at_most=5, baseline=baselines[1])


def _load(bench, url, datasets, blocks):
    shutil.rmtree(bench.db, ignore_errors=True)
    arguments = ["ingest", url, "--from", 1, "--to", blocks, "--datasets", ",".join(datasets)]
    spent, run = cpu_milliseconds(lambda: bench.sidx(*arguments, variables=VARIED))
    sizes = [list(RECORDED.values())[number % len(RECORDED)] for number in range(1, blocks + 1)]
    found = bench.count("evm_transactions"), bench.count("evm_logs")
    require("transactions and logs", found, tuple(map(sum, zip(*sizes, strict=True))))
    return spent / blocks, run


def _cryo(bench, url, datasets, blocks):
    """Its CPU and its calls for a block, to Parquet files and without its start. None if it is not installed."""
    if not (anvil.CRYO / "cryo").is_dir():
        return None
    start, _ = cpu_milliseconds(lambda: anvil.freeze(url, [], 1, 1, bench.scratch))
    calls_since_last_asked(url)
    spent, _ = cpu_milliseconds(lambda: anvil.freeze(url, datasets, 1, blocks, bench.scratch / "cryo"))
    shutil.rmtree(bench.scratch / "cryo")
    return (spent - start) / blocks, calls_since_last_asked(url) / blocks


def live(bench):
    """Synthetic blocks of 150 transfers each appear one at a time, while `follow` decodes `erc20`."""
    chain, token = evm.Chain(first=1, network="evm:31337"), evm.contract("token")
    transfer = "Transfer(address indexed from, address indexed to, uint256 value)"
    for _ in range(1 + bench.scaled(60)):
        chain.add(*(evm.log(token, transfer, evm.account(f"{n}"), evm.account(f"{n + 1}"), n) for n in range(150)))
    with FakeNode(chain) as node, Indexer(db=str(bench.db)) as indexer:
        node.lag = len(chain) - 1
        command = [SIDX, "--db", bench.db, "--network", chain.network, "follow", node.url, "--plugins", "erc20"]
        with subprocess.Popen(command, cwd=CACHE, env=ENVIRONMENT, stderr=subprocess.DEVNULL) as process:
            try:
                _, *delays = [_delay(node, block.number, indexer, process) for block in chain]
            finally:
                process.terminate()
    require("transfers", bench.count("erc20_transfers"), 150 * len(chain))
    yield from _delay_lines("EVM: from a new head to decoded rows", delays)


def _delay(node, number, indexer, process):
    # Out of step with the polling, as real blocks are.
    time.sleep(random.uniform(0.1, 0.4))
    node.lag, started = len(node.chain) - number, time.perf_counter()
    while process.poll() is None and time.perf_counter() - started < PATIENCE_SECONDS:
        with suppress(DatabaseError):
            if indexer.reader().rows(f"SELECT 1 FROM erc20_transfers WHERE block_number = {number} LIMIT 1"):
                return time.perf_counter() - started
        time.sleep(0.03)
    raise BenchmarkError(f"follow never decoded block {number}")
