import pytest
from stellar_sdk import MuxedAccount, StrKey

from sidx.testing import builders as b
from sidx.testing import decode_cases
from sidx_cctp import deployments as ids
from sidx_cctp import fixtures
from sidx_cctp.fixtures import (
    ALICE,
    BOB,
    USDC,
    burn_body,
    burnt,
    direct,
    filled,
    forwarded,
    hook,
    minted,
    received,
    sent,
)

MUXED = MuxedAccount(BOB, 42).account_muxed
WALLET, CONFIGURED, UNKNOWN = map(b.contract, ["wallet", "configured", "unknown"])
DECIMALS = {"token_decimal_config": {"canonical_decimals": b.u32(4), "local_decimals": b.u32(7)}}


def test_every_parser(assert_snapshot):
    assert assert_snapshot("cctp", fixtures.ledgers()).failures == []


def test_the_messengers_key_is_that_of_its_address():
    assert StrKey.decode_contract(ids.MESSENGER) == ids.MESSENGER_KEY


@pytest.fixture(scope="module")
def pick():
    cases = {
        "several": [*direct(10, 0), *forwarded(20, 5, ALICE), *direct(30, 99), *forwarded(40, 6, MUXED), burnt(50)],
        "tokens": [
            b.event(ids.MESSENGER, "token_decimal_config_added", CONFIGURED, data=DECIMALS),
            b.event(ids.MESSENGER, "set_burn_limit_per_message", CONFIGURED, data={"burn_limit_per_message": 9}),
            *(burnt(2_000_000, token=token) for token in (USDC, CONFIGURED, UNKNOWN)),
            burnt(2**127 - 1),
        ],
        "message missing": [minted(10, WALLET), *direct(20, 3)],
        "forward missing": forwarded(10, 6, ALICE)[:2],
        "not through the forwarder": [minted(10, ids.FORWARDER), received(burn_body(17, hook(ALICE)))],
        "look-alike received": [received(burn_body(1)), *direct(10, 0), received(burn_body(2))],
        "look-alike sent": [sent(burn_body(1), sender=filled(0xEE)), sent(burn_body(2**256 - 1)), sent(b"short")],
        "odd hooks": [
            event
            for data in (b"\xff" * 5, b"\xff" * 40, hook(ALICE)[:-1], hook(ALICE) + b"more")
            for event in (minted(10, WALLET), received(burn_body(17, data)))
        ],
        "unreadable": [
            b.event(ids.TRANSMITTER, "message_sent", data={"message": bytes(147)}),
            b.event(ids.TRANSMITTER, "message_sent", data=bytes(148)),
            b.event(ids.MESSENGER, "mint_and_withdraw", WALLET, USDC, data={"amount": 1}),
            received(burn_body(1)),
        ],
        "stranger": [b.event(USDC, "paused", data={}), b.event(USDC, "admin_changed", data={"new_admin": BOB})],
    }
    return decode_cases("cctp", cases)


def test_each_mint_is_paired_with_its_own_neighbours(pick):
    assert pick("several", "cctp_mints", "canonical_amount", "source_domain", "source_chain", "forward_recipient") == [
        (10, 0, "Ethereum", None),
        (20, 5, "Solana", ALICE),
        (30, 99, None, None),
        (40, 6, "Base", MUXED),
    ]
    assert pick("several", "decode_failures", "reason") == []


def test_a_transfer_is_counted_once_and_at_one_scale(pick):
    assert pick("several", "cctp_transfers", "direction", "account", "amount") == [
        ("in", WALLET, 100),
        ("in", ALICE, 200),
        ("in", WALLET, 300),
        ("in", MUXED, 400),
        ("out", ALICE, 500),
    ]
    assert pick("several", "cctp_forwards", "token_amount") == [200, 400]


def test_amounts_are_in_the_base_units_of_their_token_or_null(pick):
    assert pick("tokens", "cctp_burns", "amount", "max_fee", "canonical_amount") == [
        (20_000_000, 120, 2_000_000),
        (2_000_000_000, 12_000, 2_000_000),
        (None, None, 2_000_000),
        (None, 120, 2**127 - 1),
    ]
    assert set(pick("several", "cctp_mints", "fee_collected", "canonical_fee_collected")) == {(70, 7)}


def test_a_mint_never_borrows_the_next_ones_message(pick):
    assert pick("message missing", "cctp_mints", "amount", "source_domain") == [(100, None), (200, 3)]


def test_a_hook_names_the_recipient_only_if_the_forwarder_delivered_it(pick):
    assert pick("forward missing", "cctp_mints", "forward_recipient") == [ALICE]
    assert pick("not through the forwarder", "cctp_mints", "forward_recipient") == [None]


def test_only_the_messengers_messages_are_read_as_burns(pick):
    assert pick("look-alike received", "cctp_messages", "amount") == [None, 17, None]
    assert pick("look-alike sent", "cctp_messages", "amount") == [None, 2**256 - 1, None]
    assert pick("look-alike sent", "cctp_messages", "body")[::2] == [burn_body(1).hex(), b"short".hex()]


def test_a_hook_may_hold_anything(pick):
    assert pick("odd hooks", "cctp_messages", "amount", "hook_recipient") == [(17, None)] * 3 + [(17, ALICE)]
    assert pick("odd hooks", "cctp_mints", "source_domain", "forward_recipient") == [(6, None)] * 4


def test_what_cannot_be_read_is_a_failure(pick):
    assert pick("unreadable", "decode_failures", "event_index") == [0, 1, 2]
    assert pick("unreadable", "cctp_messages", "event_index", "amount") == [(3, None)]


def test_common_names_from_other_contracts_are_not_watched(pick):
    assert pick("stranger", "cctp_admin_events", "name") == pick("stranger", "decode_failures", "reason") == []
