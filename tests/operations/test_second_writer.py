"""Jobs in this process, beside a `sidx follow` or `sidx serve` that holds the directory in another."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sidx import Indexer
from sidx.database import Database
from sidx.database.guest import Guest
from sidx.projector import Projector
from sidx.server.statements import Statements
from sidx.testing import builders as b
from sidx.testing import evm
from tests.operations.histories import PATIENCE_SECONDS, POOL, eventually, steady_history, swap, swaps
from tests.support.api import client_of
from tests.support.evm_lake import busy_chain
from tests.support.market import CODE, market

pytestmark = pytest.mark.slow

LATE = """
from sidx import hookimpl
from tests.support.market import market

@hookimpl
def register_protocols():
    return [market("late")]
"""


def started(spawn, *arguments):
    child = spawn(*arguments, "--log-format", "json")
    return child, client_of(json.loads(child.stderr.readline())["message"].split()[-1])


def sold(api, table):
    return [int(row["sold"]) for row in api.get(f"/tables/{table}").json().get("rows", [])]


def test_nobody_stops_the_follower(spawn, sidx, workdir):
    chain, stranger = steady_history(8), b.contract("a pool that no factory made")
    for ledger in (108, 109):
        chain.add(swap(POOL, ledger), b.transaction(b.sighting(stranger, CODE["v1"]), swap(stranger, 1)))
    source = b.write_lake(workdir / "source", chain[3:6])
    follower, api = started(spawn, "follow", source, "--from", 103, "--datasets", "soroban", "--serve", 0)
    eventually(lambda: api.get("/health").status_code == 200)

    assert "Loaded 3 ledgers" in sidx("ingest", b.write_lake(workdir / "older", chain[:3])).stdout
    sidx("plugin", "backfill", "market")
    assert sold(api, "market_swaps") == list(range(100, 106))

    # A plugin that is installed after the follower began.
    (info := workdir / "site" / "late-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: late\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[sidx]\nlate = late_plugin\n")
    (info.parent / "late_plugin.py").write_text(LATE)
    with Indexer() as indexer:
        Projector(indexer.writer(), market("late")).backfill()
    b.write_lake(source, chain[6:9])
    eventually(lambda: sold(api, "market_swaps") == sold(api, "late_swaps") == list(range(100, 109)))

    # The second terminal's own settings.
    Path("more.toml").write_text(f'[plugins.market.pool]\ncontracts = ["{stranger}"]\n')
    sidx("plugin", "backfill", "market", "--config", "more.toml")
    sidx("plugin", "drop", "late")
    b.write_lake(source, chain[9:])
    eventually(lambda: sold(api, "market_swaps")[-4:] == [108, 1, 109, 1])

    sidx("repair", source, "--from", 103, "--force")
    assert "No gaps" in sidx("validate").stdout
    eventually(lambda: api.get("/health").status_code == 200)
    follower.send_signal(signal.SIGTERM)
    assert follower.wait(PATIENCE_SECONDS) == 0


def test_a_follower_beside_a_server_goes_on_when_that_is_killed(spawn, indexer, following, workdir):
    chain = steady_history(6)
    indexer.close()
    server, api = started(spawn, "serve", "--port", 0)
    assert api.rows("ledgers") == []
    with following(indexer, source := b.write_lake(workdir / "source", chain[:3]), 100, datasets=["soroban"]) as live:
        live.until(lambda: sold(api, "market_swaps") == [100, 101, 102])
        b.write_lake(source, chain[3:])
        server.kill()
        live.until(lambda: swaps(indexer.writer()) == list(range(100, 106)))
    assert indexer.validate().ok


def test_evm_blocks_are_loaded_through_the_socket(spawn, sidx, workdir):
    with Indexer(network="ethereum") as indexer:
        indexer.writer()
    _, api = started(spawn, "serve", "--port", 0)
    assert api.rows("evm_logs") == []
    sidx("ingest", evm.write_recordings(workdir / "blocks", busy_chain(3, first=50)))
    sidx("plugin", "backfill", "erc20")
    assert [row["block_number"] for row in api.rows("erc20_transfers")] == [50, 51, 52]


def test_a_statement_that_ends_on_a_busy_holder_cancels_no_other_of_its_job(workdir, monkeypatch):
    answer = Statements._answer
    monkeypatch.setattr(Statements, "_answer", lambda *arguments: (answer(*arguments), time.sleep(0.5)))
    with Indexer() as holder, ThreadPoolExecutor() as pool:
        holder.writer().command("CREATE TABLE naps (n UInt8) ENGINE = Memory")
        with Database(Guest(holder.settings.location, False, None, False), False) as guest:
            slow = pool.submit(guest.command, "INSERT INTO naps SELECT sleepEachRow(0.1) FROM numbers(20)")
            guest.command("INSERT INTO naps SELECT sleep(0.5)")
            slow.result()
        assert holder.writer().rows("SELECT count() FROM naps") == [(21,)]
