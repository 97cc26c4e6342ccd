from stellar_sdk import Asset

from sidx.testing import builders as b
from sidx.testing import decode
from sidx_sdex import fixtures
from sidx_sdex.fixtures import ALICE, BOB, POOL


def test_every_fill_has_a_position_of_its_own(assert_snapshot):
    decoded = assert_snapshot("sdex", fixtures.ledgers())
    assert decoded.pick("dex_trades", "ledger", "event_index", "pool", "trader") == [
        (1000, 0, None, ALICE),
        (1000, 1, None, ALICE),
        (1001, 0, POOL, BOB),
    ]


def test_tokens_and_dollars_are_those_of_the_network():
    decoded = decode("sdex", fixtures.ledgers(b.TESTNET))
    first = "SELECT token_sold, sender, units_sold, amount_usd FROM dex_trades WHERE ledger = 1000 AND event_index = 0"
    # Pubnet's issuer of USDC is nobody on testnet.
    assert decoded.query(first) == [(Asset.native().contract_id(b.TESTNET), ALICE, 100, None)]
