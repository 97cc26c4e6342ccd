"""Actions of several events in the real ledgers, against the token transfers that they caused."""

import pytest
from stellar_sdk import scval

from sidx.testing import decode
from tests.shared import LEDGERS, needs_shared

pytestmark = needs_shared


@pytest.fixture(scope="module")
def decoded():
    return decode(["phoenix", "defindex"], LEDGERS / "pubnet")


def transfers(decoded, row):
    """(token, from, to, amount) of each transfer in the row's transaction."""
    events = decoded.query(
        "SELECT contract_id, topic_1_xdr, topic_2_xdr, body_xdr FROM soroban_events "
        f"WHERE ledger = {row['ledger']} AND tx_index = {row['tx_index']} AND topic_0_sym = 'transfer'"
    )
    values = [(token, *map(scval.to_native, fields)) for token, *fields in events]
    return [(token, payer.address, payee.address, amount) for token, payer, payee, amount in values]


def test_a_phoenix_trade_is_what_the_trader_paid_and_received(decoded):
    [trade] = decoded["dex_trades"]
    moved = transfers(decoded, trade)
    assert (trade["token_sold"], trade["trader"], trade["pool"], trade["amount_sold"]) in moved
    assert (trade["token_bought"], trade["pool"], trade["trader"], trade["amount_bought"]) in moved


def test_a_phoenix_reward_has_the_amount_of_its_transfer(decoded):
    [paid] = decoded["phoenix_reward_payments"]
    assert transfers(decoded, paid) == [(paid["reward_token"], paid["contract_id"], paid["user"], paid["amount"])]


def test_a_defindex_deposit_passes_from_user_to_vault_to_strategy(decoded):
    pairs = list(zip(decoded["defindex_vault_flows"], decoded["defindex_strategy_flows"], strict=True))
    assert len(pairs) == 3
    for deposit, invested in pairs:
        moved = transfers(decoded, deposit)
        assert (deposit["asset"], deposit["user"], deposit["contract_id"], deposit["amount"]) in moved
        assert (invested["asset"], invested["from"], invested["contract_id"], invested["amount"]) in moved
        assert deposit["version"] == invested["version"] == "current"
