-- Keys are used again, so each start or deletion opens a new round of its pool, type and user.
WITH rounds AS (
    SELECT *, countIf(action != 'fill') OVER auction AS round
    FROM blend_auctions
    WINDOW auction AS (
        PARTITION BY contract_id, auction_type, user
        ORDER BY ledger, tx_index, op_index, event_index ROWS UNBOUNDED PRECEDING)
), runs AS (
    SELECT *, first_value(action) OVER run AS first_action, first_value(ledger) OVER run AS first_ledger,
        first_value(tx_hash) OVER run AS first_tx_hash, first_value(ifNull(block, 0)) OVER run AS first_block,
        first_value(bid_assets) OVER run AS first_bid_assets, first_value(bid_amounts) OVER run AS first_bid_amounts,
        first_value(lot_assets) OVER run AS first_lot_assets, first_value(lot_amounts) OVER run AS first_lot_amounts,
        -- Anyone can fill 1% of an auction for ever, and each v1 fill is worked out from all those before it.
        groupArrayIf(1001)(ifNull(percent, 0), action = 'fill') OVER run AS percents
    FROM rounds
    WINDOW run AS (
        PARTITION BY contract_id, auction_type, user, round
        ORDER BY ledger, tx_index, op_index, event_index ROWS UNBOUNDED PRECEDING)
), fills AS (
    SELECT *, block IS NOT NULL AS is_reported, toInt64(ledger) - first_block AS age,
        -- A v2 fill names the block of its auction, which proves the link even across a gap.
        first_action = 'new' AND ifNull(block = first_block, blend_auctions_is_whole(first_ledger, ledger)) AS is_linked,
        is_linked AND age >= 0 AND length(percents) <= 1000 AND arrayAll(each -> each BETWEEN 1 AND 100, percents)
            AND NOT has(arrayPopBack(percents), 100) AS can_be_worked_out,
        -- A v1 fill takes a percent of what earlier fills left, then a scale of 200. The bid rounds up each time.
        arrayMap(
            left -> toInt128(intDiv(intDiv(left * percents[-1] + 99, 100) * clamp(400 - age, 0, 200) + 199, 200)),
            arrayFold(
                (lefts, taken) -> arrayMap(left -> left - intDiv(left * taken + 99, 100), lefts),
                arrayPopBack(percents), CAST(first_bid_amounts, 'Array(Int256)'))) AS filled_bid,
        arrayMap(
            left -> toInt128(intDiv(intDiv(left * percents[-1], 100) * least(age, 200), 200)),
            arrayFold(
                (lefts, taken) -> arrayMap(left -> left - intDiv(left * taken, 100), lefts),
                arrayPopBack(percents), CAST(first_lot_amounts, 'Array(Int256)'))) AS filled_lot
    FROM runs WHERE action = 'fill'
)
SELECT ledger, ledger_close_time, tx_hash, tx_index, op_index, event_index, contract_id, version,
    auction_type, user, filler, percent,
    if(is_linked, first_ledger, NULL) AS auction_ledger, if(is_linked, first_tx_hash, NULL) AS auction_tx_hash,
    if(is_linked, first_block, fill.block) AS block,
    -- As on v2, an asset of which nothing moved is left out.
    multiIf(is_reported, fill.bid_assets,
        can_be_worked_out, arrayFilter((_, amount) -> amount > 0, first_bid_assets, filled_bid), [NULL]) AS bid_assets,
    multiIf(is_reported, fill.bid_amounts,
        can_be_worked_out, arrayFilter(amount -> amount > 0, filled_bid), [NULL]) AS bid_amounts,
    multiIf(is_reported, fill.lot_assets,
        can_be_worked_out, arrayFilter((_, amount) -> amount > 0, first_lot_assets, filled_lot), [NULL]) AS lot_assets,
    multiIf(is_reported, fill.lot_amounts,
        can_be_worked_out, arrayFilter(amount -> amount > 0, filled_lot), [NULL]) AS lot_amounts
FROM fills AS fill
