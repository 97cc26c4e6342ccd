"""The stream of changes, case by case. `tests/operations/test_any_stream.py` mixes them at random."""

import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import islice

import pytest

from sidx import I128, Address, Contracts, Contribution, DexTrade, Indexer, Latest, Protocol, Row, Seeds, SidxError
from sidx.lake import ingest
from sidx.ranges import Commit, CommitLog, Span
from sidx.registry import Registry
from sidx.server import listening
from sidx.server.stream import feed
from sidx.testing import builders as b
from tests.operations.histories import FIRST, POOL, eventually, steady_history, swap
from tests.support.api import served
from tests.support.streams import Replica, by_http, rows_of

SWAPS, SHOP = "market_swaps", b.contract("shop")


def load(indexer, source, first=None, last=None, **options):
    indexer.ingest(source, first, last, **options)
    indexer.backfill("market")


def retracted(events):
    return [(each["first"], each["last"]) for each in events if each["kind"] == "retract"]


def ledgers(events):
    return [row["ledger"] for each in events for row in each.get("rows", ())]


def shop(name="shop", amount="amount", seeds=()):
    class Sale(Row, table=f"{name}_sales"):
        buyer = Address()
        amount = I128()

    trades = f"SELECT *, {amount} AS amount_sold, NULL AS pool, buyer AS trader, NULL AS token_sold, "
    trades += f"NULL AS token_bought, NULL AS amount_bought FROM {name}_sales"
    return Protocol(
        name,
        parsers=[Contracts("shop", pubnet=[SHOP]).event("sale", Sale.buyer, data=Sale.amount)],
        views=[Contribution(DexTrade, trades), Latest(f"{name}_latest", Sale, key=[Sale.buyer])],
        seeds=[Seeds(Sale.buyer, Sale.amount, pubnet=list(seeds))] if seeds else [],
    )


def install(indexer, *protocols):
    indexer.registry = Registry()
    for protocol in protocols:
        indexer.registry.add(protocol)


def sales(workdir, count):
    chain = b.Chain(first=FIRST)
    for number in range(count):
        chain.add(b.event(SHOP, "sale", b.account(number), data=number))
    return b.write_lake(workdir / "sales", chain)


@pytest.mark.slow
def test_history_behind_a_client_is_added_and_a_repair_is_sent_again(indexer, api, workdir):
    source, client = b.write_lake(workdir / "lake", steady_history(40)), Replica("ledgers", SWAPS)
    load(indexer, source, 120, 129)
    assert (ledgers(client.take(api)), client.whole[SWAPS]) == ([*range(120, 130)], (120, 129))
    assert [each["rows"] for each in client.take(api)] == [[], []], "each table says how far it is whole"

    indexer.ingest(source, 135)
    client.take(api)
    indexer.ingest(source, 110)
    events = client.take(api)
    assert (ledgers(events), retracted(events)) == ([*range(110, 120), *range(130, 135)], [])
    assert client.whole == {"ledgers": (110, 139), SWAPS: (None, None)}

    load(indexer, source)  # Only now is the pool known, so ledgers that were sent without rows have some.
    client.take(api)
    assert (len(client.rows[SWAPS]), client.held(SWAPS)) == (40, rows_of(indexer, SWAPS))

    indexer.repair(source, 137, 137, force=True)
    events = client.take(indexer)
    assert (retracted(events), ledgers(events)) == ([(136, 137)] * 2, [136, 137] * 2)
    assert (client.held(SWAPS), client.whole[SWAPS]) == (rows_of(indexer, SWAPS), (100, 139))

    late, fresh = Replica(SWAPS, first=138), Replica(SWAPS, first="now")
    assert (ledgers(late.take(api)), late.whole[SWAPS], ledgers(fresh.take(api))) == ([138, 139], (138, 139), [])
    load(indexer, b.write_lake(workdir / "more", steady_history(42)[40:]))
    assert ledgers(fresh.take(api)) == ledgers(late.take(indexer)) == [140, 141]


def test_a_ledger_too_large_for_one_event_resumes_at_any_of_them(indexer, api, workdir, monkeypatch):
    monkeypatch.setattr(feed, "EVENT_BYTES", 2000)
    chain, client = steady_history(1), Replica("soroban_events")
    chain.add(*(swap(POOL, amount) for amount in range(7)), b.event(POOL, "note", data=b.string("\u2028\n" * 2000)))
    indexer.ingest(source := b.write_lake(workdir / "lake", chain))
    while ledgers(client.take(api, 1)) != [101] * 2:
        pass
    assert client.whole["soroban_events"] == (100, 100)
    indexer.ingest(source, 101, force=True)
    assert retracted(client.take(api, 1)) == [(101, 101)]
    sizes = []
    while client.whole["soroban_events"] != (100, 101):
        sizes.append(len(ledgers(client.take(api, 1))))
    assert (max(sizes), sum(sizes), client.held("soroban_events")) == (2, 8, rows_of(indexer, "soroban_events"))


@pytest.mark.slow
def test_keep_retracts_nothing_and_a_client_that_it_overtakes_starts_again(indexer, api, workdir):
    install(indexer, shop())
    source, tables = sales(workdir, 14), ("ledgers", "shop_sales")
    client, absent = Replica(*tables), Replica("shop_sales")
    for last in (103, 106, 109):
        indexer.follow(source, FIRST, last, plugins=["shop"], keep=5)
        assert retracted(client.take(api)) == []
        absent.take(api, None if last == 103 else 0)
    assert [row["ledger"] for row in client.rows["shop_sales"]] == [*range(100, 110)]
    assert (client.whole["shop_sales"], len(rows_of(indexer, "shop_sales"))) == ((105, 109), 5)
    status, code, message = api.refusal("/stream", params={"tables": "shop_sales", "after": absent.cursor})
    assert (status, code, "Start again" in message) == (410, "cursor_too_old", True)
    assert api.refusal("/stream?tables=ledgers&from=104")[:2] == (410, "cursor_too_old")
    assert ledgers(Replica("shop_sales").take(api)) == [*range(105, 110)]

    indexer.ingest(source, FIRST, 109)
    indexer.backfill("shop")
    client.take(api)
    assert [client.held(table) for table in tables] == [rows_of(indexer, table) for table in tables]


@pytest.mark.slow
def test_trades_follow_each_plugin_and_a_seed_gives_way_to_its_real_row(indexer, api, workdir, monkeypatch):
    seeds = [(b.account(3), 0), (b.account(99), 0)]
    install(indexer, shop(seeds=seeds), shop("stall"))
    source, tables = sales(workdir, 5), ("dex_trades", "shop_sales")

    def catch_up():
        events = client.take(api)
        assert [client.held(table) for table in tables] == [rows_of(indexer, table) for table in tables]
        return events

    client = Replica(*tables)
    indexer.ingest(source, last=102)
    indexer.backfill("shop")
    catch_up()
    assert [row["ledger"] for row in client.rows["shop_sales"]] == [0, 0, 100, 101, 102]
    assert "amount_usd" not in client.rows["dex_trades"][0]
    indexer.ingest(source, last=103)
    indexer.backfill_all(["shop", "stall"])
    catch_up()
    assert sorted(row["ledger"] for row in client.rows["shop_sales"]) == [0, 100, 101, 102, 103]

    monkeypatch.setattr(feed, "SETTLE_SECONDS", 60)
    with closing(by_http(api, tables, client.cursor, wait=True)) as events:
        indexer.ingest(source)
        indexer.backfill("shop")
        while client.whole["shop_sales"][1] != 104:
            client.apply(next(events))
        indexer.backfill("stall")
        before = client.counts["retract"]
        while client.whole["dex_trades"][1] != 104:
            client.apply(next(events))
        assert client.counts["retract"] == before, "a new ledger waits for both plugins"

    install(indexer, shop(amount="2 * amount", seeds=seeds))
    indexer.backfill("shop")
    assert {each["table"] for each in catch_up() if each["kind"] == "retract"} == {"dex_trades"}


def test_what_is_refused(indexer, api, workdir):
    install(indexer, shop())
    indexer.ingest(source := sales(workdir, 2))
    indexer.backfill("shop")
    (client := Replica("ledgers")).take(api)
    flipped = client.cursor[:40] + ("A" if client.cursor[40] != "A" else "B") + client.cursor[41:]
    for query, expected, words in [
        ("tables=shop_sale", (404, "unknown_table"), "did you mean shop_sales?"),
        ("tables=_commits", (404, "unknown_table"), "no table"),
        ("tables=ledgers,shop_latest", (422, "not_streamed"), "shop_latest is a view"),
        ("tables=oracle_prices", (422, "not_streamed"), "oracle_prices is a view"),
        ("", (400, "bad_parameter"), "1 to 32 names"),
        ("table=ledgers", (400, "bad_parameter"), "did you mean tables?"),
        ("tables=ledgers&tables=ledgers", (400, "bad_parameter"), "twice"),
        ("tables=ledgers&wait=no", (400, "bad_parameter"), "true or false"),
        *((f"tables=ledgers&from={bad}", (400, "bad_parameter"), "`now`") for bad in (-1, 2**32, "", "²")),
        *((f"tables=ledgers&after={bad}", (400, "bad_cursor"), "Start again") for bad in ("é", "AAAA", flipped)),
        *(
            (f"tables={bad}&after={client.cursor}", (400, "bad_cursor"), "")
            for bad in ("shop_sales", "ledgers,dex_trades")
        ),
    ]:
        *found, message = api.refusal(f"/stream?{query}")
        assert (tuple(found), words in message) == (expected, True), (query, message)
    assert api.head("/stream?tables=ledgers").headers["content-type"].startswith("text/event-stream")

    with closing(by_http(api, ["shop_sales"], wait=True)) as events:
        next(events)
        indexer.drop_plugin("shop")
        with pytest.raises(SidxError, match="no table"):
            list(events)

    indexer.close()
    with Indexer("other") as other:
        other.ingest(source)
        with pytest.raises(SidxError, match=r"of another database\. Start again"):
            other.changes("ledgers", client.cursor)


def test_streams_at_the_tip_share_one_read_and_end_with_the_server(indexer, workdir, monkeypatch, caplog):
    source, reads, read = b.write_lake(workdir / "lake", steady_history(9)), [], feed.Feed._read
    indexer.ingest(source, last=107)
    monkeypatch.setattr(feed.Feed, "_read", lambda *arguments: reads.append(arguments[2]) or read(*arguments))
    with ExitStack() as opened, served(indexer) as api:
        streams = [by_http(api, ["ledgers"], first=first, wait=True) for first in (None, "now", *range(100, 108))]
        for each in streams:
            assert next(opened.enter_context(closing(each)))["complete_through"] in (107, None)
        reads.clear()
        indexer.ingest(source)
        for each in streams:
            assert next(filter(None, (ledgers([event]) for event in each))) == [108]
    assert (reads, [each for each in caplog.records if each.levelname == "ERROR"]) == ([Span(108, 108)], [])


def test_changes_waits_for_a_writer_until_it_is_stopped(indexer, workdir):
    indexer.ingest(source := b.write_lake(workdir / "lake", steady_history(2)), last=FIRST)
    changes = indexer.changes(["ledgers"], first="now")
    with ThreadPoolExecutor() as pool:
        rows = pool.submit(lambda: next(change.rows for change in changes if change.rows))
        indexer.ingest(source)
        try:
            assert [row["ledger"] for row in rows.result(60)] == [101]
        finally:
            indexer.stop.set()
    assert list(changes) == []


def test_a_cursor_stays_small_over_all_ledgers_and_any_gaps(indexer, workdir):
    indexer.ingest(b.write_lake(workdir / "lake", steady_history(1)))
    log, dice, client = CommitLog(indexer.writer()), random.Random(1), Replica("soroban_events")
    for _ in range(3):
        firsts = [4_000_000_000 - int(2 ** dice.uniform(0, 31.8)) for _ in range(60)]
        log.record(Commit("lake.soroban_events", log.new_attempt(), Span(first, first + 1)) for first in firsts)
        while any(each["first"] for each in client.take(indexer, 20)):
            pass
    assert len(client.cursor) > 600
    assert client.held("soroban_events") == rows_of(indexer, "soroban_events")


@pytest.mark.slow
def test_a_client_that_does_not_read_is_dropped_and_holds_up_nobody(indexer, api, workdir, monkeypatch):
    monkeypatch.setattr(listening, "SLOW_SECONDS", 1)
    chain, reads, read = b.Chain(first=FIRST), [], feed.Feed._read
    for _ in range(40):
        chain.add(b.event(POOL, "note", data=bytes(400_000)))
    ingest(indexer.writer(), indexer.sources(b.write_lake(workdir / "lake", chain)))
    monkeypatch.setattr(feed.Feed, "_read", lambda *arguments: reads.append(time.time()) or read(*arguments))
    with socket.create_connection(("127.0.0.1", api.base_url.port)) as deaf:
        deaf.sendall(b"GET /stream?tables=soroban_events HTTP/1.1\r\nHost: localhost\r\n\r\n")
        eventually(lambda: reads and time.time() > reads[-1] + 3)
        assert len(reads) < 20
        while deaf.recv(1 << 20):  # It ends, as no stream does by itself.
            pass
    assert len(ledgers(islice(by_http(api, ["soroban_events"]), 50))) == 40
