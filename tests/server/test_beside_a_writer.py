"""The database changes while the server runs."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sidx import Indexer
from sidx.projector import Projector
from sidx.ranges import CommitLog, Span
from sidx.testing import builders as b
from sidx.testing import evm
from sidx_uniswap_v3 import demo
from tests.operations import evm_histories as h
from tests.operations.histories import eventually, steady_history
from tests.support.api import jsonl, served, unordered
from tests.support.clickhouse import as_user
from tests.support.evm_lake import BOB, DATASETS, TOKEN, busy_chain
from tests.support.evm_node import FakeNode
from tests.support.market import market

CHAIN = steady_history(30)


def whole(page):
    return page["complete_from"], page["complete_through"]


@pytest.mark.slow
def test_tables_come_change_and_go_under_a_running_server(indexer, api, workdir):
    assert api.refusal("/tables")[:2] == (503, "no_database")
    assert api.get("/health").status_code == 503
    source = b.write_lake(workdir / "source", CHAIN[:8])
    indexer.ingest(source, 100, 102, datasets=["soroban"])
    indexer.ingest(source, 104)
    assert "market_pools" not in api.tables()

    indexer.backfill("market")
    early = api.page("market_swaps", limit=4)
    assert ([row["sold"] for row in early["rows"]], whole(early)) == (["100", "101", "102", "104"], (100, 102))
    indexer.ingest(source)
    indexer.backfill("market")
    assert whole(api.page("market_swaps")) == (100, 107)
    assert whole(api.page("market_swaps", after=early["next"])) == (100, 102), "this listing has missed ledger 103"

    Projector(indexer.writer(), market(edition=1)).catch_up()
    assert api.page("market_pools", label="xlm1")["rows"]
    assert "label" in api.get("/openapi.json").json()["components"]["schemas"]["market_pools"]["properties"]
    status, code, message = api.refusal("/tables/market_swaps", params={"after": early["next"]})
    assert (status, code, "rebuilt" in message, "Start again" in message) == (410, "cursor_too_old", True, True)

    behind, ahead = (api.page("ledgers", limit=limit)["next"] for limit in (2, 5))
    CommitLog(indexer.writer()).drop([table.line for table in indexer.chain.tables], Span(100, 103))
    assert "--keep has dropped" in api.refusal("/tables/ledgers", params={"after": behind})[2]
    assert whole(api.page("ledgers", after=ahead)) == (104, 107)

    indexer.drop_plugin("market")
    assert api.refusal("/tables/market_swaps")[:2] == (404, "unknown_table")


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["embedded", "server"])
def test_paging_returns_each_row_once_while_ledgers_are_added_and_replaced(indexer, workdir, request, engine):
    if engine == "server":
        indexer = Indexer(request.getfixturevalue("server_database"))
    source, is_done = b.write_lake(workdir / "source", CHAIN[:10]), threading.Event()

    def write():
        try:
            for last in (20, 30):
                indexer.repair(b.write_lake(source, CHAIN[:last]), 100, 99 + last, force=True)
        finally:
            is_done.set()

    with indexer, served(indexer) as api, ThreadPoolExecutor(1) as pool:
        indexer.ingest(source, datasets=["soroban"])
        indexer.backfill("market")
        writing, sizes = pool.submit(write), set()
        while not is_done.is_set():
            for order in ("asc", "desc"):
                pages = list(api.pages("market_swaps", limit=4, order=order))
                sold = [int(row["sold"]) for page in pages for row in page["rows"]]
                assert sold == sorted(set(sold), reverse=order == "desc")
                assert set(sold) >= set(range(100, max(pages[-1]["complete_through"], 109) + 1))
                sizes.add(len(sold))
        writing.result()
        eventually(lambda: len(api.rows("market_swaps")) == 30)
    assert len(sizes) > 1, "the writer must have been at work meanwhile"


@pytest.mark.slow
def test_every_table_of_an_evm_chain_is_paged_for_a_read_only_user_of_a_server(workdir, front_database):
    reader = Indexer(as_user(front_database, "odd_reader"))
    with Indexer(front_database, "ethereum") as indexer, reader, served(reader) as api:
        indexer.ingest(evm.write_recordings(workdir / "blocks", busy_chain(3, first=50)), datasets=DATASETS)
        indexer.backfill("erc20")
        for name, table in api.tables().items():
            if table["kind"] != "view":
                assert unordered(api.rows(name, limit=4)) == unordered(jsonl(indexer, f"SELECT * FROM {name}"))
                assert whole(table) == (50, 52), name
        assert {row["table"] for row in api.rows("account_activity", account=BOB)} >= {"erc20_transfers"}
        assert api.tables()["evm_storage_diffs"]["key"] == ["block_number", "transaction_index", "address", "slot"]
        assert len(api.rows("erc20_transfers", address="0x" + TOKEN[2:].upper(), block_number__gt=50)) == 2


@pytest.mark.slow
def test_a_cursor_that_a_reorg_has_reached_is_too_old(workdir):
    Path("sidx.toml").write_text(h.settings())
    chain = evm.Chain(first=0, network=h.NETWORK)
    chain.add_empty(6)
    with FakeNode(chain) as node, Indexer() as indexer, served(indexer) as api:
        indexer.ingest(node.url)
        before, within = (api.page("evm_blocks", limit=limit)["next"] for limit in (2, 5))
        node.chain = chain.fork(2)
        node.chain.add_empty(3)
        indexer.ingest(node.url)
        assert [row["block_number"] for row in api.rows("evm_blocks", after=before)] == [2, 3, 4, 5, 6]
        assert "a reorg" in api.refusal("/tables/evm_blocks", params={"after": within})[2]
        assert len(api.rows("evm_blocks", limit=5)) == 7


@pytest.mark.slow
def test_candles_are_asked_for_with_their_arguments(workdir):
    pair = {"base": demo.WETH, "quote": demo.USDC, "seconds": 60}
    with Indexer(network="ethereum") as indexer, served(indexer) as api:
        indexer.ingest(evm.write_recordings(workdir / "blocks", demo.ledgers()))
        indexer.backfill("uniswap_v3")
        sql = "SELECT * FROM dex_candles(base = '{base}', quote = '{quote}', seconds = {seconds})".format(**pair)
        candles = jsonl(indexer, sql)
        assert len(candles) > 2
        assert api.rows("dex_candles", **pair, limit=len(candles) - 1) == candles
        assert {each["name"]: each["type"] for each in api.tables()["dex_candles"]["columns"]} == indexer.query(
            sql
        ).columns
        assert api.refusal("/tables/dex_candles")[::2] == (400, "dex_candles needs the parameters base, quote, seconds")
        status, _, message = api.refusal("/tables/dex_candles", params=pair | {"base": "ETH"})
        assert (status, message.startswith("dex_candles takes the contracts of two tokens")) == (400, True), message
