WITH multiIf(version = 'v1', 1000000000, version = 'v2', 1000000000000, NULL) AS one,
    toInt256(shares) * if(kind = 'debt', d_rate, b_rate) AS worth
SELECT contract_id AS pool, user, kind, index AS reserve_index, asset, shares,
    intDiv(worth + if(kind = 'debt', one - 1, 0), one) AS amount, as_of
FROM (
    SELECT contract_id, version, user, as_of, held.1 AS kind, held.2 AS index, held.3 AS shares
    FROM blend_stored_positions
    ARRAY JOIN arrayConcat(
        arrayMap((place, count) -> ('supply', place, count), supply_indexes, supply_shares),
        arrayMap((place, count) -> ('collateral', place, count), collateral_indexes, collateral_shares),
        arrayMap((place, count) -> ('debt', place, count), debt_indexes, debt_shares)
    ) AS held
) AS positions
LEFT JOIN (
    SELECT contract_id, index, toNullable(asset) AS asset, b_rate, d_rate
    FROM blend_reserve_settings AS settings
    LEFT JOIN (
        SELECT contract_id, asset, toNullable(b_rate) AS b_rate, toNullable(d_rate) AS d_rate FROM blend_reserve_states
    ) AS states USING (contract_id, asset)
) AS reserves USING (contract_id, index)
