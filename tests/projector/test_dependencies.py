"""Plugins whose views read the tables of others, and plugins of views alone."""

import pytest

from sidx import I64, I128, Address, Contracts, Contribution, DexTrade, Indexer, Protocol, Row, View, evm
from sidx.errors import PluginError
from sidx.registry import Registry
from sidx.testing import builders as b
from sidx.testing import decode
from sidx_band.fixtures import ledgers

STALL, BUYER = b.contract("stall"), b.account("buyer")
HUGE = 1 << 100


def stall(paid_as="paid", kind=I64):
    columns = {"buyer": Address(), paid_as: kind()}
    sale = type("Sale", (Row,), columns, table="stall_sales")
    role = Contracts("stall", pubnet=[STALL])
    sent = [columns[paid_as].sent_as(I64)] if kind is I128 else []
    return Protocol("stall", parsers=[role.event("sale", sale.buyer, data=each) for each in [columns[paid_as], *sent]])


TRADES = """SELECT *, contract_id AS pool, buyer AS trader, NULL AS token_sold, paid AS amount_sold,
    NULL AS token_bought, 1 AS amount_bought FROM books_sales"""
books = Protocol(
    "books",
    depends_on=["stall"],
    views=[View("books_sales", "SELECT *, stall_sales_is_whole(100, ledger) AS is_whole FROM stall_sales")],
)
audit = Protocol("audit", depends_on="books", views=[Contribution(DexTrade, TRADES)])


def registry_of(*protocols):
    registry = Registry()
    for protocol in protocols:
        registry.add(protocol)
    return registry


def viewing(name, *others, door=Protocol):
    return door(name, depends_on=others, views=[View(f"{name}_one", "SELECT 1")])


def sales(*amounts):
    chain = b.Chain(first=100)
    for amount in amounts:
        chain.add(b.event(STALL, "sale", BUYER, data=amount))
    return chain


def through(db):
    return db.rows("SELECT ledger FROM complete_through WHERE table = 'dex_trades'")


@pytest.mark.parametrize(
    ("protocols", "message"),
    [
        ([viewing("a", "b")], "a depends on the plugin b, which is not installed"),
        ([viewing("a", "b"), viewing("b", "c")], "b depends on the plugin c, which is not installed"),
        ([viewing("a", "a")], "circle: a -> a"),
        ([viewing("a", "b"), viewing("b", "c"), viewing("c", "b")], "circle: b -> c -> b"),
        ([viewing("a", "stall", door=evm.Protocol), stall()], "stall, which is for another chain"),
    ],
)
def test_an_unmet_dependency_breaks_only_those_that_have_it(protocols, message):
    registry = registry_of(*protocols, Protocol("other", needs=["fees"], views=[View("other_one", "SELECT 1")]))
    with pytest.raises(PluginError, match=message):
        registry.get("a")
    assert set(registry.protocols) - {"stall"} == {"other"}


def test_views_alone_must_say_what_they_read():
    with pytest.raises(PluginError, match="expected a parser, `needs` or `depends_on`, found none"):
        registry_of(viewing("a"))


@pytest.mark.slow
def test_the_test_kit_decodes_installed_dependencies():
    rates = Protocol("a", depends_on=["band"], views=[View("a_rates", "SELECT count() AS n FROM band_stored_rates")])
    decoded = decode(rates, ledgers())
    assert decoded.pick("a_rates", "n") == [len(decoded["band_stored_rates"])] != [0]
    assert decoded.text == f"a_rates\n- row\n    n: {len(decoded['band_stored_rates'])}\n"


@pytest.mark.slow
def test_from_backfill_through_rebuilds_to_drop(lake, caplog):
    indexer, db = lake.indexer, lake.db
    indexer.registry = registry_of(audit, books, stall())
    lake.load(sales(b.i64(5), b.i64(6), HUGE))
    assert list(indexer.backfill_all(["audit"], last=101)) == ["stall", "books", "audit"]
    assert lake.rows("dex_trades", "amount_sold") == [5, 6]
    lake.backfill(audit), lake.backfill(books)
    assert through(db) == [(101,)]

    indexer.registry = registry_of(audit, books, stall(kind=I128))
    indexer.backfill("stall")
    assert lake.rows("books_sales", "paid, is_whole") == [(5, True), (6, True), (HUGE, True)]
    assert lake.rows("dex_trades", "amount_sold") == [5, 6, HUGE]
    assert through(db) == [(102,)]
    assert indexer.validate().ok

    indexer.registry = registry_of(audit, books, stall("price", I128))
    indexer.backfill("stall")
    assert "audit no longer fits stall" in caplog.text
    assert [(each.subject, each.kind) for each in indexer.validate().problems] == [("audit", "schema")]

    with pytest.raises(PluginError, match="First drop audit, books"):
        indexer.drop_plugin("stall")
    assert [indexer.drop_plugin(name) for name in ("audit", "books")] == [[], ["books_sales"]]
    assert indexer.validate().ok


@pytest.mark.slow
def test_a_failed_dependency_stops_its_dependents(lake):
    lake.load(sales(b.i64(5)), datasets=["calls"])
    lake.indexer.registry = registry_of(books, stall())
    with pytest.raises(PluginError, match="books depends on stall, which failed: the plugin stall needs the datasets"):
        lake.indexer.backfill("books")


@pytest.mark.slow
def test_a_follower_takes_the_dependencies_too(tmp_path):
    with Indexer(tmp_path / "db") as indexer:
        indexer.registry = registry_of(audit, books, stall())
        indexer.follow(b.write_lake(tmp_path / "lake", sales(b.i64(5), b.i64(6))), 100, 101, plugins=["audit"])
        assert indexer.reader().rows("SELECT protocol, amount_sold FROM dex_trades ORDER BY 2") == [
            ("audit", 5),
            ("audit", 6),
        ]
        assert through(indexer.reader()) == [(101,)]


def test_a_shared_view_waits_only_for_the_tables_that_fill_it(lake):
    class Visit(Row, table="stall_visits"):
        who = Address()

    plain = stall()
    views = [
        View("stall_all", "SELECT * FROM stall_sales"),
        Contribution(DexTrade, TRADES.replace("books_sales", "stall_all")),
    ]
    protocol = Protocol("stall", parsers=[*plain.parsers, plain.roles["stall"].call("visit", Visit.who)], views=views)
    lake.load(sales(b.i64(5)), datasets=["soroban"])
    lake.projector(protocol).catch_up()
    whole = dict(lake.db.rows("SELECT table, ledger FROM complete_through"))
    assert (whole["dex_trades"], whole["stall_visits"]) == (100, None)
