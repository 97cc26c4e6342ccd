"""The scanner equals stellar-sdk on generated ledgers, and refuses damaged ones without reading out of bounds."""

import json
import os
import random
import subprocess
import sys
from collections import Counter

import pytest
from stellar_sdk import xdr

from sidx.testing.builders import TESTNET
from sidx_decoders.stellar.ledger import DATASETS, Scanner
from tests.support.random_xdr import FUZZ_SCALE, RandomXdr
from tests.support.sdk_rows import body_of, expected_rows, taken_rows


def forms_in(meta):
    ledger = body_of(meta)
    yield f"ledger v{meta.v}"
    yield ledger.ledger_header.header.scp_value.ext.v
    yield from (f"meta v{applied.tx_apply_processing.v}" for applied in ledger.tx_processing)


@pytest.mark.slow
def test_generated_ledgers_give_the_rows_of_the_sdk():
    forms, row_counts = set(), Counter()
    for seed in range(250 * FUZZ_SCALE):
        rng = random.Random(seed)
        datasets = [name for name in DATASETS if seed % 2 or rng.random() < 0.5]
        metas = [RandomXdr(rng).ledger(sequence, TESTNET) for sequence in (5, 6, 7)]
        first, last = rng.choice([(5, 7), (5, 7), (6, 7), (5, 6)])
        scanner = Scanner(TESTNET, datasets)
        scanner.add(xdr.LedgerCloseMetaBatch(xdr.Uint32(5), xdr.Uint32(7), metas).to_xdr_bytes(), True, first, last)
        rows = taken_rows(scanner)
        assert rows == expected_rows(metas[first - 5 : last - 4], TESTNET, datasets), f"seed {seed}"
        forms.update(form for meta in metas for form in forms_in(meta))
        row_counts.update({table: len(found) for table, found in rows.items()})
    assert forms == {*(f"ledger v{v}" for v in range(3)), *(f"meta v{v}" for v in range(5)), *xdr.StellarValueType}
    assert min(row_counts.values()) >= 50, row_counts


@pytest.mark.long
def test_damaged_ledgers_are_refused_or_equal_the_sdk(pytestconfig):
    run = subprocess.run(
        [sys.executable, "-m", "tests.scanner.damage_fuzz", str(100 * FUZZ_SCALE)],
        cwd=pytestconfig.rootpath,
        # The other tests use this processor's instructions, so this one is to use those that all have.
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CPU_NAME": "generic"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr[-3000:]
    outcomes = json.loads(run.stdout)
    assert outcomes["refused"] > 1000
    assert outcomes["equal"] > 300
