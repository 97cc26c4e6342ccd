-- A classic asset's symbol and decimals follow from its address. Any other token's are what it says of itself.
SELECT
    contract_id,
    if(is_classic, if(asset = 'native', 'XLM', substringIndex(asset, ':', 1)), own_symbol) AS symbol,
    if(is_classic, 7, if(own_decimals <= 38, own_decimals, NULL)) AS decimals,
    asset,
    is_classic,
    if(is_classic, asset, own_name) AS name,
    is_canonical
FROM (
    SELECT
        contract_id, max(proven) AS is_classic, max(classic) AS asset, max(canonical) AS is_canonical,
        max(symbol) AS own_symbol, max(decimals) AS own_decimals, max(name) AS own_name
    FROM (
        SELECT contract_id, is_sac AS proven, if(is_sac, name, NULL) AS classic, false AS canonical, symbol, decimals, name
        FROM sep41_metadata
        UNION ALL
        SELECT contract_id, max(is_sac), any(asset), false, NULL, NULL, NULL
        FROM (
            SELECT contract_id, is_sac, asset FROM sep41_movements
            UNION ALL SELECT contract_id, is_sac, asset FROM sep41_approvals
            UNION ALL SELECT contract_id, is_sac, asset FROM sep41_admin_events WHERE is_sac
        )
        GROUP BY contract_id
        UNION ALL
        -- An asset may be held and never move in the lake's ledgers, as after a snapshot or under --keep.
        SELECT token, true, any(asset), false, NULL, NULL, NULL
        FROM known_balance_changes WHERE startsWith(token, 'C') GROUP BY token
        UNION ALL
        SELECT id, true, listed.1, listed.3, NULL, NULL, NULL
        FROM (SELECT arrayJoin({listed}) AS listed, assumeNotNull(asset_contract(listed.1)) AS id)
        WHERE listed.1 = 'native' OR id = listed.2
    )
    GROUP BY contract_id
)
