"""Runs the examples of the page on EVM plugins, and checks that it leaves nothing out."""

import re

import sidx.evm
from sidx.testing import decode, evm
from tests.docs.blocks import DOCS, blocks

STALL, ALICE, BOB = evm.contract("stall"), evm.account("alice"), evm.account("bob")


def test_every_public_name_and_helper_is_explained():
    prose = re.sub(r"(?s)```.*?```", "", (DOCS / "evm-plugins.md").read_text(encoding="utf-8"))
    words = set(re.findall(r"\w+", " ".join(re.findall("`([^`]+)`", prose))))
    names = {name for name in sidx.evm.__all__ if not re.fullmatch(r"(Uint|Int|Bytes)\d+", name)}
    language = sidx.evm.Contracts.language
    assert {*names, *language.vocabulary(sidx.evm.ETHEREUM).helpers, *language.naming.core} <= words


def shop_logs(shop):
    basket = "Basket(string indexed coupon, (string, uint16)[] lines, address[2] helpers)"
    pay = evm.call(shop, "pay(uint256) returns (bool)", 7, returns=True, value=5)
    refunded = evm.keccak(b"Refunded(address,uint256)")
    return [
        evm.log(shop, "Sold(address indexed buyer, uint256 price)", ALICE, 5),
        evm.log(shop, "Opened(address stall, string name)", STALL, "Tea"),
        evm.log(STALL, "Tipped(uint256 amount)", 2),
        evm.transaction(pay, sender=ALICE),
        evm.log(shop, "OwnershipTransferred(address indexed, address indexed)", ALICE, BOB),
        evm.log(shop, basket, "spring", [("jam", 1), ("tea", 2)], [ALICE, BOB]),
        evm.raw_log(shop, refunded, ALICE, data=evm.encode("uint256,uint256", 3, 9)),
    ]


def test_the_examples_make_a_plugin_that_decodes():
    page = {}
    exec("\n".join(block.text for block in blocks("evm-plugins.md") if block.language == "python"), page)
    [protocol] = page["register_protocols"]()
    decoded, coupon = decode(protocol, shop_logs(page["SHOP"])), f"0x{evm.keccak(b'spring').hex()}"
    shown = {table.name: decoded.pick(table.name, *(each.name for each in table.stored)) for table in protocol.tables}
    assert shown == {
        "shop_sales": [(ALICE, 5)],
        "shop_stalls": [(STALL, "Tea")],
        "shop_tips": [(2, "Tea")],
        "shop_payments": [(ALICE, 5, 7, True)],
        "shop_lines": [(coupon, "jam", 1, [ALICE, BOB]), (coupon, "tea", 2, [ALICE, BOB])],
        "shop_refunds": [(ALICE, 3)],
    }
    assert decoded.failures == []
