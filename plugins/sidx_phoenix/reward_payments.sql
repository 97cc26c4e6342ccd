-- Tokens are no members, as all their other events would then be failures. A claim's payments follow it, and an
-- unbond's come before it.
WITH paid AS (
    SELECT *, if(action = 'unbond', -1, 1) AS side, side * event_index AS place FROM phoenix_rewards
    WHERE action IN ('withdraw_rewards', 'unbond') AND reward_token IS NOT NULL
), transfers AS (
    SELECT ledger, tx_index, op_index, contract_id AS token, scval_address(topic_1_xdr) AS payer,
        scval_address(topic_2_xdr) AS payee, arrayJoin([-1, 1]) AS side, side * event_index AS place,
        coalesce(scval_i128(body_xdr), scval_i128(scval_field(body_xdr, 'amount'))) AS amount
    FROM soroban_events
    WHERE contract_id IN (SELECT reward_token FROM paid) AND topic_0_sym = 'transfer'
        AND (ledger, tx_index, op_index) IN (SELECT ledger, tx_index, op_index FROM paid)
)
SELECT p.ledger AS ledger, ledger_close_time, tx_hash, p.tx_index AS tx_index, p.op_index AS op_index,
    event_index, item_index, contract_id, user, reward_token, coalesce(p.amount, t.amount) AS amount
FROM paid AS p ASOF LEFT JOIN transfers AS t
ON p.ledger = t.ledger AND p.tx_index = t.tx_index AND p.op_index = t.op_index AND p.side = t.side
    AND p.reward_token = t.token AND p.contract_id = t.payer AND p.user = t.payee AND p.place < t.place
