"""The commands, as the author of an installed plugin runs them."""

import base64
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from stellar_sdk import xdr

from sidx import Indexer
from sidx.testing import builders as b
from sidx.testing import decode
from tests.support import bazaar
from tests.support.cli import SIDX

CLOSING_TEST = """
from sidx.testing import builders as b, decode

def test_closing():
    stall = b.contract(1)
    events = b.event(stall, "closing"), b.event(stall, "refunded", data=1)
    assert decode("bazaar", b.transaction(*events), contracts={"stall": [stall]})["bazaar_closings"]
"""


@pytest.fixture
def installed(workdir):
    """Runs sidx in a process that finds the plugin in `workdir`."""
    (workdir / "sidx_bazaar").mkdir()
    shutil.copy(bazaar.__file__, workdir / "sidx_bazaar" / "__init__.py")
    (metadata := workdir / "sidx_bazaar-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: sidx-bazaar\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[sidx]\nbazaar = sidx_bazaar\n")

    def run(*arguments, code=0):
        environment = os.environ | {"PYTHONPATH": str(workdir)}
        ended = subprocess.run([SIDX, *arguments], capture_output=True, text=True, env=environment)
        assert ended.returncode == code, ended.stderr
        return ended.stdout

    return run


@pytest.mark.long
def test_from_a_second_terminal_capture_and_a_test_leave_check_nothing_to_find(installed):
    decoded = decode(bazaar.bazaar, bazaar.history())
    with Indexer(decoded.location) as holder:
        holder.writer()
        assert "Not in the lake\n  stall.event('closing')" in installed(
            "plugin", "capture", "bazaar", "--db", decoded.location
        )
        report = installed("plugin", "check", "bazaar", "--db", decoded.location, code=1)
    assert report == "Parsers with no fixture\n  stall.event('closing') -> bazaar_closings\n\n"

    Path("sidx_bazaar/test_closing.py").write_text(CLOSING_TEST)
    report = installed("plugin", "check", "bazaar")
    assert "no lake" in report
    assert report.endswith("bazaar: no problem found.\n")


@pytest.mark.slow
def test_values_that_no_parser_can_name_are_shown_and_decoded(sidx):
    contract, deep = b.contract("odd"), b.val(1).to_xdr_bytes()
    no_utf8, no_symbol = (xdr.SCVal(xdr.SCValType.SCV_SYMBOL, sym=xdr.SCSymbol(each)) for each in (b"\xff", b"a b"))
    for _ in range(300):
        deep = b.val([1]).to_xdr_bytes()[:12] + deep
    lines = [b.event_line(b.event(contract, "odd", each), tx_index=n) for n, each in enumerate([no_utf8, no_symbol], 2)]
    nested = b.event_line(b.event(contract, "deep")).replace(b.void().to_xdr(), base64.b64encode(deep).decode())
    Path("events.jsonl").write_text("".join([*lines, nested]))
    sidx("ingest", "events.jsonl")

    shown = sidx("inspect", contract, "--examples", 2).stdout
    assert all(each in shown for each in ("event('odd', 0xff, data=None)", "'odd', 0x612062,", "'deep', data=Xdr"))
    made = sidx("plugin", "new", "x", "--contract", contract)
    assert ("x_odd   2 rows\n  x_deep  1 row" in made.stdout, made.stderr) == (True, "")


@pytest.mark.slow
def test_inspect_keeps_the_chain_s_text_as_text(sidx):
    contract, hostile = b.contract("hostile"), "\x1b[2J'); DROP TABLE ledgers; {x}\n"
    Path("events.jsonl").write_text(
        b.event_line(b.event(contract, b.string(hostile), data={"note": b.string(hostile)}))
    )
    sidx("ingest", "events.jsonl")

    shown = sidx("inspect", f" {contract.lower()}").stdout
    assert f"event(Str({hostile!r}), data={{'note': String}})\n  1 event" in shown
    assert f"data={{'note': Str({hostile!r})}})" in shown
    assert "claimed by no plugin" in shown
    assert "\x1b" not in shown
    assert "holds nothing of" in sidx("inspect", b.contract("absent"), code=1).stderr
    assert (
        "holds nothing that a parser of blend fits" in sidx("plugin", "capture", "blend", "--dir", "f", code=1).stderr
    )
    assert not Path("f").exists()
    for pasted in (f'"{contract}",', f"https://explorer.example/public/contract/{contract}?tab=events"):
        assert sidx("inspect", pasted).stdout == shown


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        (bazaar.OLD[:-1], "it has 55 characters, not 56"),
        (f"{bazaar.OLD[:4]}…{bazaar.OLD[-4:]}", "one word of A-Z and 2-7"),
        (bazaar.OLD[:-2] + "AA", "wrong checksum"),
        (bazaar.BUYER[:-1], "it has 55 characters, not 56"),
    ],
)
def test_a_bad_address_is_refused_with_its_cause(sidx, pasted, cause):
    assert cause in sidx("inspect", pasted, code=1).stderr
