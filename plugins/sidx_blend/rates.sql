WITH lagInFrame(toNullable(last_time)) OVER reserve AS earlier, 31536000 / nullIf(last_time - earlier, 0) AS in_a_year
SELECT ledger, ledger_close_time, tx_hash, tx_index, op_index, event_index, contract_id AS pool, asset,
    supplied, borrowed, toDateTime(earlier, 'UTC') AS since,
    (d_rate / nullIf(lagInFrame(d_rate) OVER reserve, 0) - 1) * in_a_year AS borrow_apr,
    (b_rate / nullIf(lagInFrame(b_rate) OVER reserve, 0) - 1) * in_a_year AS supply_apr
FROM blend_reserve_changes
WINDOW reserve AS (PARTITION BY contract_id, asset ORDER BY ledger, tx_index, op_index)
