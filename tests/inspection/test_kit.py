"""`sidx.testing`, beyond what every plugin's tests show of it."""

import subprocess
import sys

import pytest

from sidx.errors import PluginError
from sidx.testing import builders as b
from sidx.testing import decode, decode_cases
from sidx.testing.snapshots import snapshot_text
from tests.support.bazaar import FACTORY, OLD, TOKEN, bazaar


def test_pytest_loads_the_plugin_without_the_heavy_libraries():
    code = "import sys, sidx.testing.pytest_plugin; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"chdb", "numba", "pyarrow", "pydantic", "stellar_sdk"} & set(loaded)


def test_a_snapshot_tells_apart_values_that_print_alike():
    values = [1, "1", True, "true", b"\1", "0x01", "", "a\nb", [None], ["null"], "\x1b"]
    texts = {snapshot_text({"table": [{"column": value}]}) for value in values}
    assert len(texts) == len(values)
    assert all(text.count("\n") == 3 and "\x1b" not in text for text in texts)


def test_an_unknown_role_is_refused():
    with pytest.raises(PluginError, match=r"among bazaar\.factory, bazaar\.stall, found pool"):
        decode(bazaar, contracts={"pool": [b.contract(1)]})


def test_what_no_builder_made_is_refused():
    with pytest.raises(TypeError, match="from the builders, found list"):
        b.transaction([b.event(FACTORY, "opened")])


def test_cases_are_built_for_their_network():
    cases = {"one": [b.event(FACTORY, "opened", data=[OLD, TOKEN])]}
    found = decode_cases(bazaar, cases, contracts={"factory": [FACTORY]}, network="testnet")
    assert found("one", "bazaar_stalls", "stall") == [OLD]


def test_a_saved_reply_counts_beside_ledger_files(tmp_path):
    (tmp_path / "captured-7.xdr").write_bytes(b.batch_bytes([b.Chain(7).add()]))
    (tmp_path / "reply.json").write_text(f"[{b.event_line(b.event(FACTORY, 'opened', data=[OLD, TOKEN]))}]")
    assert decode(bazaar, tmp_path).pick("bazaar_stalls", "stall") == [OLD]


def test_ledgers_that_would_hide_each_other_are_refused():
    with pytest.raises(ValueError, match="same sequence"):
        decode(bazaar, b.Chain().add(), b.Chain().add())
