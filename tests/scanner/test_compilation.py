"""The scanner is compiled once, says so, and loads nothing that it does not need."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sidx_decoders

SCRIPT = """
import logging, sys
logging.basicConfig(level="INFO", format="%(name)s: %(message)s")
import pytest

from sidx_decoders.stellar.ledger import Scanner
Scanner("network").take()
print(*{"pandas", "stellar_sdk"} & set(sys.modules), end="")
"""


@pytest.mark.long
def test_compilation_is_announced_and_cached_even_if_the_package_is_read_only(tmp_path):
    package = tmp_path / "sidx_decoders"
    shutil.copytree(Path(sidx_decoders.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in the cache folder's place stops even root from writing there.
    (package / "stellar" / "ledger" / "__pycache__").touch()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}

    first, second = (
        subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, capture_output=True, text=True)
        for _ in range(2)
    )

    assert first.stderr == "sidx: Compiling the ledger scanner for this machine. This is done once.\n"
    assert (second.returncode, second.stderr, second.stdout) == (0, "", "")
