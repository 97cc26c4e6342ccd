"""The pages before there is a database, and then on an EVM chain."""

import pytest

from sidx import Indexer
from sidx.testing.kits import kit_of
from sidx_uniswap_v3 import demo as evm_demo
from tests.support.api import served
from tests.support.pages import Page, visit


def test_the_guard_and_a_missing_database_answer_with_pages_too(tmp_path):
    with Indexer(tmp_path / "db", serve_token="s" * 32) as locked, served(locked) as client:
        assert Page(client.get("/", headers={"Host": "other.example"})).status == 403
        assert Page(client.post("/", auth=("", "s" * 32))).status == 405
        refused = client.get("/", headers={"Accept": "text/html"})
        assert (Page(refused).status, refused.headers["www-authenticate"]) == (401, 'Basic realm="sidx"')
        assert "holds no lake yet" in Page(client.get("/", auth=("", "s" * 32))).text


@pytest.mark.slow
def test_every_page_of_the_evm_demo(tmp_path):
    with Indexer(tmp_path / "db", network="ethereum") as indexer, served(indexer) as api:
        indexer.writer()
        assert "The lake is empty" in visit(api, "/").text
        assert "Not loaded" in visit(api, f"/browse/address/{evm_demo.PAIR}").text
        indexer.ingest(kit_of("evm").write(tmp_path / "lake", evm_demo.ledgers()))
        indexer.backfill("uniswap_v2")
        front = visit(api, "/")
        assert "Latest block 15" in front.text
        assert {visit(api, link).status for link in set(front.links) if link.startswith("/browse/")} == {200}
        pair = visit(api, "/browse/search", q=evm_demo.PAIR[2:].upper()).text
        assert "uniswap_v2_swaps 12" in pair
        assert "no active plugin adds to balances" in pair
        sent = api.page("evm_transactions")["rows"][0]
        assert sent["from_address"] in visit(api, "/browse/search", q=sent["transaction_hash"]).text
