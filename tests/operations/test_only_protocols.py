"""`--only` gives the built-in plugins the rows of whole ledgers, but for the columns that optional steps fill."""

import signal
import threading
from importlib import import_module

import pytest

from sidx import Indexer
from sidx.language.steps import Input
from sidx.testing import builders as b
from sidx_aquarius import deployments as aquarius_ids
from sidx_aquarius import fixtures as aquarius
from sidx_blend import deployments as blend_ids
from sidx_blend import fixtures as blend
from sidx_phoenix import fixtures as phoenix
from sidx_soroswap import deployments as soroswap_ids
from sidx_soroswap import fixtures as soroswap
from tests.operations.histories import PATIENCE_SECONDS
from tests.support.rpc_server import serving

pytestmark = pytest.mark.slow

PLUGINS = ["blend", "soroswap", "aquarius", "phoenix", "defindex"]
UNLISTED = b.wasm_hash(9)
UPGRADES = {
    blend.POOL_V1: (blend_ids.POOL_WASM["v1"][0], blend_ids.POOL_WASM["v2"][0]),
    soroswap.PAIR: (soroswap_ids.PAIR_WASM, UNLISTED),
    aquarius.CONSTANT: (aquarius_ids.POOL_WASM["v2"][0], aquarius_ids.POOL_WASM["v2+"][0]),
    phoenix.POOL: (b.wasm_hash(8), UNLISTED),
}


def history():
    """The plugins' fixtures, which make pools. Then one pool of each is upgraded, and the same events come again."""
    fixtures = [ledger for name in PLUGINS for ledger in import_module(f"sidx_{name}.fixtures").ledgers()]
    chain = b.Chain()
    for ledger in fixtures:
        chain.add(*ledger.transactions)
    applied = b.event(aquarius.CONSTANT, "apply_upgrade", data=[bytes(32)])
    for pool, codes in UPGRADES.items():
        chain.add(
            b.transaction(b.call(pool, "upgrade"), b.upgrade(pool, *codes), *[applied] * (pool == aquarius.CONSTANT))
        )
    for ledger in fixtures:
        chain.add(*(each for each in ledger.transactions if not each.operations[0].changes.ledger_entry_changes))
    return chain


def rows_of(indexer):
    """Those of every table that events alone can fill."""
    db, reports = indexer.writer(), indexer.backfill_all(PLUGINS)
    left_out = {table for report in reports.values() for each in report.left_out for table in each.tables}
    tables = [table.name for name in PLUGINS for table in indexer.protocol(name).tables if table.name not in left_out]
    order = "ORDER BY ledger, tx_index, op_index, event_index, contract_id"
    rows = {table: db.rows(f"SELECT * FROM {table} {order}, toString(tuple(*))") for table in tables}
    return rows | {"failures": db.rows(f"SELECT * FROM decode_failures WHERE input = 'event' {order}")}


def with_optional_inputs(indexer):
    parsers = [parser for name in PLUGINS for parser in indexer.protocol(name).parsers]
    return {each.table.name for each in parsers if any(step.input is not Input.EVENT for step in each.steps)}


@pytest.mark.long
def test_the_rows_are_those_of_whole_ledgers_after_a_kill_and_a_second_only(spawn, workdir, no_rate_limit):
    chain, is_discovering, is_dead = history(), threading.Event(), threading.Event()
    with serving(chain) as node:

        def hold_at_the_first_new_pool():
            if blend.POOL_V1 in str(node.requests[-1]):
                is_discovering.set()
                is_dead.wait(PATIENCE_SECONDS)

        node.before_answer = hold_at_the_first_new_pool
        child = spawn("ingest", node.url, "--only", "blend,soroswap")
        assert is_discovering.wait(5 * PATIENCE_SECONDS)
        child.kill()
        assert child.wait() == -signal.SIGKILL
        is_dead.set()

        with Indexer() as indexer:
            assert indexer.backfill("blend").incomplete
            assert indexer.ingest(node.url, only="blend,soroswap").incomplete == {}
            assert indexer.ingest(node.url, only="aquarius,phoenix,defindex").incomplete == {}
            selected = rows_of(indexer)
            assert indexer.validate().problems == []
            whole_to = dict(indexer.writer().rows("SELECT * FROM complete_through"))
            assert {whole_to[table] for table in selected.keys() - {"failures"}} == {chain[-1].sequence}
            assert whole_to["soroban_events"] is None

            indexer.ingest(node.url)
            assert indexer.writer().rows("SELECT count() FROM ledgers WHERE is_partial") == [(0,)]
            whole, may_lack = rows_of(indexer), with_optional_inputs(indexer)

    for table, rows in selected.items():
        if table in may_lack:
            pairs = [pair for own, full in zip(rows, whole[table], strict=True) for pair in zip(own, full, strict=True)]
            assert all(own in (full, None, []) for own, full in pairs), table
        else:
            assert rows == whole[table], table
    made = {"blend_actions", "soroswap_swaps", "aquarius_trades", "phoenix_swaps", "defindex_vaults", "failures"}
    assert all(selected[table] for table in made)
