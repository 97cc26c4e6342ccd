"""The kernels' SHA-256 against hashlib's, with the processor's own instructions and without."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import hashlib, random
import numba, numpy as np
from sidx_decoders.stellar.ledger.sha256 import SCRATCH_WORDS, sha256

@numba.njit(boundscheck=True)
def run(*arguments):
    sha256(*arguments)

dice = random.Random(1)
prefixes, words = (np.frombuffer(dice.randbytes(4 * size), np.uint32) for size in (20, 300))
shapes = [(before, size) for before in (0, 1, 8, 9, 15) for size in (*range(50), 297)]
dice.shuffle(shapes)
for chosen in (shapes, [], *([each] for each in shapes), *(dice.sample(shapes, 2 + n % 3) for n in range(300))):
    messages = np.array([(2 << 32 | 4 * before, 3 << 32 | 4 * size) for before, size in chosen], np.int64)
    digests = np.empty((len(chosen), 8), np.uint32)
    run(prefixes, words, messages.reshape(-1, 2), digests, np.empty(SCRATCH_WORDS, np.uint32))
    texts = [prefixes[2 : 2 + before].tobytes() + words[3 : 3 + size].tobytes() for before, size in chosen]
    assert digests.tobytes() == b"".join(hashlib.sha256(text).digest() for text in texts), chosen
"""


@pytest.mark.slow
@pytest.mark.parametrize("processor", [{}, {"NUMBA_CPU_NAME": "generic"}], ids=["this one", "any"])
def test_messages_of_any_length_side_by_side(processor):
    run = subprocess.run([sys.executable, "-c", SCRIPT], env=os.environ | processor, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
