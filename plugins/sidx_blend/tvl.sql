-- A pool that a factory made before the lake began, and that nobody has listed, would be missing from every sum.
WITH (
    SELECT count() FROM blend_deployed_pools WHERE pool NOT IN (SELECT contract_id FROM blend_pool_settings)
) AS unwatched
SELECT asset, pools, if(is_known, all_supplied, NULL) AS supplied, if(is_known, all_borrowed, NULL) AS borrowed,
    supplied - borrowed AS tvl, as_of
FROM (
    SELECT asset, count() AS pools, sum(toInt256(supplied)) AS all_supplied, sum(toInt256(borrowed)) AS all_borrowed,
        min(is_whole AND supplied IS NOT NULL AND borrowed IS NOT NULL)
            AND blend_deployed_pools_is_whole AND unwatched = 0 AS is_known,
        min(as_of) AS as_of
    FROM blend_reserve_states GROUP BY asset
)
