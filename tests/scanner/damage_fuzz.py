"""Damages ledgers and compares the scanner with stellar-sdk. `test_fuzz` runs it with numba's bounds checks on."""

import ctypes
import json
import mmap
import random
import sys
from collections import Counter
from functools import cache

import numpy as np
import pytest
from stellar_sdk import xdr

from sidx.testing.builders import PUBNET, Chain, batch_bytes
from sidx_decoders.errors import WireError
from sidx_decoders.stellar.ledger import Scanner
from sidx_decoders.stellar.ledger.walker import Root, walk
from tests.support.random_xdr import RandomXdr, damaged
from tests.support.sdk_rows import body_of, envelopes_of, expected_rows, header_hash, taken_rows, transaction_hash

ROUNDS_PER_LEDGER = 40
LARGEST = 6000
FENCE = 1 << 16


def prove_bounds_are_checked():
    data, no_counts = batch_bytes([Chain().add()]), np.zeros(0, np.int64)
    with pytest.raises(IndexError):
        walk(np.frombuffer(data, np.uint32), Root.LedgerCloseMetaBatch.value, np.zeros(64, np.int64), no_counts, 0)


@cache
def fenced_memory():
    """numba cannot check the walker's own code, so inputs end where a read would kill the process."""
    memory = mmap.mmap(-1, FENCE + mmap.PAGESIZE)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(address + FENCE), ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return memoryview(memory)[:FENCE]


def fenced(data):
    place = fenced_memory()[FENCE - len(data) :]
    place[:] = data
    return place


def is_sound(data):
    try:
        meta = xdr.LedgerCloseMeta.from_xdr_bytes(data)
    except (ValueError, EOFError, RecursionError):
        return False
    ledger = body_of(meta)
    signed = sorted(transaction_hash(envelope, PUBNET) for envelope in envelopes_of(ledger))
    return (
        meta.to_xdr_bytes() == data
        and header_hash(ledger.ledger_header.header) == ledger.ledger_header.hash.hash
        and signed == sorted(applied.result.transaction_hash.hash for applied in ledger.tx_processing)
    )


def outcome(scanner, data):
    try:
        scanner.add(fenced(data), batch=False)
    except WireError:
        assert scanner.buffered_bytes == 0
        assert not is_sound(data)
        return "refused"
    meta = xdr.LedgerCloseMeta.from_xdr_bytes(data)
    assert meta.to_xdr_bytes() == data
    assert taken_rows(scanner) == expected_rows([meta], PUBNET)
    return "equal"


def small_ledger(rng):
    while True:
        meta = RandomXdr(rng).ledger(7, PUBNET)
        if body_of(meta).tx_processing and len(data := meta.to_xdr_bytes()) < LARGEST:
            return data


def main(seeds):
    prove_bounds_are_checked()
    outcomes = Counter()
    for seed in range(seeds):
        print("seed", seed, file=sys.stderr)
        # A new scanner has no room to spare from earlier inputs, which would hide a write past the rows it needs.
        rng, scanner = random.Random(seed), Scanner(PUBNET)
        data = small_ledger(rng)
        outcomes.update(outcome(scanner, damaged(data, rng)) for _ in range(ROUNDS_PER_LEDGER))
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(int(sys.argv[1]))
