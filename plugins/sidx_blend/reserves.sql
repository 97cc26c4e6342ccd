-- The interest curve rises by r_one up to the target, by r_two up to 95%, and by r_three, unscaled, from there on.
WITH ir_mod / if(version = 'v1', 1e9, 1e7) AS modifier, util / 1e7 AS target,
    multiIf(
        utilization <= target, modifier * (r_base + r_one * if(utilization = 0, 0, utilization / target)),
        utilization <= 0.95, modifier * (r_base + r_one + r_two * (utilization - target) / (0.95 - target)),
        modifier * (r_base + r_one + r_two) + r_three * (utilization - 0.95) / 0.05
    ) / 1e7 AS curve
SELECT contract_id AS pool, name AS pool_name, asset, supplied, borrowed,
    if(borrowed = 0, 0, if(borrowed >= supplied AND version = 'v2', 1, borrowed / nullIf(supplied, 0))) AS utilization,
    if(util IS NULL, NULL, curve) AS borrow_apr,
    borrow_apr * utilization * (1 - backstop_take_rate / 1e7) AS supply_apr,
    toDateTime(last_time, 'UTC') AS accrued_at, as_of
FROM blend_reserve_states AS states
LEFT JOIN (
    SELECT contract_id, asset, toNullable(util) AS util, r_base, r_one, r_two, r_three FROM blend_reserve_settings
) AS settings USING (contract_id, asset)
LEFT JOIN (
    SELECT contract_id, toNullable(name) AS name, toNullable(backstop_take_rate) AS backstop_take_rate
    FROM blend_pool_settings
) AS pools USING contract_id
