"""One Stellar lake with a gap, and a plugin that has every kind of column and view."""

import socket
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from datetime import datetime

import pytest

from sidx import I128, U32, Address, Array, Bytes, Contracts, Each, Indexer, OrVoid, Protocol, Row, String, View
from sidx.live import Monitor
from sidx.projector import Projector
from sidx.server import catalogue, paging, service
from sidx.server.catalogue import Catalogue
from sidx.server.cursors import Cursor
from sidx.server.filters import Listing
from sidx.testing import builders as b
from tests.support.api import jsonl, served, unordered

SHOP, ALICE, BOB = b.contract("shop"), b.account("alice"), b.account("bob")
NOTES = ["plain", "it's; DROP TABLE ledgers --", "a b\n\\", r"\x00", "é<script>", ""]


class Sale(Row, table="shop_sales"):
    """Something was sold."""

    buyer = Address("Who paid.")
    amount = I128()
    note = String()
    limit = U32(optional=True)
    receipt_bytes = Bytes()
    parts = Array(U32())


shop = Contracts("shop", pubnet=[SHOP])
PROTOCOL = Protocol(
    "shop",
    parsers=[
        shop.event(
            "sale", Sale.buyer, data=[Sale.amount, Sale.note, OrVoid(Sale.limit), Sale.receipt_bytes, Each(Sale.parts)]
        )
    ],
    views=[
        View(
            "shop_notes", "SELECT `limit`, note, count() AS sales FROM shop_sales GROUP BY ALL", key=("limit", "note")
        ),
        View("shop_ties", "SELECT buyer, amount % 2 AS odd, amount / 2 AS half FROM shop_sales", "Ties.", ("buyer",)),
        View("shop_totals", "SELECT note, sum(amount) AS total FROM shop_sales GROUP BY note"),
        View("shop_bulk", "SELECT repeat('x', 1000) AS text FROM numbers(7000)"),
        View("shop_slow", "SELECT 1 AS one, max(number) AS top FROM system.numbers", key=("one",)),
        View("shop_huge", "SELECT length(range(ledger * 100000)) AS size FROM shop_sales", key=("size",)),
    ],
)


def sale(n):
    data = [2**100 + n, b.string(NOTES[n % 6]), b.u32(n % 3) if n % 4 else None, bytes([n, 255]), [b.u32(n)]]
    return b.event(SHOP, "sale", ALICE if n % 3 else BOB, data=data)


@pytest.fixture(scope="module")
def indexer(tmp_path_factory):
    folder, chain = tmp_path_factory.mktemp("shop"), b.Chain(first=100)
    for n in range(0, 24, 3):
        chain.add(b.transaction(sale(n), sale(n + 1), b.sighting(SHOP, "01" * 32)), sale(n + 2))
    with Indexer(folder / "db") as opened:
        opened.ingest(b.write_lake(folder / "lake", [*chain[:5], *chain[6:]]), datasets=["soroban", "transactions"])
        Projector(opened.writer(), PROTOCOL).catch_up()
        opened.writer().command("CREATE VIEW private AS SELECT 'secret' AS word")
        yield opened


@pytest.fixture(scope="module")
def api(indexer):
    with served(indexer) as client:
        yield client


def test_the_catalogue_has_the_declarations_of_a_plugin_that_is_not_installed(api):
    tables = api.tables()
    sales = tables["shop_sales"]
    assert (sales["description"], sales["kind"], sales["plugin"]) == ("Something was sold.", "table", "shop")
    assert sales["key"] == ["ledger", "tx_index", "op_index", "event_index"]
    assert {"name": "buyer", "type": "String", "description": "Who paid."} in sales["columns"]
    assert (tables["shop_ties"]["description"], tables["shop_ties"]["key"]) == ("Ties.", ["buyer"])
    assert all(column["description"] for column in tables["soroban_events"]["columns"])
    assert all(table["key"] for table in tables.values() if table["plugin"] is None)
    assert not [name for name in tables if name.startswith("_") or name in ("private", "indexing_state")]
    paths = api.get("/openapi.json").json()["paths"]
    assert {f"/tables/{name}" for name in tables} <= paths.keys()
    assert {"buyer", "limit.eq", "amount.gte"} <= {
        p.get("name") for p in paths["/tables/shop_sales"]["get"]["parameters"]
    }


@pytest.mark.parametrize("table", ["shop_sales", "soroban_events", "shop_notes", "shop_ties"])
def test_pages_hold_each_row_once_as_jsonl_has_it(api, indexer, table):
    pages = list(api.pages(table, limit=7))
    rows = [row for page in pages for row in page["rows"]]
    assert unordered(rows) == unordered(jsonl(indexer, f"SELECT * FROM {table}"))
    assert {len(page["rows"]) for page in pages[:-1]} == {7}
    assert api.rows(table, limit=11, order="desc") == rows[::-1]


@pytest.mark.parametrize(
    ("filters", "condition"),
    [
        ({"buyer": BOB, "ledger__gt": 100}, f"buyer = '{BOB}' AND ledger > 100"),
        ({"ledger": [101, 107], "order": "desc"}, "ledger IN (101, 107)"),
        ({"ledger__ne": 101, "ledger__lte": 102}, "ledger IN (100, 102)"),
        ({"amount__gte": 2**100 + 20, "amount__lt": 2**100 + 22}, "parts[1] IN (20, 21)"),
        ({"limit__eq": 1}, "`limit` = 1"),
        ({"limit__ne": 1}, "`limit` != 1 OR `limit` IS NULL"),
        ({"limit__null": "true"}, "`limit` IS NULL"),
        ({"parts__has": [3, 4]}, "parts[1] IN (3, 4)"),
    ],
)
def test_a_filter_picks_what_sql_does(api, indexer, filters, condition):
    expected = jsonl(indexer, f"SELECT * FROM shop_sales WHERE {condition}")
    assert expected
    assert unordered(api.rows("shop_sales", **filters)) == unordered(expected)


def test_a_value_is_asked_for_as_it_is_shown_and_stays_text(api):
    rows = api.rows("shop_sales")
    for column, row in [
        *(("note", row) for row in rows[:6]),
        ("receipt_bytes", rows[7]),
        ("ledger_close_time", rows[7]),
    ]:
        assert api.rows("shop_sales", **{column: row[column]}) == [each for each in rows if each[column] == row[column]]
    assert api.rows("shop_sales", tx_hash=rows[2]["tx_hash"].upper()) == [rows[2]]
    later = datetime.fromisoformat(rows[-1]["ledger_close_time"]).isoformat()
    assert api.get(f"/tables/shop_sales?ledger_close_time.gte={later}").json()["rows"] == rows[-3:]
    assert api.rows("shop_sales", ledger_close_time__gt="0001-01-01", ledger_close_time__lt="9999-01-01") == rows


def test_missing_data_does_not_look_like_no_data(api):
    def whole(table, **filters):
        page = api.page(table, **filters)
        return page["complete_from"], page["complete_through"]

    assert api.page("shop_sales", ledger=105)["rows"] == []
    assert whole("shop_sales", ledger=105) == whole("shop_notes") == whole("ledgers") == (100, 104)
    assert whole("contract_calls") == (None, None)
    assert [api.tables()[view]["complete_through"] for view in ("shop_totals", "dex_trades")] == [104, None]


def test_a_log_too_long_for_a_statement_is_read_through_the_view(api, monkeypatch):
    rows = api.rows("shop_sales", ledger__gt=101)
    monkeypatch.setattr(catalogue, "LITERAL_BYTES", 0)
    assert api.rows("shop_sales", ledger__gt=101, limit=9) == rows


def test_a_view_without_a_key_is_never_cut_short(api):
    assert len(api.rows("shop_totals")) == 6
    status, code, message = api.refusal("/tables/shop_totals?limit=5")
    assert (status, code, "declares no key" in message) == (422, "no_key", True)


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/tables/shop_sale", 404, "did you mean shop_sales?"),
        ("/tables/_ledgers", 404, "did you mean ledgers?"),
        ("/tables/private", 404, "there is no table 'private'"),
        ("/tables/system.tables", 404, "there is no table"),
        ("/tables/file('notes.txt')", 404, "there is no table"),
        ("/table", 404, "did you mean /tables?"),
        ("/tables/shop_sales?byer=x", 400, "did you mean buyer?"),
        ("/tables/shop_sales?_attempt.gt=0", 400, "has no column '_attempt'"),
        ("/tables/shop_sales?query=SELECT+1", 400, "has no column 'query'"),
        ("/tables/shop_sales?amount.like=1", 400, "amount.gte"),
        ("/tables/shop_sales?ledger=1+OR+1", 400, "a whole number from 0 to 4294967295"),
        (f"/tables/shop_sales?amount={2**127}", 400, "a whole number"),
        ("/tables/shop_sales?ledger_close_time=noon", 400, "a UTC date or a time"),
        ("/tables/contract_storage?durability=long", 400, "one of temporary, persistent"),
        (f"/tables/shop_sales?buyer={ALICE[:-1]}", 400, "buyer is no valid address"),
        (f"/tables/shop_sales?buyer={ALICE[:9]}{ALICE[:8:-1]}", 400, "checksum"),
        (f"/tables/shop_sales?buyer={ALICE.lower()}", 400, f"as {ALICE}"),
        (f"/tables/shop_sales?buyer=0x{'ab' * 20}", 400, "not a Stellar address"),
        ("/tables/shop_sales?limit=10001", 400, "from 1 to 10000"),
        ("/tables/shop_sales?order=ledger", 400, "asc or desc"),
        ("/tables/shop_sales?ledger.gt=1&ledger.gt=2", 400, "takes one value"),
        ("/tables/shop_sales?" + "ledger=1&" * 201, 400, "200 parameters"),
        ("/tables/shop_sales?after=é", 400, "Start again"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_is_told_why(api, path, status, words):
    found, _, message = api.refusal(path)
    assert (found, words in message) == (status, True), message


def test_a_cursor_serves_only_its_own_listing(api):
    after = api.page("shop_sales", limit=1)["next"]
    for path in (
        "shop_sales?order=desc&after=",
        f"shop_sales?buyer={BOB}&after=",
        "ledgers?after=",
        "shop_sales?after=AAAA",
    ):
        status, code, message = api.refusal(f"/tables/{path}{after}")
        assert (status, code, "Start again" in message) == (400, "bad_cursor", True)


def test_a_made_up_cursor_is_no_way_in(api, indexer):
    snapshot = Catalogue().read(indexer.reader())
    listing = Listing(snapshot.table("shop_sales"))
    for key in [(), (b"x",), (b"100", b"') OR ('"), (b"100",) * 9, (b"9" * 30,)]:
        after = Cursor.of(listing, snapshot).moved(listing, key, sent=1)
        assert api.refusal("/tables/shop_sales", params={"after": after})[:2] == (400, "bad_cursor")


def test_nothing_but_get_is_taken(api):
    assert {api.request(method, "/tables/shop_sales").status_code for method in ("POST", "PUT", "DELETE")} == {405}
    assert api.post("/statement", content="{}\n").status_code == 404


def test_a_request_has_limits_on_time_and_memory(indexer, monkeypatch):
    monkeypatch.setitem(paging.LIMITS, "max_memory_usage", 32 << 20)
    with served(indexer) as api:
        assert api.refusal("/tables/shop_huge?limit=1")[:2] == (422, "too_costly")
    monkeypatch.setattr(indexer, "settings", indexer.settings.model_copy(update={"serve_timeout": 0.2}))
    with served(indexer) as api:
        assert "takes more than 0.2 s" in api.refusal("/tables/shop_slow")[2]


def test_a_page_of_large_rows_is_shorter_and_loses_none(api, monkeypatch):
    rows = api.rows("shop_sales")
    monkeypatch.setattr(paging, "PAGE_BYTES", 4000)
    pages = list(api.pages("shop_sales"))
    assert len(pages) > 2
    assert [row for page in pages for row in page["rows"]] == rows


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_a_long_search_goes_on_over_several_pages(api, monkeypatch, order):
    rows = api.rows("shop_sales", note="plain", order=order)
    monkeypatch.setattr(paging, "SLICE_ROWS", 1)
    monkeypatch.setattr(paging._Pager, "_elapsed", 3)
    pages = list(api.pages("shop_sales", note="plain", order=order))
    assert len(pages) > 2
    assert [row for page in pages for row in page["rows"]] == rows


def test_requests_give_way_to_a_new_ledger_and_a_client_that_never_reads_holds_no_seat(indexer, monkeypatch):
    monkeypatch.setattr(service, "GIVE_WAY_SECONDS", 100)
    monkeypatch.setattr(indexer, "health", monitor := Monitor())
    with served(indexer) as api, ThreadPoolExecutor(1) as pool, ExitStack() as deaf:
        for _ in range(service.SEATS):
            connection = deaf.enter_context(socket.create_connection((api.base_url.host, api.base_url.port)))
            connection.sendall(b"GET /tables/shop_bulk?limit=10000 HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert connection.recv(12) == b"HTTP/1.1 200"
        with monitor.round(is_urgent=False):
            assert api.rows("ledgers")
        with monitor.round(is_urgent=True):
            assert wait([asking := pool.submit(api.rows, "ledgers")], 0.3).not_done
        assert asking.result()


def test_health_and_metrics_without_a_follower(api):
    assert api.get("/health").json() == {"healthy": True, "problems": {}}
    assert 'sidx_request_seconds_count{status="200"}' in api.get("/metrics").text


@pytest.mark.parametrize("query", [f"buyer={b.account('nobody')}", f"tx_hash={'c' * 64}", "note=none"])
def test_a_sound_value_that_no_row_has_gives_an_empty_page(api, query):
    assert api.get(f"/tables/shop_sales?{query}").json()["rows"] == []
