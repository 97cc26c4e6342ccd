"""The SQL helpers as functions of a server, which all its databases have in common."""

import logging

import clickhouse_connect
import pytest
from stellar_sdk import Asset

import sidx
from sidx.chains.choosing import open_store
from sidx.compiler.plan import Plan
from sidx.compiler.schema import _authored
from sidx.store import helpers
from sidx.testing import builders as b
from tests.projector.test_select import PROTOCOL
from tests.support.clickhouse import as_user, scratch_database

PAIR = b.val([b.u32(1), "a"]).to_xdr_bytes().hex()
OWN = "SELECT asset_contract ('native') AS token, -- It's not the server's.\n scval_bool('') AS flag"


def ask(url, sql):
    with clickhouse_connect.get_client(dsn=url) as client:
        return client.query(sql).result_rows


@pytest.fixture
def bare_server(front):
    """It has no helpers, and the next writer makes them anew."""

    def drop():
        for (name,) in ask(front.url, "SELECT name FROM system.functions WHERE origin = 'SQLUserDefined'"):
            ask(front.url, f"DROP FUNCTION {name}")

    drop()
    yield front.url
    drop()


def test_other_clients_get_them_each_for_the_network_of_its_database(bare_server, monkeypatch, caplog):
    ask(bare_server, "CREATE FUNCTION scval_bool AS x -> 'mine'")
    with scratch_database(bare_server) as pubnet, scratch_database(bare_server) as testnet:
        with caplog.at_level(logging.WARNING):
            open_store(pubnet, sidx.PUBNET).close()
        assert "scval_bool" in caplog.text
        monkeypatch.setattr(helpers, "REVISION", helpers.REVISION + 1)
        open_store(testnet, sidx.TESTNET).close()
        monkeypatch.setattr(helpers, "_create_functions", None)
        open_store(pubnet, None).close()
        second = f"scval_json(scval_items(unhex('{PAIR}'))[2])"
        sql = f"SELECT asset_contract('native'), {second}, scval_bool(''), length(network_id())"
        for url, network in ((pubnet, sidx.PUBNET), (testnet, sidx.TESTNET)):
            assert ask(as_user(url, "reader"), sql) == [(Asset.native().contract_id(network), '"a"', "mine", 32)]

        # A plugin keeps its own helpers, whatever the server's functions are and whichever database a reader is in.
        native = [(Asset.native().contract_id(sidx.TESTNET), None)]
        with sidx.Indexer(testnet) as indexer:
            assert list(indexer.query(OWN)) == native
            indexer.writer().command(f"CREATE VIEW own AS {_authored(Plan(PROTOCOL, sidx.TESTNET), OWN)}")
        assert ask(pubnet, f"SELECT * FROM {testnet.rpartition('/')[2]}.own") == native


def test_a_user_without_the_grant_loses_nothing(bare_server, front_database, caplog):
    with caplog.at_level(logging.WARNING):
        open_store(as_user(front_database, "owner"), None).close()
    assert not caplog.text
    assert ask(bare_server, "SELECT count() FROM system.functions WHERE name = 'scval_json'") == [(0,)]
    with sidx.Indexer(as_user(front_database, "reader")) as indexer:
        assert list(indexer.query(f"SELECT scval_json(unhex('{PAIR}'))")) == [('[1,"a"]',)]
