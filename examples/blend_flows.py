"""Charts what flowed into one asset's Blend reserves, and what was borrowed from them, since the lake's start.

python blend_flows.py DATABASE CHART.png [ASSET]
"""

import sys

import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

import sidx

USDC = "CCW67TSZV3SSS2HXMBQ5JFGCKJNXKZM7UQUWUZPUTHXSTZLEO7SJMI75"
UNIT = 10**7  # Every classic asset has 7 decimals.

FLOWS = """
    SELECT
        ledger_close_time AS time,
        sumIf(amount, action LIKE 'supply%') - sumIf(amount, action LIKE 'withdraw%') AS supplied,
        sumIf(amount, action IN ('borrow', 'flash_loan')) - sumIf(amount, action = 'repay') AS borrowed
    FROM blend_actions
    WHERE asset = {asset:String}
    GROUP BY time
    ORDER BY time
"""


def net_flows(database: str, asset: str) -> pd.DataFrame:
    """Running totals in base units. They are Python's integers, so they stay exact."""
    with sidx.Indexer(database) as indexer:
        return indexer.query(FLOWS, {"asset": asset}).pandas().set_index("time").cumsum()


def chart(flows: pd.DataFrame, name: str) -> Figure:
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    axes.step(flows.index, flows["supplied"] / UNIT, where="post", label="Supplied, less withdrawn")
    axes.step(flows.index, flows["borrowed"] / UNIT, where="post", label="Borrowed, less repaid")
    axes.set(title=f"Net flows of {name} in Blend's pools", xlabel="UTC", ylabel=name)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return figure


def main(database: str, output: str, asset: str = USDC) -> None:
    flows = net_flows(database, asset)
    if flows.empty:
        sys.exit(f"blend_actions has no row of the asset {asset}")
    chart(flows, "USDC" if asset == USDC else f"{asset[:4]}…{asset[-4:]}").savefig(output, dpi=150)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except sidx.SidxError as error:
        sys.exit(str(error))
