"""What takes Blend's history to work out. Where the lake may lack a part of it, the answer is NULL."""

from sidx import View

POSITION = "ledger, ledger_close_time, tx_hash, tx_index, op_index, event_index, contract_id, version"
IN_ORDER = "ORDER BY ledger, tx_index, op_index, event_index ROWS UNBOUNDED PRECEDING"
# Anyone can fill 1% of an auction for ever, and each v1 fill is worked out from all those before it.
MOST_FILLS = 1000


def _filled(side: str, scale: str, rounds_up: bool) -> str:
    """One side of a v1 fill. It takes a percent of what earlier fills left, then a scale of 200, and rounds twice."""
    hundredths, two_hundredths = (99, 199) if rounds_up else (0, 0)
    return f"""arrayMap(
        left -> toInt128(intDiv(intDiv(left * percents[-1] + {hundredths}, 100) * {scale} + {two_hundredths}, 200)),
        arrayFold(
            (lefts, taken) -> arrayMap(left -> left - intDiv(left * taken + {hundredths}, 100), lefts),
            arrayPopBack(percents), CAST(first_{side}_amounts, 'Array(Int256)')))"""


def _shown(side: str) -> str:
    """As on v2, an asset of which nothing moved is left out."""
    return ", ".join(
        f"multiIf(is_reported, fill.{side}_{what}, is_linked AND is_sound, "
        f"arrayFilter((item, amount) -> amount > 0, {known}, filled_{side}), [NULL]) AS {side}_{what}"
        for what, known in [("assets", f"first_{side}_assets"), ("amounts", f"filled_{side}")]
    )


# Keys are used again, so each start or deletion opens a new round of its pool, type and user.
ROUNDS = f"""SELECT *, countIf(action != 'fill') OVER (PARTITION BY contract_id, auction_type, user {IN_ORDER}) AS round
    FROM blend_auctions"""
RUNS = f"""SELECT *, first_value(action) OVER run AS first_action, first_value(ledger) OVER run AS first_ledger,
        first_value(tx_hash) OVER run AS first_tx_hash, first_value(ifNull(block, 0)) OVER run AS first_block,
        first_value(bid_assets) OVER run AS first_bid_assets, first_value(bid_amounts) OVER run AS first_bid_amounts,
        first_value(lot_assets) OVER run AS first_lot_assets, first_value(lot_amounts) OVER run AS first_lot_amounts,
        groupArrayIf({MOST_FILLS + 1})(ifNull(percent, 0), action = 'fill') OVER run AS percents
    FROM ({ROUNDS}) WINDOW run AS (PARTITION BY contract_id, auction_type, user, round {IN_ORDER})"""
# A v2 fill names its auction's block, which proves the link even across a gap.
FILLS = f"""WITH fill.block IS NOT NULL AS is_reported,
    first_action = 'new'
        AND ifNull(fill.block = first_block, blend_auctions_is_whole(first_ledger, ledger)) AS is_linked,
    toInt64(ledger) - first_block AS age,
    age >= 0 AND length(percents) <= {MOST_FILLS} AND arrayAll(each -> each BETWEEN 1 AND 100, percents)
        AND NOT has(arrayPopBack(percents), 100) AS is_sound,
    {_filled("bid", "clamp(400 - age, 0, 200)", rounds_up=True)} AS filled_bid,
    {_filled("lot", "least(age, 200)", rounds_up=False)} AS filled_lot
SELECT {POSITION}, auction_type, user, filler, percent,
    if(is_linked, first_ledger, NULL) AS auction_ledger, if(is_linked, first_tx_hash, NULL) AS auction_tx_hash,
    if(is_linked, first_block, fill.block) AS block, {_shown("bid")}, {_shown("lot")}
FROM ({RUNS}) AS fill WHERE action = 'fill'"""

SIDES = "auction_type, user, filler, bid_assets, bid_amounts, lot_assets, lot_amounts"
LEGS = f"""SELECT {POSITION}, action, auction_type, user, filler, leg.1 AS side, leg.2 AS asset, leg.3 AS amount,
    arrayElementOrNull(
        if(side = 'bid', ['dToken', 'dToken', 'LP'], ['bToken', 'LP', 'underlying']), auction_type + 1) AS unit
FROM (
    SELECT {POSITION}, action, {SIDES} FROM blend_auctions WHERE action = 'new'
    UNION ALL SELECT {POSITION}, 'fill' AS action, {SIDES} FROM blend_auction_fills)
ARRAY JOIN arrayConcat(
    arrayMap((a, n) -> ('bid', a, n), bid_assets, bid_amounts),
    arrayMap((a, n) -> ('lot', a, n), lot_assets, lot_amounts)) AS leg"""

# Each moves shares of one kind from a giver to a taker. NULL is nobody, and '' the pool's backstop.
MOVES = """SELECT contract_id, ledger, NULL AS giver, user AS taker, asset,
        multiIf(action LIKE '%collateral', 'collateral', action IN ('supply', 'withdraw'), 'supply', 'debt') AS kind,
        if(action IN ('withdraw', 'withdraw_collateral', 'repay'), -shares, shares) AS moved
    FROM blend_actions
    UNION ALL SELECT contract_id, ledger, user, filler, asset, if(unit = 'dToken', 'debt', 'collateral'), amount
    FROM blend_auction_legs WHERE action = 'fill' AND unit IN ('dToken', 'bToken')
    UNION ALL SELECT contract_id, ledger, ifNull(user, ''), if(kind = 'bad_debt', '', NULL), asset, 'debt', d_tokens
    FROM blend_debt_events"""
TOTALS = f"""WITH if(giver = '', backstop, giver) AS source,
    if(taker = '', backstop, taker) AS target,
    arrayJoin([(source, -toInt256(moved)), (target, toInt256(moved))]) AS change
SELECT contract_id AS pool, change.1 AS user, asset, kind, sum(change.2) AS total, max(ledger) AS last_ledger,
    any(deployed) AS since
FROM ({MOVES}) AS moves
LEFT JOIN (SELECT pool AS contract_id, any(backstop) AS backstop, toNullable(min(ledger)) AS deployed
    FROM blend_pools GROUP BY pool HAVING backstop IS NOT NULL) AS pools USING contract_id
GROUP BY pool, user, asset, kind HAVING user IS NOT NULL"""
WHOLE = " AND ".join(f"blend_{table}_is_whole(since, as_of)" for table in ("actions", "auctions", "debt_events"))
POSITIONS = f"""SELECT pool, user, asset, kind,
    if(since IS NOT NULL AND NOT has_unknown AND {WHOLE}, total, NULL) AS shares, as_of
FROM (SELECT *, max(last_ledger) OVER whole AS as_of, max(asset IS NULL) OVER whole AS has_unknown
    FROM ({TOTALS}) WINDOW whole AS (PARTITION BY pool))
WHERE asset IS NOT NULL"""

VIEWS = [
    View(
        "blend_auction_fills",
        FILLS,
        "Each fill of an auction of any type, with the auction's start and what the filler took on (bid) and received "
        "(lot). A v1 fill does not report its amounts, so they are worked out from the start and the earlier fills. "
        "That takes every ledger since the start: without them the start is NULL and each list is `[NULL]`, as it is "
        f"after a v1 auction's first {MOST_FILLS:,} fills.",
    ),
    View(
        "blend_liquidations",
        "SELECT * FROM blend_auction_fills WHERE auction_type = 0",
        "The fills that liquidated a borrower. The filler took on debt, in dTokens (bid), and received collateral, in "
        "bTokens (lot).",
    ),
    View(
        "blend_auction_legs",
        LEGS,
        "One asset of one side of an auction's start or fill. `unit` is dToken, bToken, LP or underlying.",
    ),
    View(
        "blend_positions",
        POSITIONS,
        "A user's shares of one `kind`: supply and collateral in bTokens, debt in dTokens, as of the pool's latest "
        "change. Fills and bad debt count. `shares` is NULL unless every ledger since the pool's deploy is decoded.",
    ),
]
