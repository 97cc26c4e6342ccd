"""Chains for these tests, and the questions that cryo-indexer's runbook asks of `indexing_state`."""

from sidx.testing import evm

NETWORK = "evm:31337"
TOKEN, ALICE = evm.contract("token"), evm.account("alice")

LIVENESS = """
SELECT max(end_block), max(created_at) FROM indexing_state WHERE status = 'completed' AND dataset = {dataset:String}
"""
GAPS = """
SELECT number * {size:UInt32} AS start FROM numbers({ranges:UInt32})
WHERE start NOT IN (SELECT start_block FROM indexing_state WHERE dataset = {dataset:String}) ORDER BY start
"""
STATES = """
SELECT start_block, end_block, argMax(status, created_at), argMax(rows_indexed, created_at)
FROM indexing_state FINAL WHERE dataset = {dataset:String} GROUP BY start_block, end_block ORDER BY start_block
"""


def chain_of(length):
    """Each fifth block from block 1 on has a transaction with two logs, and a withdrawal."""
    chain = evm.Chain(first=0, network=NETWORK)
    for number in range(length):
        if number % 5 == 1:
            chain.add(evm.transaction(evm.raw_log(TOKEN, 1), evm.raw_log(TOKEN, 2)), evm.withdrawal(ALICE, 3))
        else:
            chain.add_empty(1)
    return chain
