"""A third party's plugin in the views that several plugins fill."""

import pytest

from sidx import I128, Address, Contracts, Contribution, DexTrade, OraclePrice, Protocol, Row, Token
from sidx.testing import builders as b
from sidx.testing import decode
from sidx_band import fixtures as band

KIOSK, TICKET, BUYER = b.contract("kiosk"), b.contract("ticket"), b.account("buyer")


class Sale(Row, table="kiosk_sales"):
    buyer = Address()
    ticket = Address()
    paid = I128()


TRADES = """
SELECT *, contract_id AS pool, buyer AS trader, NULL AS token_sold, paid AS amount_sold,
    ticket AS token_bought, 1 AS amount_bought
FROM kiosk_sales
"""
PRICES = (
    "SELECT *, ticket AS asset, 'EUR' AS quote, paid AS price, 2 AS decimals, NULL AS timestamp_ms FROM kiosk_sales"
)
TOKENS = (
    "SELECT ticket AS contract_id, 'TIX' AS symbol, 0 AS decimals, NULL AS asset, NULL AS is_classic FROM kiosk_sales"
)

kiosk = Protocol(
    "kiosk",
    parsers=[Contracts("kiosk", pubnet=[KIOSK]).event("sale", Sale.buyer, Sale.ticket, data=Sale.paid)],
    views=[Contribution(DexTrade, TRADES), Contribution(OraclePrice, PRICES), Contribution(Token, TOKENS)],
)


@pytest.fixture(scope="module")
def decoded():
    chain = band.ledgers()
    chain.add(b.event(KIOSK, "sale", BUYER, TICKET, data=250), b.event(TICKET, "mint", BUYER, data=1))
    return decode(kiosk, chain)


def test_a_third_party_contributes_to_each_view(decoded):
    assert decoded.pick("dex_trades", "protocol", "pool", "trader", "amount_sold") == [("kiosk", KIOSK, BUYER, 250)]
    assert decoded.pick("oracle_prices", "protocol", "asset", "price") == [("kiosk", TICKET, 250)]
    assert decoded.pick("tokens", "contract_id", "symbol", "decimals") == [(TICKET, "TIX", 0)]


@pytest.mark.slow
def test_its_rows_survive_a_backfill_where_it_is_not_installed(decoded, sidx):
    assert "kiosk" not in sidx("plugin", "list").stdout
    sidx("plugin", "backfill", "band", "sep41", "comet", "--db", decoded.location)

    assert decoded.query("SELECT protocol, amount_sold FROM dex_trades") == [("kiosk", 250)]
    assert decoded.query("SELECT protocol, count() AS prices FROM oracle_prices GROUP BY ALL ORDER BY ALL") == [
        ("band", 3),
        ("kiosk", 1),
    ]
    # Each column comes from a plugin that knows it.
    ticket = decoded.query(f"SELECT symbol, decimals, is_classic FROM tokens WHERE contract_id = '{TICKET}'")
    assert ticket == [("TIX", 0, False)]


def test_a_snapshot_of_decoded_rows_takes_no_more_fixtures(decoded, assert_snapshot):
    with pytest.raises(TypeError, match="decoded already"):
        assert_snapshot(decoded, band.ledgers())
