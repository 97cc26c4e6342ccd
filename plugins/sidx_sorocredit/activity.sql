WITH rows AS (
    SELECT 'statement' AS kind, ledger, ledger_close_time, tx_hash, tx_index, op_index, event_index, collateral,
        statement_uuid, amount AS statement_amount, NULL AS token, NULL AS token_amount
    FROM sorocredit_statements
    UNION ALL SELECT 'settlement', ledger, ledger_close_time, tx_hash, tx_index, op_index, event_index, collateral,
        statement_uuid, NULL, asset, amount
    FROM sorocredit_settlements
    UNION ALL SELECT 'withdrawal', ledger, ledger_close_time, tx_hash, tx_index, op_index, event_index, collateral,
        NULL, NULL, token, amount
    FROM sorocredit_withdrawals
)
SELECT * FROM rows
LEFT ANY JOIN (SELECT collateral, toNullable(owner) AS owner FROM sorocredit_positions) AS owners USING collateral
