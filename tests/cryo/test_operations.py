"""Each operation through the command line, with its exit code."""

import os
import re
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from sidx.cryo.metrics import CryoMonitor
from sidx.cryo.operations import Operations
from sidx.cryo.variables import Variables
from sidx.database.connection import Database, open_engine
from sidx.database.url import ServerUrl
from sidx.indexer import Indexer
from tests.cryo.synthetic import LIVENESS, NETWORK, STATES
from tests.support.cli import SIDX
from tests.support.clickhouse import scratch_database
from tests.support.clickhouse_server import PASSWORD
from tests.support.evm_node import RECEIPTS
from tests.support.rpc_server import Http

pytestmark = pytest.mark.slow

RUNS = "SELECT dataset, range_description FROM continuous_ranges"


def runs(sidx, db="db"):
    found = {}
    for dataset, run in sidx.rows(RUNS, "--db", db):
        found[dataset] = f"{found.get(dataset, '')} {run}".strip()
    return found


def test_historical_validate_and_maintain(cryo, sidx, node):
    assert "20 blocks (0-19)" in cryo("historical", end_block=20).stdout
    cryo("historical", start_block=30, end_block=40, batch_size=1000)
    assert "20-29" in cryo("validate", code=1).stdout
    cryo("validate", start_block=30, end_block=40, eth_rpc_url="")

    node.tamper(RECEIPTS, 26, lambda receipts: [])
    assert "block 26" in cryo("maintain", code=1).stderr
    node.tamper(RECEIPTS, 26, None, times=0)
    cryo("maintain")
    assert runs(sidx) == dict.fromkeys(["blocks", "logs", "transactions"], "0-40")
    assert sidx.rows("SELECT count() FROM withdrawals", "--db", "db") == [(8,)]
    assert "has not reached the node" in cryo("historical", start_block=50, end_block=52, code=1).stderr


def test_a_dataset_has_gaps_of_its_own(cryo, sidx):
    traces = {"mode": "Custom", "datasets": "blocks, traces"}
    cryo("historical", end_block=30)
    cryo("historical", start_block=10, end_block=20, **traces)
    assert re.search("traces.*20-29", cryo("validate", code=1, **traces).stdout)
    cryo("maintain", **traces)
    assert runs(sidx)["traces"] == "10-30"
    assert re.search("traces.*5-9", cryo("validate", code=1, start_block=5, **traces).stdout)


def test_auto_maintain_looks_back_so_many_hours(cryo, sidx, node):
    node.chain.add_empty(400)  # Twelve seconds each.
    for first in (0, 20, 430, 445):
        cryo("historical", start_block=first, end_block=first + 5, mode="custom", datasets="logs")
    cryo("auto-maintain", auto_maintain_lookback_hours=1, mode="custom", datasets="logs")
    assert sidx.rows("SELECT count(), countIf(ledger BETWEEN 5 AND 19) FROM ledgers", "--db", "db") == [(435, 0)]


def test_repair_leaves_the_views_and_a_job_restores_them(cryo, sidx, node):
    cryo("historical", end_block=10)
    with Indexer("db") as indexer:
        indexer.writer().command("DROP VIEW complete_through")
        indexer.writer().command("DROP VIEW logs")
    sidx("repair", node.url, "--db", "db")
    assert runs(sidx)["logs"] == "0-10"
    assert sidx.rows("SELECT last_ledger FROM indexing_commits WHERE dataset = 'lake'", "--db", "db") == [(9,)]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot serve on" in cryo("maintain", port=taken.getsockname()[1]).stderr
    assert sidx.rows("SELECT count() FROM logs", "--db", "db") == [(4,)]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"mode": "ful"}, "MODE: Input should be 'minimal'"),
        ({"mode": "custom", "datasets": "blocks,log"}, "DATASETS: 'log' is no dataset"),
        ({"workers": "many"}, "WORKERS: "),
        ({"clickhouse_secure": "ture"}, "CLICKHOUSE_SECURE: "),
        ({"clickhouse_host": "https://me:SECRET@127.0.0.1"}, "CLICKHOUSE_HOST: it must be a host alone"),
        ({"sidx_db": ""}, "CLICKHOUSE_HOST is not set"),
        ({"eth_rpc_url": ""}, "ETH_RPC_URL is not set"),
        ({"eth_rpc_url": "127.0.0.1/SECRET"}, "ETH_RPC_URL: it must be a URL"),
        ({"start_block": 5}, "END_BLOCK (5) must be above START_BLOCK (5)"),
        ({"network_name": "testnet"}, "NETWORK_NAME: 'testnet' is none of"),
        ({"network_name": ""}, "is a node of evm:31337, not of ethereum (evm:1). For this node, give NETWORK_NAME"),
    ],
)
def test_a_bad_variable_is_named_and_leaves_no_database(cryo, node, workdir, variables, cause):
    result = cryo("historical", code=1, **{"end_block": 5, "eth_rpc_url": f"{node.url}/SECRET"} | variables)
    assert cause in result.stderr
    assert "SECRET" not in result.output
    assert not list(workdir.iterdir())


def test_a_password_may_hold_any_character():
    password = " p@ss:/?#&=%41+é "
    variables = Variables.read({"OPERATION": "validate", "CLICKHOUSE_HOST": "[::1]", "CLICKHOUSE_PASSWORD": password})
    url = ServerUrl.parse(variables.settings(None, None, None)["db"])
    assert (url.public_name, url.client_arguments["password"]) == ("https://[::1]:8443/blockchain", password)


def on_server(url, password=PASSWORD):
    port, database = re.fullmatch(r"http://127.0.0.1:(\d+)/(\w+)", url).groups()
    server = {"host": "127.0.0.1", "port": port, "secure": False, "database": database}
    login = {"user": "guarded", "password": password}
    return {"sidx_db": ""} | {f"clickhouse_{name}": value for name, value in (server | login).items()}


def test_on_a_server(cryo, sidx, clickhouse):
    with scratch_database(clickhouse.url) as url:
        assert "SECRET" not in cryo("historical", end_block=15, code=1, **on_server(url, "a@SECRET/b")).output
        cryo("historical", end_block=15, **on_server(url))
        cryo("validate", **on_server(url))
        for user in ("reader", "odd"):
            assert runs(sidx, url.replace("://", f"://{user}@"))["logs"] == "0-15"


def test_the_database_of_cryo_indexer_is_left_alone(cryo, clickhouse):
    with scratch_database(clickhouse.url) as url, Database(open_engine(url, False), False) as db:
        for table in ("blocks", "indexing_state", "migrations"):
            db.command(f"CREATE TABLE {table} ENGINE = Log AS SELECT 1 AS one")
        tables = "SELECT create_table_query, total_rows FROM system.tables WHERE database = currentDatabase()"
        before = db.rows(tables)
        assert "load a second database" in cryo("continuous", code=1, **on_server(url)).stderr
        assert db.rows(tables) == before


def test_a_database_that_does_not_answer_is_exit_code_2(cryo):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/absent"
    assert PASSWORD not in cryo("continuous", code=2, **on_server(url)).output


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_continuous_follows_from_genesis_and_serves_its_metrics(node, workdir):
    variables = {"ETH_RPC_URL": f"{node.url}/SECRET", "NETWORK_NAME": NETWORK, "SIDX_DB": "db", "BATCH_SIZE": "10"}
    variables |= {"END_BLOCK": "5", "POLL_INTERVAL": "10", "SIDX_METRICS_PORT": "0", "PATH": os.environ["PATH"]}
    with subprocess.Popen([SIDX, "cryo"], env=variables, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = "http://127.0.0.1:" + re.search(r"127.0.0.1 port (\d+)", process.stderr.readline())[1]

            def health():
                return requests.get(f"{address}/health").json()

            def liveness():
                with Indexer("db") as reader:
                    return reader.reader().rows(LIVENESS, {"dataset": "logs"})[0]

            eventually(lambda: health()["current_block"] == 37 and health()["status"] == "ok")
            before = liveness()
            time.sleep(1)  # Its times are whole seconds.
            node.chain.add_empty(1)
            eventually(lambda: health()["current_block"] == 38)
            after, found = liveness(), health()
            families = text_string_to_metric_families(requests.get(f"{address}/metrics").text)
            metrics = {(each.name, *each.labels.values()): each.value for one in families for each in one.samples}
        finally:
            process.send_signal(signal.SIGTERM)
        assert "SECRET" not in process.stderr.read()
    assert process.returncode == 0
    assert (before[0], after[0], after[1] > before[1]) == (38, 39, True)
    assert (found["rpc_connected"], found["clickhouse_connected"], found["lag_blocks"]) == (True, True, 12)
    assert metrics["cryo_chain_head_block",] == 50
    assert metrics["cryo_chain_lag_blocks", "all"] == 12
    assert metrics["cryo_highest_completed_block", "logs"] == 39
    assert metrics["cryo_blocks_indexed_total", "blocks"] == pytest.approx(3.9)
    assert metrics["cryo_rows_inserted_total", "logs"] == 16
    assert metrics["cryo_range_duration_seconds_count", "all", "extract_and_load"] >= 1


def test_continuous_keeps_a_window_through_a_reorg_and_reports_an_outage(node, workdir):
    given = {"ETH_RPC_URL": node.url, "NETWORK_NAME": NETWORK, "BATCH_SIZE": "10", "CONFIRMATION_BLOCKS": "0"}
    variables = Variables.read(given | {"MAX_RETRIES": "0"})
    with Indexer(**variables.settings("db", None, None)) as indexer, ThreadPoolExecutor() as pool:
        db = (operations := Operations(indexer, variables)).open()
        following = pool.submit(operations.continuous, monitor := CryoMonitor(db, variables), keep=20)
        try:
            whole = [(30, 40, "completed", 4), (40, 50, "completed", 4)]
            eventually(lambda: db.rows(STATES, {"dataset": "logs"}) == whole)
            fork = node.chain.fork(5)
            fork.add_empty(5)
            node.chain = fork
            eventually(lambda: db.rows(STATES, {"dataset": "logs"}) == [whole[0], (40, 50, "completed", 2)])
            node.faults.extend([Http(503, b"")] * 1000)
            eventually(lambda: not monitor.health()["rpc_connected"])
            assert (monitor.health()["healthy"], monitor.health()["clickhouse_connected"]) == (False, True)
        finally:
            indexer.stop.set()
        following.result()
