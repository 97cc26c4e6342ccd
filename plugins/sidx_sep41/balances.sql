SELECT * REPLACE (balance_changes_is_whole AND is_whole AS is_whole)
FROM (
    SELECT holder, token, assumeNotNull(after) AS amount, nullIf(asset, 'native') AS trustline, ledger, as_of,
        sep41_stored_balances_is_whole AS is_whole
    FROM current_balance_changes
    UNION ALL
    SELECT holder, contract_id, amount, NULL, ledger, as_of, is_whole FROM sep41_stored_balances
)
