"""Transactions, trades, balances, code and lifetimes of built ledgers. Each is compared with stellar-sdk as well."""

import hashlib

import pytest
from stellar_sdk import Asset, MuxedAccount

from sidx.testing import builders as b
from sidx_decoders.stellar.wasm_sections import spec_xdr
from tests.scanner.scanning import pick, scan

ALICE, BOB, CAROL = map(b.account, ("alice", "bob", "carol"))
TOKEN, USDC, LONG = b.contract("token"), b.asset("USDC"), b.asset("LONGERCODE")
BALANCE = "tx_index", "op_index", "holder", "before", "after"
LIFETIME = "tx_index", "live_until", "restored", "evicted"


def test_a_transaction_names_its_sender_its_payer_and_its_result():
    classic = b.operation(classic=True)
    rows = scan(
        b.transaction(b.call(TOKEN, "f"), source=MuxedAccount(ALICE, 7).account_muxed, fee=100, refund=30, memo="é"),
        b.transaction(b.call(TOKEN, "f"), source=ALICE, fee_payer=BOB, successful=False, memo=2**64 - 1),
        b.transaction(classic, b.operation(b.fill("native", 1, USDC, 2)), source=BOB, successful=False),
    )["transactions"]
    assert pick(rows, "source", "fee_payer", "fee", "successful", "result", "operation_types") == [
        (ALICE, ALICE, 70, True, "txSUCCESS", ["invoke_host_function"]),
        (ALICE, BOB, 0, False, "INVOKE_HOST_FUNCTION_TRAPPED", ["invoke_host_function"]),
        (BOB, BOB, 0, False, "opEXCEEDED_WORK_LIMIT", ["inflation", "manage_sell_offer"]),
    ]
    assert pick(rows, "memo_type", "memo_bytes") == [("text", "é".encode()), ("id", b"\xff" * 8), ("none", b"")]
    assert [len(row["inner_hash_bytes"]) for row in rows] == [0, 32, 0]


def test_fills_are_from_the_side_of_the_trader_and_empty_or_failed_ones_are_none():
    book, pool = b.fill("native", 10, USDC, 2, maker=CAROL, offer_id=9), b.fill(USDC, 2, LONG, 0, pool=b.pool(1))
    operations = b.operation(book, b.fill("native", 0, USDC, 0), pool), b.operation(book, source=BOB)
    rows = scan(b.transaction(book, successful=False), b.transaction(*operations, source=ALICE))["classic_trades"]
    assert pick(rows, "op_index", "trade_index", "venue", "sender", "trader", "maker", "offer_id", "pool") == [
        (0, 0, "order_book", ALICE, ALICE, CAROL, 9, None),
        (0, 1, "pool", ALICE, ALICE, None, None, b.pool(1)),
        (1, 0, "order_book", ALICE, BOB, CAROL, 9, None),
    ]
    legs = pick(rows[:2], "asset_sold", "amount_sold", "asset_bought", "amount_bought")
    assert legs == [("native", 10, USDC, 2), (USDC, 2, LONG, 0)]
    tokens = Asset.native().contract_id(b.PUBNET), Asset(*USDC.split(":")).contract_id(b.PUBNET)
    assert pick(rows[:1], "token_sold", "token_bought") == [tokens]


@pytest.mark.parametrize("meta", [3, 4])
def test_fees_come_before_every_transaction_and_refunds_after_all(meta):
    paid = b.balance(ALICE, "native", 900, 500), b.balance(BOB, "native", 40, 440)
    first = b.transaction(*paid, source=ALICE, payer_balance=1000, fee=100, refund=30, meta=meta)
    second = b.transaction(b.call(TOKEN, "f"), source=BOB, payer_balance=50, fee=10, successful=False, meta=meta)
    rows = scan(first, second)["balance_changes"]
    assert pick(rows, *BALANCE) == [
        (0, 0, ALICE, 1000, 900),
        (0, 0, BOB, 50, 40),
        (1, 0, ALICE, 900, 500),
        (1, 0, BOB, 40, 440),
        (1048575, 0, ALICE, 500, 530),
    ]
    assert [row["change_index"] for row in rows] == [0, 1, 2, 3, 4]


def test_before_protocol_23_a_refund_follows_its_own_transaction():
    refunded = b.transaction(b.call(TOKEN, "f"), source=ALICE, payer_balance=1000, fee=100, refund=30)
    rows = scan(refunded, b.balance(ALICE, "native", 930, 1), protocol=22)["balance_changes"]
    assert pick(rows, *BALANCE) == [(0, 0, ALICE, 1000, 900), (1, 4095, ALICE, 900, 930), (2, 0, ALICE, 930, 1)]


def test_an_entry_that_comes_or_goes_has_a_null_and_one_that_keeps_its_balance_no_row():
    merged, opened = b.balance(ALICE, "native", 7), b.balance(BOB, USDC, after=0)
    shares = b.balance(BOB, b.pool(1), 1, 2**63 - 1)
    rows = scan(b.transaction(merged, opened, b.balance(CAROL, USDC, 5, 5), shares))["balance_changes"]
    assert pick(rows, "holder", "asset", "before", "after") == [
        (ALICE, "native", 7, None),
        (BOB, USDC, None, 0),
        (BOB, b.pool(1), 1, 2**63 - 1),
    ]


def test_a_lifetime_is_created_extended_restored_removed_and_evicted():
    rows = scan(
        b.eviction(TOKEN, "old", temporary=True),
        b.lifetime(TOKEN, "a", after=2000),
        b.lifetime(TOKEN, "b", 1500, 3000),
        b.lifetime(TOKEN, "c", after=4000, restored=True),
        b.lifetime(TOKEN, "d", 1500),
        b.lifetime(TOKEN, "e", 1500, 1500),
    )["contract_lifetimes"]
    assert pick(rows, *LIFETIME) == [
        (1, 2000, False, False),
        (2, 3000, False, False),
        (3, 4000, True, False),
        (4, 0, False, False),
        (1048575, 0, False, True),
    ]
    assert rows[-1]["key_hash_bytes"].hex() == b.key_hash(TOKEN, "old", temporary=True)


def test_of_extensions_that_ran_side_by_side_the_longest_holds():
    rows = scan(*(b.lifetime(TOKEN, "a", 1500, last) for last in (3000, 2000, 3500)))["contract_lifetimes"]
    assert pick(rows, "tx_index", "live_until") == [(1, 3000), (3, 3500)]


def custom_section(name, content):
    return b"\0" + bytes([1 + len(name) + len(content), len(name)]) + name + content


def test_uploaded_and_restored_code_has_its_spec():
    spec = bytes(8) + (1).to_bytes(4, "big") + b"f\0\0\0" + bytes(8)
    wasm = b"\0asm\1\0\0\0" + custom_section(b"other", b"x") + custom_section(b"contractspecv0", spec)
    failed = b.transaction(b.upload(b"failed"), successful=False)
    rows = scan(b.upload(wasm), b.upload(b"no WASM", restored=True), failed)["contract_code"]
    assert pick(rows, "wasm", "spec") == [(wasm, spec), (b"no WASM", b"")]
    assert rows[0]["wasm_hash"] == hashlib.sha256(wasm).hexdigest()
    assert {spec_xdr(wasm[:size]) for size in range(len(wasm))} == {b""}


def test_a_dataset_that_is_not_chosen_gives_no_table():
    rows = scan(b.fill("native", 1, USDC, 2), b.call(TOKEN, "f"), datasets=["trades"])
    assert len(rows["classic_trades"]) == 1
    assert not rows.keys() & {"transactions", "contract_invocations", "balance_changes"}
