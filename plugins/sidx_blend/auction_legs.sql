SELECT ledger, ledger_close_time, tx_hash, tx_index, op_index, event_index, contract_id, version,
    action, auction_type, user, filler, leg.1 AS side, leg.2 AS asset, leg.3 AS amount,
    arrayElementOrNull(
        if(side = 'bid', ['dToken', 'dToken', 'LP'], ['bToken', 'LP', 'underlying']), auction_type + 1) AS unit
FROM (
    SELECT ledger, ledger_close_time, tx_hash, tx_index, op_index, event_index, contract_id, version,
        action, auction_type, user, filler, bid_assets, bid_amounts, lot_assets, lot_amounts
    FROM blend_auctions WHERE action = 'new'
    UNION ALL
    SELECT ledger, ledger_close_time, tx_hash, tx_index, op_index, event_index, contract_id, version,
        'fill' AS action, auction_type, user, filler, bid_assets, bid_amounts, lot_assets, lot_amounts
    FROM blend_auction_fills
)
ARRAY JOIN arrayConcat(
    arrayMap((a, n) -> ('bid', a, n), bid_assets, bid_amounts),
    arrayMap((a, n) -> ('lot', a, n), lot_assets, lot_amounts)) AS leg
