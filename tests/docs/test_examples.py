"""The folder `examples`."""

import runpy
import subprocess
import sys

import pytest

from sidx.testing import builders as b
from sidx.testing import decode
from sidx_blend import blend, demo
from tests.docs.blocks import DOCS

EXAMPLES = DOCS.parent / "examples"


@pytest.mark.slow
def test_the_outside_plugin_passes_its_tests():
    done = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=EXAMPLES / "sidx-raffle", capture_output=True, text=True
    )
    assert (done.returncode, "2 passed" in done.stdout) == (0, True), done.stdout


@pytest.mark.slow
def test_the_analysis_sums_exactly_and_draws_its_chart(tmp_path):
    analysis = runpy.run_path(EXAMPLES / "blend_flows.py")
    chain = b.Chain()
    chain.add(b.event(demo.FACTORY, "deploy", data=demo.POOL))
    for action, amount in [("supply", 2**70 + 1), ("borrow", 9), ("withdraw_collateral", 2), ("repay", 4)]:
        chain.add(b.event(demo.POOL, action, demo.USDC, b.account(1), data=[amount, 1]))
    decoded = decode(blend, chain)
    flows = analysis["net_flows"](decoded.location, demo.USDC)
    assert flows.to_numpy().tolist() == [[2**70 + 1, 0], [2**70 + 1, 9], [2**70 - 1, 9], [2**70 - 1, 5]]
    analysis["main"](decoded.location, tmp_path / "flows.png")
    assert (tmp_path / "flows.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(SystemExit, match="no row of the asset"):
        analysis["main"](decoded.location, tmp_path / "none.png", demo.XLM)
