"""What takes Blend's history to work out. Where the lake may lack a part of it, the answer is NULL."""

from pathlib import Path

from sidx import View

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
    ),
]
