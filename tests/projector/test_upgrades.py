"""A changed table is rebuilt beside the old one, and readers see no gap."""

from contextlib import closing

import chdb
import pytest

from sidx import I128, U128, Contracts, Protocol, Row, View
from sidx.compiler import Plan, script
from sidx.errors import PluginError, PluginPausedError
from sidx.projector import stored_tables
from sidx.ranges import Span
from sidx.store.schema import table_names
from sidx.testing import builders as b
from tests.projector.market import NEW_FACTORY, POOL, market, swap


def shop(factor, comment="", views=(), kind=I128, where=None, **role):
    class Sale(Row, table="shop_sales", where=where):
        amount = kind(comment)
        scaled = I128(sql=f"amount * {factor}")

    class Visit(Row, table="shop_visits"):
        guests = I128()

    till = Contracts("till", **(role or {"pubnet": [POOL]}))
    return Protocol(
        "shop", parsers=[till.event("swap", data=Sale.amount), till.event("visit", data=Visit.guests)], views=views
    )


@pytest.fixture
def stocked(lake):
    for amount in (1, 2):
        lake.chain.add(swap(amount, POOL), b.event(POOL, "visit", data=7), b.event(POOL, "odd"))
    lake.load()
    lake.backfill(shop(10))
    return lake


def test_the_view_switches_once_the_new_table_has_caught_up(stocked):
    report = stocked.backfill(shop(100), Span(100, 100))
    assert (report.is_shown, report.rows) == (False, {"shop_sales": 1})
    assert stocked.rows("shop_sales", "scaled") == [10, 20]

    assert stocked.backfill(shop(100)).is_shown
    assert stocked.rows("shop_sales", "scaled") == [100, 200]
    assert stocked.rows("shop_visits", "guests") == [7, 7]
    assert stocked.reasons() == ["unknown_event"] * 2


@pytest.mark.parametrize("role", [{}, {"any_contract": True}])
def test_a_change_that_loses_rows_is_refused_unless_forced(stocked, role):
    """A stranger's event that no longer fits is not even a failure."""
    stocked.backfill(shop(10, **role))
    for _ in range(2):
        with pytest.raises(PluginError, match=r"shop_sales has rows of 2 inputs .* ledger 100.* shop --force"):
            stocked.backfill(shop(10, kind=U128, **role))
    assert stocked.rows("shop_sales", "amount") == [1, 2]
    assert stocked.backfill(shop(10, kind=U128, **role), force=True).is_shown
    assert stocked.rows("shop_sales", "amount") == []


def test_a_table_may_choose_to_leave_rows_out(stocked):
    assert stocked.backfill(shop(10, where="amount > 1")).is_shown
    assert stocked.rows("shop_sales", "amount") == [2]


def test_a_rebuild_that_was_never_shown_goes_after_the_next_switch(stocked):
    with pytest.raises(PluginError):
        stocked.backfill(shop(10, kind=U128))
    stocked.backfill(shop(100))
    stocked.projector(shop(100)).tidy(grace=0)
    storages = {name for name in table_names(stocked.db) if name.startswith("_shop_")}
    assert storages == {table.storage for table in stored_tables(stocked.db)}


def test_comments_and_views_change_without_a_rebuild(stocked):
    total = View("shop_total", "SELECT sum(amount) AS total FROM shop_sales -- of all time")
    assert not stocked.backfill(shop(10, "It's in cents.", [total])).ledgers
    assert stocked.db.rows("SELECT * FROM shop_total") == [(3,)]
    comments = stocked.db.rows("SELECT comment FROM system.columns WHERE table = 'shop_sales' AND name = 'amount'")
    assert comments == [("It's in cents.",)]

    stocked.backfill(shop(10))
    assert "shop_total" not in table_names(stocked.db)


def test_a_writer_that_is_overtaken_pauses(stocked):
    old = stocked.projector(shop(10))
    old.catch_up()
    stocked.backfill(shop(100))
    with pytest.raises(PluginPausedError, match="shop is paused"):
        old.catch_up()


def test_a_retired_table_of_any_size_is_dropped_and_can_come_back(stocked, monkeypatch):
    command = stocked.db.command
    limits = {"max_table_size_to_drop": 1, "max_partition_size_to_drop": 1}
    monkeypatch.setattr(stocked.db, "command", lambda sql, settings=None: command(sql, limits | dict(settings or {})))
    before = {table.storage for table in stored_tables(stocked.db)}
    new = stocked.projector(shop(100))
    new.backfill()
    assert before <= table_names(stocked.db)

    new.tidy(grace=0)
    assert [name.rpartition("_")[0] for name in before & table_names(stocked.db)] == ["_shop_visits"]
    stocked.backfill(shop(10))
    assert stocked.rows("shop_sales", "scaled") == [10, 20]


def test_force_redoes_a_range_without_duplicates(stocked):
    projector = stocked.projector(shop(10))
    assert projector.backfill(Span(101, 101), force=True).rows == {"shop_sales": 1, "shop_visits": 1}
    projector.tidy(grace=0)
    assert stocked.rows("shop_sales", "amount") == [1, 2]
    assert stocked.db.rows(f"SELECT count() FROM {projector.plan.targets[0].storage}") == [(2,)]


def test_the_printed_statements_run_as_they_are_and_change_no_view(lake):
    lake.chain.add(NEW_FACTORY, swap(5))
    lake.load()
    crowded = market().extended({"pool": {"contracts": [b.contract(number) for number in range(10, 5010)]}})
    # A session of its own has ClickHouse's default limits, which 5,000 inlined IDs exceed.
    with closing(chdb.connect(lake.db.name)) as session:
        session.query("USE sidx")
        for statement in script(crowded, lake.db.passphrase, ddl=True).split(";\n")[:-1]:
            session.query(statement)
    swaps = next(target for target in Plan(crowded, lake.db.passphrase).targets if target.name == "market_swaps")
    assert lake.db.rows(f"SELECT amount FROM {swaps.storage}") == [(5,)]
    assert lake.rows("market_swaps", "amount") == []


def test_renaming_a_class_rebuilds_nothing(lake):
    def named(class_name, doc):
        sale = type(class_name, (Row,), {"amount": I128(doc), "__doc__": doc}, table="shop_sales")
        return Protocol("shop", parsers=[Contracts("till", pubnet=[POOL]).event("swap", data=sale.amount)])

    lake.chain.add(swap(1, POOL))
    lake.load()
    assert lake.backfill(named("Sale", "In cents.")).ledgers
    assert not lake.backfill(named("Trade", "In dollars.")).ledgers
    assert lake.rows("shop_sales", "amount") == [1]
