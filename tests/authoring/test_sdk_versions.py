"""A generated plugin reads what a contract sends, where that is not what its spec seems to say."""

import hashlib
import json
import subprocess
import sys

import pytest

from sidx import Indexer
from sidx.authoring.checking.overlaps import find_overlaps
from sidx.errors import PluginError
from sidx.testing import builders as b
from sidx.testing import decode
from tests.support.projects import imported
from tests.support.specs import enum_spec, option, union_spec
from tests.support.wasm import event_spec, struct_spec, wasm_with_spec

pytestmark = pytest.mark.slow

OLD, NEW, ALICE = b.contract("old"), b.contract("new"), b.account("alice")

LIMIT = event_spec("LimitChanged", ["limit"], data={"old_limit": "i128", "new_limit": "i128"}, data_format="vec")
SORTING = wasm_with_spec(
    LIMIT,
    event_spec("Paid", ["paid"], data={"amount": "i128"}),
    event_spec("Typed", ["typed"], data={"size": "u32", "r#type": "u32"}, data_format="vec"),
    sdk="23.4.0",
)
LATEST = wasm_with_spec(
    LIMIT,
    event_spec("::vault::events::Payment", ["paid"], data={"amount": "i128", "fee": "i128"}),
    event_spec("Noted", ["noted"], data={"any": "val", "unit": "void", "alias": "Alias", "some": option("val")}),
    union_spec("Key", {"Account": ["address"]}),
    union_spec("Key", {"Numbered": ["u32"]}),
    enum_spec("Key", Plain=1),
    struct_spec("Duration", {"days": "u32"}),
    event_spec("KeyAdded", ["key"], data={"key": "Key", "term": "duration"}),
    event_spec("In", ["moved"], {"from": "address"}, {"amount": "i128"}),
    event_spec("Out", ["moved"], {"to": "address"}, {"amount": "i128", "memo": option("u64")}),
    *[event_spec("Burn", ["burn"], data={"amount": "i128"})] * 2,
    event_spec("RoleGranted", ["role_granted"]),
    sdk="28.0.0",
    data=b"limit paid amount fee noted any unit alias some key term moved memo burn",
)


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    (folder / "a.wasm").write_bytes(SORTING)
    (folder / "b.wasm").write_bytes(LATEST)
    return Indexer(folder / "db").new_plugin("x", folder / "x", wasm=[folder / "a.wasm", folder / "b.wasm"])


@pytest.fixture(scope="module")
def decoded(plugin):
    chain = b.Chain()
    chain.add(*(b.deployment(id_, hashlib.sha256(wasm).hexdigest()) for id_, wasm in [(OLD, SORTING), (NEW, LATEST)]))
    chain.add(
        b.event(OLD, "limit", data=[200, 100]),
        b.event(NEW, "limit", data=[100, 200]),
        b.event(OLD, "typed", data=[b.u32(1), b.u32(2)]),
        b.event(OLD, "paid", data={"amount": 5}),
        b.event(NEW, "paid", data={"amount": 6, "fee": 1}),
        b.event(NEW, "noted", data={}),
        b.event(NEW, "key", data={"key": ["Account", ALICE], "term": {"days": b.u32(3)}}),
        b.event(NEW, "key", data={"key": ["Numbered", b.u32(4)], "term": b.duration(5)}),
        b.event(NEW, "moved", ALICE, data={"amount": 7}),
        b.event(NEW, "burn", data={"amount": 8}),
    )
    return decode(imported(plugin, "x"), chain)


def test_each_wasm_is_a_version_with_its_own_order_of_a_vec(decoded):
    assert decoded.pick("x_limit_changed", "version", "old_limit", "new_limit") == [("v1", 100, 200), ("v2", 100, 200)]


def test_a_rust_keyword_is_sorted_with_its_prefix_and_named_without(decoded):
    assert decoded.pick("x_typed", "type", "size") == [(1, 2)]


def test_an_event_keeps_its_table_and_columns_from_version_to_version(decoded):
    assert decoded.pick("x_payment", "amount", "fee") == [(5, None), (6, 1)]


def test_any_field_that_can_be_void_may_be_left_out(decoded):
    assert decoded.pick("x_noted", "any_xdr", "alias_xdr", "some_xdr") == [(None, None, None)]


def test_every_type_of_a_name_is_read(decoded):
    rows = decoded.pick("x_key_added", "key_account", "key_numbered", "term_days", "term_as_duration")
    assert rows == [(ALICE, None, 3, None), (None, 4, None, 5)]


def test_events_that_cannot_be_told_apart_share_a_table(decoded):
    assert decoded.pick("x_moved", "from_or_to", "amount", "memo") == [(ALICE, 7, None)]
    assert decoded.pick("x_burn", "amount") == [8]
    assert (len(decoded.protocols[0].tables), find_overlaps(decoded.protocols[0]), decoded.failures) == (7, [], [])


def test_events_that_the_code_cannot_emit_are_left_out_and_listed(plugin):
    assert (plugin.unused, plugin.failures, all(plugin.rows.values())) == (["RoleGranted"], 0, True)
    assert "# RoleGranted\n" in (plugin.directory / "sidx_x/__init__.py").read_text()


def test_the_project_passes_check(plugin, workdir, monkeypatch):
    installed = plugin.directory / "sidx_x-1.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Name: sidx-x\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("[sidx]\nx = sidx_x\n")
    monkeypatch.setenv("PYTHONPATH", str(plugin.directory))
    command = [sys.executable, "-c", "from sidx import Indexer; print(Indexer().check_plugin('x').problems)"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "0\n"


def save_interface(path, *entries):
    path.write_text(json.dumps([entry.to_json_dict() for entry in entries]).replace('"type"', '"type_"'))
    return path


def test_an_interface_needs_no_lake_and_reads_both_orders_where_types_tell_them_apart(workdir):
    locked = event_spec("Locked", ["locked"], data={"until": "u32", "amount": "i128"}, data_format="vec")
    spec = save_interface(workdir / "interface.json", locked)
    protocol = imported(Indexer().new_plugin("x", wasm=spec, contracts=[NEW]), "x")
    events = b.event(NEW, "locked", data=[b.u32(1), 2]), b.event(NEW, "locked", data=[2, b.u32(1)])
    assert decode(protocol, *events).pick("x_locked", "until", "amount") == [(1, 2), (1, 2)]


def test_what_only_the_code_can_say_is_never_guessed_from_an_interface(workdir):
    with pytest.raises(PluginError, match=r"LimitChanged sends old_limit, new_limit .* `stellar contract fetch`"):
        Indexer().new_plugin("x", wasm=save_interface(workdir / "limit.json", LIMIT))
    files = [save_interface(workdir / f"{name}.json", event_spec(name, [name])) for name in "ab"]
    with pytest.raises(PluginError, match=r"a\.json is an interface without its code"):
        Indexer().new_plugin("x", wasm=files)


def test_earlier_code_in_the_lake_is_not_taken_to_have_the_same_sdk(workdir):
    (workdir / "new.wasm").write_bytes(wasm := wasm_with_spec(LIMIT, sdk="25.3.1"))
    chain, earlier = b.Chain(), b.wasm_hash("earlier")
    chain.add(b.deployment(NEW, earlier), b.event(NEW, "limit", data=[200, 100]))
    chain.add(b.upgrade(NEW, earlier, hashlib.sha256(wasm).hexdigest()), b.event(NEW, "limit", data=[100, 200]))
    with Indexer() as indexer:
        indexer.ingest(b.write_lake(workdir / "ledgers", chain))
        plugin = indexer.new_plugin("x", wasm="new.wasm", contracts=[NEW])
    rows = decode(imported(plugin, "x"), chain).pick(
        "x_limit_changed", "version", "old_limit", "old_limit_or_new_limit"
    )
    assert (rows, plugin.failures) == ([("other", None, 200), ("v1", 100, None)], 0)
