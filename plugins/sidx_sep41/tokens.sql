-- A classic asset's symbol and decimals follow from its address. Any other token's are what it says of itself.
SELECT
    contract_id,
    if(is_classic, if(asset = 'native', 'XLM', substringIndex(asset, ':', 1)), own_symbol) AS symbol,
    if(is_classic, 7, if(own_decimals <= 38, own_decimals, NULL)) AS decimals,
    asset,
    is_classic,
    if(is_classic, asset, own_name) AS name,
    has([asset_contract('native'), {usdc}], contract_id) AS is_canonical
FROM (
    SELECT
        contract_id, max(proven) AS is_classic, max(classic) AS asset,
        max(symbol) AS own_symbol, max(decimals) AS own_decimals, max(name) AS own_name
    FROM (
        SELECT contract_id, is_sac AS proven, if(is_sac, name, NULL) AS classic, symbol, decimals, name
        FROM sep41_metadata
        -- Of a contract that poses as a classic asset, nothing is believed.
        WHERE is_sac OR asset_contract(name) IS NULL
        UNION ALL
        SELECT contract_id, max(is_sac), any(asset), NULL, NULL, NULL FROM sep41_movements GROUP BY contract_id
        UNION ALL
        SELECT contract_id, max(is_sac), any(asset), NULL, NULL, NULL FROM sep41_approvals GROUP BY contract_id
        UNION ALL
        SELECT contract_id, true, any(asset), NULL, NULL, NULL FROM sep41_admin_events WHERE is_sac GROUP BY contract_id
        UNION ALL
        SELECT assumeNotNull(asset_contract(listed.1)) AS id, true, listed.1, NULL, NULL, NULL
        FROM (SELECT arrayJoin({listed}) AS listed)
        WHERE listed.1 = 'native' OR id = listed.2
    )
    GROUP BY contract_id
)
