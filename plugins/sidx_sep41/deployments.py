"""The main classic assets on pubnet, by contract. `tokens` shows each only where its address follows from it."""

import csv
from pathlib import Path

with Path(__file__).with_name("assets.csv").open() as file:
    ASSETS = {row["contract"]: row["asset"] for row in csv.DictReader(file)}

USDC = {
    "CCW67TSZV3SSS2HXMBQ5JFGCKJNXKZM7UQUWUZPUTHXSTZLEO7SJMI75": (
        "USDC:GA5ZSEJYB37JRC5AVCIA5MOP4RHTM335X2KGX3IHOJAPP5RE34K4KZVN"
    ),
    "CBIELTK6YBZJU5UP2WWQEUCYKLPU6AUNZ2BQ4WWFEIE3USCIHMXQDAMA": (
        "USDC:GBBD47IF6LWK7P7MDEVSCWR7DPUWV3NY3DTQEVFL4NAT4AQH3ZLLFLA5"
    ),
}
"""Circle's, on pubnet and on testnet."""
