"""Stellar's own exchange: fills in the order book and in classic pools. `classic_trades` has their assets and makers."""

from sidx import Contribution, DexTrade, Protocol, Token, hookimpl

TRADES = "SELECT *, trade_index AS event_index, '' AS contract_id FROM classic_trades"

TOKENS = """
SELECT side.1 AS contract_id, side.2 AS asset, if(asset = 'native', 'XLM', substringIndex(asset, ':', 1)) AS symbol,
    7 AS decimals, true AS is_classic
FROM (SELECT token_sold, asset_sold, token_bought, asset_bought FROM classic_trades GROUP BY ALL)
ARRAY JOIN [(token_sold, asset_sold), (token_bought, asset_bought)] AS side
"""

sdex = Protocol(
    "sdex",
    __doc__,
    needs=["trades"],
    views=[Contribution(DexTrade, TRADES), Contribution(Token, TOKENS)],
    queries={
        "Fills by venue": "SELECT if(pool IS NULL, 'order book', 'pools') AS venue, count() AS fills, "
        "sum(amount_usd) AS usd FROM dex_trades WHERE protocol = 'sdex' GROUP BY venue ORDER BY venue"
    },
)


@hookimpl
def register_protocols() -> list[Protocol]:
    return [sdex]
