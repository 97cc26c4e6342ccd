"""Stellar's own exchange: fills in the order book and in classic pools. `classic_trades` says more of each."""

from sidx import Contribution, DexTrade, Protocol, hookimpl

TRADES = """
SELECT *, trade_index AS event_index, '' AS contract_id, 7 AS decimals_sold, 7 AS decimals_bought FROM classic_trades
"""

sdex = Protocol(
    "sdex",
    __doc__,
    needs=["trades"],
    views=[Contribution(DexTrade, TRADES, is_described=True)],
    queries={
        "Fills by venue": "SELECT if(pool IS NULL, 'order book', 'pools') AS venue, count() AS fills, "
        "sum(amount_usd) AS usd FROM dex_trades WHERE protocol = 'sdex' GROUP BY venue ORDER BY venue"
    },
)


@hookimpl
def register_protocols() -> list[Protocol]:
    return [sdex]
