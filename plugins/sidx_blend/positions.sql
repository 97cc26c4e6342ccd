-- Each moves shares of one kind from a giver to a taker. NULL is nobody, and the empty text the backstop of the pool.
WITH moves AS (
    SELECT contract_id, ledger, NULL AS giver, user AS taker, asset,
        multiIf(action LIKE '%collateral', 'collateral', action IN ('supply', 'withdraw'), 'supply', 'debt') AS kind,
        if(action IN ('withdraw', 'withdraw_collateral', 'repay'), -shares, shares) AS moved
    FROM blend_actions
    UNION ALL
    SELECT contract_id, ledger, user, filler, asset, if(unit = 'dToken', 'debt', 'collateral'), amount
    FROM blend_auction_legs WHERE action = 'fill' AND unit IN ('dToken', 'bToken')
    UNION ALL
    SELECT contract_id, ledger, ifNull(user, ''), if(kind = 'bad_debt', '', NULL), asset, 'debt', d_tokens
    FROM blend_debt_events
), pools AS (
    SELECT pool AS contract_id, any(backstop) AS backstop, toNullable(min(ledger)) AS deployed
    FROM blend_pools GROUP BY pool HAVING backstop IS NOT NULL
), totals AS (
    WITH if(giver = '', backstop, giver) AS source, if(taker = '', backstop, taker) AS target,
        arrayJoin([(source, -toInt256(moved)), (target, toInt256(moved))]) AS change
    SELECT contract_id AS pool, change.1 AS user, asset, kind, sum(change.2) AS total, max(ledger) AS last_ledger,
        any(deployed) AS since
    FROM moves LEFT JOIN pools USING contract_id
    GROUP BY pool, user, asset, kind HAVING user IS NOT NULL
), dated AS (
    SELECT *, max(last_ledger) OVER whole AS as_of, max(asset IS NULL) OVER whole AS has_unknown
    FROM totals WINDOW whole AS (PARTITION BY pool)
)
SELECT pool, user, asset, kind,
    if(since IS NOT NULL AND NOT has_unknown AND blend_actions_is_whole(since, as_of)
        AND blend_auctions_is_whole(since, as_of) AND blend_debt_events_is_whole(since, as_of), total, NULL) AS shares,
    as_of
FROM dated WHERE asset IS NOT NULL
