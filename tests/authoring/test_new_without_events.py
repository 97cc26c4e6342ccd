"""`sidx plugin new` for calls and storage, and with `--source`."""

import os
from pathlib import Path

import pytest

from sidx import Indexer
from sidx.testing import builders as b
from sidx.testing import decode
from tests.shared import LEDGERS, needs_shared
from tests.support.orchard import ALICE, BATCHER, BOB, HASH, ORCHARD, WASM, history, pick, plant
from tests.support.projects import imported, run
from tests.support.rpc_server import serving

pytestmark = pytest.mark.slow

KALE = "CDL74RF5BLYR2YBLCCI7F5FB6TPSCLKEJUBSD2RSVWZ4YHF3VMFAIGWA"
ONLY_FAILS = "CDWMA5P5CYR7JNUGTQVETOCSJZWSGNLEILF7JMBF3QIV5BKKVGDKKI4G"
MANY_SHAPES = "CDLAI6P6OHYUC44UFP3YOM3A3SC5Z462ZTKLHHKEIB7PFQP7T67LT6BC"


def made(folder, chain, name="farm"):
    with Indexer(folder / "db") as indexer:
        indexer.ingest(b.write_lake(folder / "ledgers", chain))
        return indexer.new_plugin(name, folder / name, contracts=ORCHARD)


def test_the_spec_in_the_lake_names_the_columns_and_storage_gets_latest_views(tmp_path):
    plugin = made(tmp_path, history())
    assert (plugin.failures, all(plugin.rows.values())) == (0, True)
    assert "1 passed" in run("pytest", "-c", os.devnull, "--rootdir", ".", cwd=plugin.directory)
    assert run("ruff", "check", cwd=plugin.directory) == "All checks passed!\n"

    chain = history()
    tree = {"stake": 5, "grade": None}
    chain.add(b.storage(ORCHARD, ["Tree", ALICE], tree, tree | {"grade": b.u32(2)}), b.call(ORCHARD, "hand_over", BOB))
    decoded = decode(imported(plugin, "farm"), chain)
    assert decoded.pick("farm_plant_call", "farmer", "amount", "caller") == [(ALICE, 5, None), (BOB, 7, None)]
    assert decoded.pick("farm_pick_call", "rows", "result", "caller") == [([1, 2], 30, BATCHER), ([3], 4, BATCHER)]
    assert decoded.pick("farm_hand_over_call", "caller", "calling_contract") == [(BOB, None)]
    assert decoded.pick("farm_tree_change", "key", "is_removed") == [
        (ALICE, False),
        (BOB, False),
        (BOB, True),
        (ALICE, False),
    ]
    assert decoded.pick("farm_tree", "key", "stake", "grade") == [(ALICE, 5, 2)]
    assert (decoded.pick("farm_instance", "owner"), decoded.failures) == ([ALICE], [])
    assert not [name for name in decoded if "auth" in name]


def test_without_diagnostics_or_a_spec_the_tables_still_fill_and_leave_room(tmp_path):
    chain = b.Chain(diagnostics=False)
    chain.add(plant(ALICE, 5), pick(1, 2))
    odd_keys = [[], [[b.u32(1)] * 17, BOB], {"who": BOB, "rows": [b.u32(1)] * 17}, b.u32(1), "Fee", b.string("Fee")]
    chain.add(*(b.storage(ORCHARD, key, after=1) for key in odd_keys))
    plugin = made(tmp_path, chain)
    assert (plugin.failures, sum(plugin.rows.values())) == (0, 7)
    chain.add(pick(3), b.storage(ORCHARD, ["Tree", BOB], after={"stake": 1, "grade": b.u32(2)}))
    decoded = decode(imported(plugin, "farm"), chain)
    assert decoded.pick("farm_pick_call", "arg_0") == [[1, 2], [3]]
    assert decoded.pick("farm_tree", "grade_xdr") == [b.void().to_xdr_bytes(), b.u32(2).to_xdr_bytes()]


@pytest.mark.long
@needs_shared
def test_real_contracts_without_events_get_plugins_that_decode_the_whole_lake(tmp_path):
    contracts = {"kale_farm": KALE, "fails": ONLY_FAILS, "odd": MANY_SHAPES}
    with Indexer(tmp_path / "db") as indexer:
        indexer.ingest(LEDGERS / "pubnet")
        plugins = {name: indexer.new_plugin(name, tmp_path / name, contracts=each) for name, each in contracts.items()}
        for name, plugin in plugins.items():
            assert (plugin.failures, all(plugin.rows.values())) == (0, True)
            indexer.registry.add(imported(plugin, name))
            indexer.backfill(name)
        tables = "kale_farm_plant_call", "kale_farm_harvest_call", "kale_farm_pail_change", "fails_cm_marked_call"
        counted = ", ".join(f"(SELECT count() FROM {table})" for table in (*tables, "odd_yeet_call", "decode_failures"))
        assert list(indexer.query(f"SELECT {counted}")) == [(156, 14, 240, 0, 2, 0)]
        [(farmer, plants)] = indexer.query("SELECT arg_0, count() FROM kale_farm_plant_call GROUP BY 1 LIMIT 1")
        assert indexer.inspect(farmer).protocols["kale_farm_plant_call, as arg_0"] == plants


def test_a_node_gives_code_instance_and_events_and_the_lake_stays_as_it_is(sidx):
    chain = b.Chain(first=5000)
    chain.add(b.deployment(ORCHARD, HASH, {("Owner",): ALICE}), b.event(ORCHARD, "ripe", data=1))
    chain.add(b.transaction(b.call(ORCHARD, "plant", BOB, 2), b.event(ORCHARD, "ripe", data=2)))
    with serving(chain) as node:
        node.contracts.add_code(WASM)
        alone = sidx("inspect", ORCHARD, "--source", node.url).stdout
        assert not Path(".sidx").exists()
        assert "2 events in 1 shape" in alone
        assert "instance({('Owner',): Address})\n  as the node has it now" in alone
        assert "plant(farmer: Address, amount: I128)" in alone
        assert "not shown: calls, storage, invocations" in alone
        assert "knows no contract" in sidx("inspect", BATCHER, "--source", node.url, code=1).stderr
        assert "needs a contract's ID" in sidx("inspect", ALICE, "--source", node.url, code=1).stderr

        sidx("ingest", node.url, "--from", 5001, "--to", 5001)
        both = sidx("inspect", ORCHARD, "--source", node.url).stdout
        assert "2 events in 1 shape, 1 call in 1 shape" in both
        assert "in ledger 5001\n  declared as plant(farmer: Address, amount: I128)" in both
        rows = sidx("plugin", "new", "farm", "--contract", ORCHARD, "--source", node.url).stdout.split()
    assert [rows[rows.index(f"farm_{table}") + 1] for table in ("ripe", "plant_call", "instance_change")] == list("221")
    assert sidx.rows("SELECT ledger FROM ledgers") == [(5001,)]
