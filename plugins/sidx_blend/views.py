"""What takes Blend's history to work out. Where the lake may lack a part of it, the answer is NULL."""

from pathlib import Path

from sidx import View
from sidx_blend.state import LATEST

FOLDER = Path(__file__).parent

VIEWS = [
    View(
        "blend_auction_fills",
        (FOLDER / "auction_fills.sql").read_text(),
        "Each fill of an auction of any type, with the auction's start and what the filler took on (bid) and received "
        "(lot). A v1 fill does not report its amounts, so they are worked out from the start and the earlier fills. "
        "That takes every ledger since the start: without them the start is NULL and each list is `[NULL]`, as it is "
        "after a v1 auction's first 1,000 fills.",
    ),
    View(
        "blend_liquidations",
        "SELECT * FROM blend_auction_fills WHERE auction_type = 0",
        "The fills that liquidated a borrower. The filler took on debt, in dTokens (bid), and received collateral, in "
        "bTokens (lot).",
    ),
    View(
        "blend_auction_legs",
        (FOLDER / "auction_legs.sql").read_text(),
        "One asset of one side of an auction's start or fill. `unit` is dToken, bToken, LP or underlying.",
    ),
    View(
        "blend_positions",
        (FOLDER / "positions.sql").read_text(),
        "A user's shares of one `kind`: supply and collateral in bTokens, debt in dTokens, as of the pool's latest "
        "change. Fills and bad debt count. `shares` is NULL unless every ledger since the pool's deploy is decoded.",
        key=("pool", "user", "asset", "kind"),
    ),
    *LATEST,
    View(
        "blend_reserves",
        (FOLDER / "reserves.sql").read_text(),
        "Each reserve as of `accrued_at`, in the asset's base units, with its rates as parts of 1 a year. The rates "
        "and the name are NULL until the lake has the settings, which a snapshot gives.",
        key=("pool", "asset"),
    ),
    View(
        "blend_rates",
        (FOLDER / "rates.sql").read_text(),
        "Each change of a reserve, with the interest paid and earned `since` the lake's previous one, as parts of 1 a "
        "year. It needs no settings. A write-off makes `supply_apr` negative.",
    ),
    View(
        "blend_tvl",
        (FOLDER / "tvl.sql").read_text(),
        "Each asset over all pools, in its base units. `tvl` is what is supplied and not borrowed. The sums are NULL "
        "unless every reserve is known: that takes a snapshot, every ledger since, and no unwatched pool.",
        key=("asset",),
    ),
    View(
        "blend_current_positions",
        (FOLDER / "current_positions.sql").read_text(),
        "A user's shares of one `kind` as the pool stores them, and their `amount` of the asset at the reserve's last "
        "stored rate. `asset` and `amount` are NULL until the lake has the reserve's settings, which a snapshot gives.",
        key=("pool", "user", "kind", "reserve_index"),
    ),
]
