"""A table whose dataset is absent is left out by name, and the rest of its plugin decodes."""

import json

import pytest

from sidx import I128, Contracts, Indexer, Protocol, Row, Sequence
from sidx.errors import PluginError
from sidx.live import Monitor
from sidx.testing import builders as b
from tests.operations.histories import POOL, swap
from tests.operations.test_missing_is_said import registry_of

pytestmark = pytest.mark.slow


class Swap(Row, table="stall_swaps"):
    sold = I128()


class Order(Row, table="stall_orders"):
    limit = I128()


pool = Contracts("pool", pubnet=[POOL])
STALL = Protocol(
    "stall",
    parsers=[
        pool.event("swap", data=[Swap.sold, I128]),
        Sequence(pool.event("order"), pool.call("order", Order.limit)),
    ],
)
LEFT_OUT = "stall: left out stall_orders in ledgers 100: the dataset calls was not loaded"


@pytest.fixture
def source(workdir, monkeypatch):
    monkeypatch.setattr("sidx.indexer.Indexer.registry", registry_of(STALL))
    chain = b.Chain(first=100)
    order = b.transaction(b.call(POOL, "order", 7), b.event(POOL, "order"))
    chain.add(swap(POOL, 1), order, b.event(POOL, "order"), b.event(POOL, "other"))
    chain.add(swap(POOL, 2))
    return b.write_lake(workdir / "source", chain)


def test_every_command_names_it_and_none_fails(sidx, source):
    sidx("ingest", source, "--to", "100", "--datasets", "soroban")
    assert LEFT_OUT in sidx("plugin", "backfill", "stall").stderr
    assert LEFT_OUT in sidx("validate").stdout
    assert LEFT_OUT in (status := sidx("status").stdout)
    assert "behind" not in status
    [named] = json.loads(sidx("status", "--json").stdout)["plugins"]["stall"]["left_out"]
    assert (named["tables"], named["ranges"]) == (["stall_orders"], [{"first": 100, "last": 100}])
    assert sidx.rows("SELECT sold FROM stall_swaps") == [("1",)]
    assert sidx.rows("SELECT reason FROM decode_failures") == [("unknown_event",)]
    assert sidx.rows("SELECT table FROM complete_through WHERE table LIKE 'stall%' AND ledger") == [("stall_swaps",)]

    sidx("ingest", source, "--to", "100", "--datasets", "calls")
    assert "stall: missing 100-100: in stall_orders" in sidx("validate", code=1).stdout
    assert "left out" not in sidx("plugin", "backfill", "stall").stderr
    assert sidx.rows("SELECT limit FROM stall_orders") == [("7",)]
    assert sidx.rows("SELECT reason FROM decode_failures ORDER BY 1") == [("broken_sequence",), ("unknown_event",)]


def test_a_follower_says_so_once_and_stays_healthy(source, indexer, caplog):
    indexer.follow(source, 100, 101, plugins=["stall"], datasets=["soroban"], monitor=(monitor := Monitor()))
    assert (caplog.text.count("left out stall_orders"), monitor.problems()) == (1, {})
    assert indexer.writer().rows("SELECT sold FROM stall_swaps ORDER BY sold") == [(1,), (2,)]


def test_a_plugin_with_no_table_left_is_a_problem(sidx, source):
    sidx("ingest", source, "--datasets", "storage")
    assert "needs the datasets calls,soroban" in sidx("plugin", "backfill", "stall", code=1).stderr
    assert "stall: missing 100-101\n" in sidx("validate", code=1).stdout


def test_status_names_the_datasets_that_no_ledger_has_and_a_query_says_what_makes_tables(sidx, workdir):
    sidx("ingest", b.write_lake("ledgers", [b.Chain().add()]), "--datasets", "soroban,classic,fees,calls,storage")
    absent = json.loads(sidx("status", "--json").stdout)["lake"]["not_loaded"]
    assert set(absent) == {"balance_changes", "code", "invocations", "lifetimes", "trades", "transactions"}
    assert f"lake: not loaded, so no view has their rows: {','.join(absent)}." in sidx("status").stdout
    assert "`sidx plugin backfill` adds" in sidx("query", "SELECT * FROM no_such_table", code=1).output


@pytest.mark.parametrize("others", [[], STALL.parsers[:1]], ids=["alone", "beside another table"])
def test_a_changed_table_that_would_be_left_out_is_refused_with_the_cause(source, others):
    def use(parser):
        indexer.registry = registry_of(Protocol("stall", parsers=[*others, parser]))

    with Indexer() as indexer:
        indexer.ingest(source, datasets=["soroban"])
        use(pool.event("order", set={Order.limit: 0}))
        indexer.backfill("stall")
        use(STALL.parsers[1])
        with pytest.raises(PluginError, match=r"stall_orders has rows of 2 inputs .* dataset calls was not loaded"):
            indexer.backfill("stall")
        assert len(list(indexer.query("SELECT * FROM stall_orders"))) == 2
        if others:
            assert indexer.backfill("stall", force=True).is_shown
            assert list(indexer.query("SELECT * FROM stall_orders")) == []
