"""The pages for people, on a lake with a gap and with hostile text."""

import shutil
from dataclasses import replace

import pytest

from sidx import I128, Address, Contracts, Indexer, Protocol, Row, String, View
from sidx.projector import Projector
from sidx.ranges import Span, Spans
from sidx.server.catalogue import Catalogue
from sidx.server.page import reading, rendering
from sidx.server.page.overview import plugins_of
from sidx.testing import builders as b
from tests.support.api import served
from tests.support.pages import visit

SHOP, COIN, ALICE = b.contract("shop"), b.contract("coin"), b.account("alice")
MARKUP = "\"'><img src=x id=owned>"
HOSTILE = {
    MARKUP: MARKUP,
    "</td><script>alert(1)</script>": "</td><script>alert(1)</script>",
    "{{ 7 * 7 }} `code`": "{{ 7 * 7 }} `code`",
    "pay \u202eCDSU\u2066": r"pay \u202eCDSU\u2066",
    "a\x00b\x1b[2J\r\n\u200b": r"a\u0000b\u001b[2J\r\n\u200b",
}
"""Each with what a reader is to see."""
SALES = 60


class Sale(Row, table="shop_sales"):
    """Something was <b>sold</b>."""

    buyer = Address()
    amount = I128()
    note = String()


shop = Contracts("shop", pubnet=[SHOP])
PROTOCOL = Protocol(
    "shop",
    parsers=[shop.event("sale", Sale.buyer, data=[Sale.amount, Sale.note])],
    views=[
        View("shop_keyless", "SELECT amount % 2 AS odd, amount FROM shop_sales"),
        View("shop_huge", "SELECT length(range(ledger * 30000)) AS size FROM shop_sales", key=("size",)),
    ],
)


@pytest.fixture(scope="module")
def indexer(tmp_path_factory):
    folder, chain, notes = tmp_path_factory.mktemp("page"), b.Chain(first=100), list(HOSTILE)
    sales = [b.event(SHOP, "sale", ALICE, data=[2**100 + n, b.string(notes[n % 5])]) for n in range(SALES)]
    metadata = {"decimal": b.u32(3), "name": b.string(notes[3]), "symbol": b.string(MARKUP)}
    chain.add(b.transaction(b.deployment(COIN, "01" * 32, {"METADATA": metadata})))
    chain.add(b.transaction(b.storage(COIN, ["Balance", ALICE], after=1234500)))
    chain.add(b.event(SHOP, "sale", ALICE, data={"bad": b.string(MARKUP)}))
    chain.add(b.transaction(*sales), *(b.transaction(b.operation(), memo=note[:28], source=ALICE) for note in notes))
    chain.add()
    chain.add()
    with Indexer(folder / "db") as opened:
        lake = b.write_lake(folder / "lake", [*chain[:4], chain[5]])
        opened.ingest(lake, datasets=["soroban", "classic", "fees", "storage", "transactions", "balance_changes"])
        Projector(opened.writer(), PROTOCOL).catch_up()
        opened.backfill("sep41")
        yield opened


@pytest.fixture(scope="module")
def api(indexer):
    with served(indexer) as client:
        yield client


def test_the_front_page_tells_what_is_missing_and_what_failed(api):
    page = visit(api, "/")
    for said in (
        "Latest ledger 105 5 of 6 complete",
        "Missing: 1 ledger (104).",
        "State Partial",
        "complete through 103",
        "classic_trades not loaded",
        "shop wrong_shape 1",
        "Something was <b>sold</b>.",
        str(2**100 + SALES - 1),
    ):
        assert said in page.text
    assert {f"/browse/table/{name}" for name in api.tables()} <= set(page.links)
    [failures] = [link for link in page.links if "wrong_shape" in link]
    assert f"bad {MARKUP}" in visit(api, failures).text


def test_a_plugin_without_tables_is_listed(indexer):
    snapshot = Catalogue().read(indexer.reader())
    hidden = replace(snapshot, tables={name: each for name, each in snapshot.tables.items() if each.plugin != "shop"})
    [shop] = [each for each in plugins_of(hidden) if each.name == "shop"]
    assert (shop.tables, str(shop.whole), str(shop.decoded)) == ([], "100-103", "100-103, 105")


def test_the_front_page_reads_few_tables_and_only_after_a_change(api, indexer, monkeypatch):
    read, real = [], reading.read_page
    monkeypatch.setattr(reading, "read_page", lambda *given: read.append(given[1].table.name) or real(*given))
    with served(indexer) as fresh:
        assert visit(fresh, "/").status == visit(fresh, "/").status == 200
    assert read == ["shop_sales"]


@pytest.mark.parametrize("path", ["table/shop_sales", "plugin/shop", f"address/{ALICE}", f"address/{SHOP}"])
def test_text_from_the_chain_stays_text(api, path):
    text = visit(api, f"/browse/{path}").text
    assert [shown for shown in HOSTILE.values() if shown not in text] == []


def test_so_do_memos_names_and_what_a_request_repeats(api):
    memos = visit(api, "/browse/table/transactions").text
    assert all(HOSTILE[note] in memos for note in HOSTILE if len(note) <= 28)
    assert rf"symbol {MARKUP} decimals 3" in (token := visit(api, f"/browse/address/{COIN}").text)
    assert r"name pay \u202eCDSU\u2066" in token
    assert MARKUP in visit(api, "/browse/table/shop_sales", note=MARKUP).text
    assert visit(api, "/browse/search", q=MARKUP + "\u202e").status == 400


def test_an_address_has_its_balances_in_units_and_says_what_is_not_known(api):
    text = visit(api, f"/browse/address/{ALICE}").text
    assert f"{MARKUP} 1,234.5 1234500 {COIN}" in text
    assert "State is known only where it changed" in text
    assert "may be missing: classic_trades." in text
    assert f"shop_sales {SALES} decode_failures 1" in visit(api, f"/browse/address/{SHOP}").text


def test_no_rows_is_said_only_with_the_ledgers_that_prove_it(api):
    unloaded, empty = (visit(api, f"/browse/table/{name}").text for name in ("classic_trades", "sep41_approvals"))
    assert ("Not loaded" in unloaded, "No rows" in unloaded) == (True, False)
    assert "No rows. Complete for ledgers 100\u2013103 only, of the lake's 100\u2013105" in empty
    assert "No active plugin adds to it" in visit(api, "/browse/table/oracle_prices").text


def test_a_part_that_is_beyond_the_limits_says_so(api, monkeypatch):
    huge = visit(api, "/browse/table/shop_huge")
    assert (huge.status, "Not read: this page needs more than 512 MiB" in huge.text) == (422, True)
    monkeypatch.setattr(reading.Reader, "_left", 0.000001)
    page = visit(api, f"/browse/address/{ALICE}")
    assert (page.status, page.text.count("Not read: it takes more time"), "No rows" in page.text) == (200, 2, False)


@pytest.mark.parametrize("table", ["shop_sales", "shop_keyless"])
def test_paging_shows_each_row_once(api, table):
    first = visit(api, f"/browse/table/{table}")
    second = visit(api, first.next)
    assert second.next is None
    assert [(first.text + second.text).count(str(2**100 + n)) for n in range(SALES)] == [1] * SALES


def test_a_filter_from_the_form_also_goes_into_the_link_to_the_api(api):
    page = visit(api, "/browse/table/shop_sales", _column="amount", _operator="lt", _value=2**100 + 2, order="asc")
    [link] = [link for link in page.links if link.startswith("/tables/")]
    assert [row["amount"] for row in api.get(link).json()["rows"]] == [str(2**100), str(2**100 + 1)]
    assert (str(2**100 + 1) in page.text, str(2**100 + 3) in page.text) == (True, False)


def test_search_finds_each_kind_of_thing(api):
    tx_hash = api.page("transactions")["rows"][0]["tx_hash"]
    targets = {
        f" '{ALICE.lower()}' ": f"address/{ALICE}",
        f"https://explorer.example/contract/{SHOP}": f"address/{SHOP}",
        b.pool("p"): f"address/{b.pool('p')}",
        tx_hash.upper(): f"table/transactions?tx_hash={tx_hash}",
        "103": "table/ledgers?ledger=103",
        "Shop": "plugin/shop",
        "shop_sales": "table/shop_sales",
    }
    for text, target in targets.items():
        assert api.get("/browse/search", params={"q": text}).headers["location"] == f"/browse/{target}"


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("table/shop_sale", 404, "did you mean shop_sales?"),
        ("table/_commits", 404, "there is no table '_commits'"),
        ("table/shop_sales?amont=1", 400, "did you mean amount?"),
        ("table/shop_sales?after=x", 400, "Start again"),
        ("table/shop_sales?limit=10000", 400, "up to 200 rows"),
        ("table/dex_candles", 200, "needs the parameters base"),
        ("plugin/shoe", 404, "did you mean shop?"),
        (f"address/{ALICE[:-2]}AA", 400, "checksum"),
        ("address/0x" + "ab" * 20, 400, "not a Stellar address"),
        ("search?q=shop_sails", 404, "did you mean shop_sales?"),
        ("nowhere", 404, "there is no path"),
    ],
)
def test_errors_are_pages(api, path, status, said):
    page = visit(api, f"/browse/{path}")
    assert (page.status, said in page.text) == (status, True), page.text


def test_no_gap_is_too_small_for_the_bar():
    done = Spans.between(0, 10**8 - 1) - Spans.between(5, 5) - Spans.between(5 * 10**7)
    assert rendering._bar(done, Spans(), Span(0, 10**8 - 1)) == [("gap", 100, 100), ("partial", 0, 1)]


@pytest.mark.parametrize(
    ("amount", "decimals", "shown"),
    [("1000", 0, "1,000"), ("1000", 2, "10"), ("-5", 3, "-0.005"), ("0", 7, "0"), ("7", 2**32 - 1, "7e-4294967295")],
)
def test_units_are_exact(amount, decimals, shown):
    assert rendering._in_units(amount, decimals) == shown


@pytest.fixture
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH; run `make browser`")
    offline = "gpu quic background-networking component-update sync"
    flags = ["--no-first-run", *(f"--disable-{each}" for each in offline.split())]
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.mark.slow
@pytest.mark.parametrize(("width", "scheme", "ground"), [(1280, "light", "246, 247, 249"), (360, "dark", "15, 18, 24")])
def test_in_a_browser(api, browser, width, scheme, ground):
    page, url = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme), str(api.base_url)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append((request.resource_type, request.url.startswith(url))))
    page.on("console", lambda message: complaints.append(message.text))

    def arrive(heading):
        page.get_by_role("heading", name=heading, exact=True, level=1).wait_for(state="attached")
        page.wait_for_load_state()
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == f"rgb({ground})"
        assert page.locator("#owned, script").count() == 0

    page.goto(url)
    arrive("Overview")
    page.get_by_role("link", name="shop", exact=True).click()
    arrive("shop")
    page.get_by_role("link", name="All rows").first.click()
    arrive("shop_sales")
    page.get_by_role("link", name="Next page").click()
    page.wait_for_url(lambda at: "after=" in at)
    assert page.get_by_role("region").locator("tbody tr").count() == SALES - 50
    page.get_by_label("Column").select_option("note")
    page.get_by_label("Value").fill(MARKUP)
    page.get_by_role("button", name="Filter").click()
    page.wait_for_url(lambda at: "?note=" in at)
    assert page.get_by_role("cell", name=MARKUP).count() == SALES // 5
    page.get_by_title(ALICE).first.click()
    arrive(ALICE)
    page.get_by_role("searchbox").fill(COIN.lower())
    page.keyboard.press("Enter")
    arrive(COIN)
    assert (set(requests), complaints) == ({("document", True)}, [])
