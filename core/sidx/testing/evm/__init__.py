"""Builders of synthetic logs, calls, transactions and blocks of an EVM chain.

>>> token, alice, bob = contract("token"), account("alice"), account("bob")
>>> sent = log(token, "Transfer(address indexed from, address indexed to, uint256 value)", alice, bob, 5)
>>> chain = Chain(first=1000)
>>> chain.add(transaction(call(token, "transfer(address,uint256)", bob, 5), sent, sender=alice)).number
1000

`write_recordings(folder, chain)` then gives a directory to ingest.
"""

from sidx.testing.evm.blocks import Block, Chain, write_recordings
from sidx.testing.evm.effects import (
    Effect,
    Transaction,
    Withdrawal,
    call,
    creation,
    log,
    raw_log,
    selfdestruct,
    state_diff,
    transaction,
    withdrawal,
)
from sidx.testing.evm.values import ZERO_ADDRESS, account, contract, encode, keccak

__all__ = [
    "ZERO_ADDRESS",
    "Block",
    "Chain",
    "Effect",
    "Transaction",
    "Withdrawal",
    "account",
    "call",
    "contract",
    "creation",
    "encode",
    "keccak",
    "log",
    "raw_log",
    "selfdestruct",
    "state_diff",
    "transaction",
    "withdrawal",
    "write_recordings",
]
