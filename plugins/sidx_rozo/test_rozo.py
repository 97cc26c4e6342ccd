import pytest

from sidx.testing import builders as b
from sidx.testing import decode
from sidx_rozo import CONTRACTS
from sidx_rozo.fixtures import ledgers, payment

STRANGER = b.contract("stranger")


@pytest.fixture(scope="module")
def decoded():
    chain = ledgers()
    chain.add(
        b.event(STRANGER, "payment_event", data=payment(5, b.string("look-alike"))),
        b.event(CONTRACTS[0], "payment_event", data=payment(6, "a_symbol")),
        b.event(CONTRACTS[0], "intent_created", bytes(32), data=7),
    )
    return decode("rozo", chain)


def test_events(decoded, assert_snapshot):
    assert_snapshot(decoded)


def test_payments_may_share_a_memo(decoded):
    assert decoded.pick("rozo_payments", "from", "amount", "memo") == [
        (b.account(1), 10_000_001, "order 1"),
        (b.account(3), 30_000_001, "order 1"),
    ]


def test_only_rozos_own_odd_events_are_failures(decoded):
    assert decoded.pick("decode_failures", "contract_id", "reason") == [
        (CONTRACTS[0], "wrong_shape"),
        (CONTRACTS[0], "unknown_event"),
    ]
