"""Runs the examples of the language reference, and checks that it leaves nothing out."""

import re

import sidx
from sidx.compiler.reading import Outcome
from sidx.testing import builders as b
from sidx.testing import decode
from sidx_decoders.stellar.vocabulary import vocabulary
from tests.docs.blocks import DOCS, blocks

STALL, ALICE = b.contract("stall"), b.account("alice")


def test_every_public_name_helper_and_failure_is_explained():
    prose = re.sub(r"(?s)```.*?```", "", (DOCS / "language.md").read_text(encoding="utf-8"))
    words = set(re.findall(r"\w+", " ".join(re.findall("`([^`]+)`", prose))))
    refusals = [outcome.name.lower() for outcome in Outcome if outcome > Outcome.NO_ROW]
    assert {*sidx.__all__, *vocabulary(sidx.PUBNET).helpers, *refusals} - words <= {"Indexer", "Result", "SidxError"}


def shop_events(shop):
    parcel = {"target": ["Home", ALICE], "label": b"\0\0\0\7\xab\xcd"}
    order = [b.event(shop, "order", ALICE), *(b.event(shop, "article", data=each) for each in ("tea", "jam"))]
    return [
        b.event(shop, "sale", ALICE, data=5),
        b.event(shop, "gift", ALICE, data=6),
        b.invocation(STALL, "run", does=[b.invocation(shop, "restock", "tea", b.u32(1), returns=7)]),
        b.event(shop, "opened", data=[STALL, "EURC"]),
        b.event(STALL, "refund", data=3),
        b.event(STALL, "refund", data=[4, 1]),
        b.event(STALL, "ping", 1),
        b.event(STALL, "tip", data=2),
        b.call(shop, "set_tax", b.u32(8)),
        b.storage(shop, ["Tax"], after=b.u32(9)),
        *(b.storage(shop, ["Tab", ALICE], before, after) for before, after in [(None, 4), (4, None)]),
        b.event(shop, b.string("Shop"), "sent", data=parcel),
        b.event(shop, "basket", data=[{"jam": b.u32(1), "tea": b.u32(2)}, ["spring"]]),
        *(b.event(shop, "rated", data=b.u32(percent)) for percent in (10, 100)),
        b.transaction(b.call(shop, "order", ALICE, b.string("gift")), *order, b.event(shop, "total", data=12)),
        b.event(shop, "rebates", ALICE, data=[{"amount": 6}, {"amount": 11}]),
    ]


def test_the_examples_make_a_plugin_that_decodes():
    page = {}
    exec("\n".join(block.text for block in blocks("language.md") if block.language == "python"), page)
    [protocol] = page["register_protocols"]()
    decoded = decode(protocol, shop_events(page["SHOP"]))
    shown = {table.name: decoded.pick(table.name, *(each.name for each in table.stored)) for table in protocol.tables}
    assert shown == {
        "shop_sales": [(ALICE, 5)],
        "shop_gifts": [(ALICE, 6)],
        "shop_restocks": [("tea", 7, STALL)],
        "shop_stalls": [(page["OLD_STALL"], "XLM"), (STALL, "EURC")],
        "shop_refunds": [("full", 3, None), ("net", 4, 1)],
        "shop_settings": [8, 9],
        "shop_tabs": [(ALICE, 4, None), (ALICE, 0, 4)],
        "shop_deliveries": [("sent", ALICE, None, 7, "abcd")],
        "shop_lines": [("jam", 1, ["spring"]), ("tea", 2, ["spring"])],
        "shop_ratings": [(5, "great")],
        "shop_orders": [(ALICE, ["tea", "jam"], 12, "gift")],
        "shop_tips": [(2, "EURC")],
        "shop_rebates": [(ALICE, 11)],
    }
    assert (decoded["shop_buyers"], decoded.failures) == ([{"buyer": ALICE, "spent": 5}], [])
