"""Builders of synthetic events, transactions and ledgers.

>>> token, alice, bob = contract("token"), account("alice"), account("bob")
>>> chain = Chain(first=1000)
>>> sent = event(token, "transfer", alice, bob, data=5)
>>> chain.add(transaction(call(token, "transfer", alice, bob, 5), sent, fee=100)).sequence
1000

`write_lake(folder, chain)` then gives a directory to ingest.
"""

from sidx.chains.stellar.networks import PUBNET, TESTNET
from sidx.testing.builders.effects import (
    ASSET_EXECUTABLE,
    INSTANCE_KEY,
    Effect,
    call,
    deployment,
    event,
    executable_tag,
    external_ref,
    instance_storage,
    invocation,
    sighting,
    storage,
    upgrade,
)
from sidx.testing.builders.entries import asset, balance, eviction, fill, key_hash, lifetime, pool, upload
from sidx.testing.builders.files import batch_bytes, event_line, event_lines, write_lake
from sidx.testing.builders.ledgers import Chain, Ledger
from sidx.testing.builders.transactions import Operation, Transaction, operation, transaction
from sidx.testing.builders.values import (
    Value,
    account,
    address,
    contract,
    duration,
    i32,
    i64,
    i128,
    i256,
    string,
    sym,
    timepoint,
    u32,
    u64,
    u128,
    u256,
    val,
    void,
    wasm_hash,
)

__all__ = [
    "ASSET_EXECUTABLE",
    "INSTANCE_KEY",
    "PUBNET",
    "TESTNET",
    "Chain",
    "Effect",
    "Ledger",
    "Operation",
    "Transaction",
    "Value",
    "account",
    "address",
    "asset",
    "balance",
    "batch_bytes",
    "call",
    "contract",
    "deployment",
    "duration",
    "event",
    "event_line",
    "event_lines",
    "eviction",
    "executable_tag",
    "external_ref",
    "fill",
    "i32",
    "i64",
    "i128",
    "i256",
    "instance_storage",
    "invocation",
    "key_hash",
    "lifetime",
    "operation",
    "pool",
    "sighting",
    "storage",
    "string",
    "sym",
    "timepoint",
    "transaction",
    "u32",
    "u64",
    "u128",
    "u256",
    "upgrade",
    "upload",
    "val",
    "void",
    "wasm_hash",
    "write_lake",
]
