"""Damages ledgers and compares the scanner with stellar-sdk. `test_fuzz` runs it with numba's bounds checks on."""

import json
import random
import sys
from collections import Counter

import numpy as np
import pytest
from stellar_sdk import xdr

from sidx.testing.builders import PUBNET
from sidx_decoders.errors import WireError
from sidx_decoders.stellar.ledger import Scanner
from sidx_decoders.stellar.ledger.program import ledger_program
from sidx_decoders.stellar.ledger.walker import walk
from tests.support.random_xdr import RandomXdr, damaged
from tests.support.sdk_rows import body_of, envelopes_of, expected_rows, header_hash, taken_rows, transaction_hash

ROUNDS_PER_LEDGER = 40
LARGEST = 6000


def prove_bounds_are_checked():
    program, no_counts = ledger_program(), np.zeros(0, np.int64)
    scratch = np.zeros((2, 64), np.int64)
    with pytest.raises(IndexError):
        walk(np.frombuffer(bytes(64), np.uint32), program.steps, program.arms, program.batch_entry, *scratch, no_counts)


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
        scanner.add(data, batch=False)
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
