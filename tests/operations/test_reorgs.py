"""Reorgs, at any moment. `make soak` runs many more rounds."""

import os
import random
import time
from functools import partial
from pathlib import Path

import pytest

from sidx import Indexer
from sidx.errors import SourceError
from sidx.ranges import Spans
from sidx.testing import evm
from tests.operations import evm_histories as h
from tests.operations.histories import eventually
from tests.support.anvil import Anvil
from tests.support.evm_node import BLOCK, FakeNode
from tests.support.uniswap import Uniswap

IS_SOAK = bool(os.environ.get("SIDX_SOAK"))
OLD, NEW = h.PAIRS[:2]


@pytest.fixture
def node(workdir):
    """Blocks 0 to 9. Block 8 makes a pair, which swaps in block 9."""
    Path("sidx.toml").write_text(h.settings())
    chain = evm.Chain(first=0, network=h.NETWORK)
    chain.add_empty(8)
    chain.add(h.creation(OLD))
    chain.add(h.swap(OLD, 5))
    with FakeNode(chain) as serving:
        yield serving


def forked(chain, depth, length):
    """It makes another pair, and then both swap."""
    other = chain.fork(depth)
    other.add(h.creation(NEW), h.swap(OLD, 6), h.swap(NEW, 7))
    other.add_empty(length - 1)
    return other


def hashes(indexer):
    return [each for (each,) in indexer.reader().rows("SELECT block_hash FROM evm_blocks ORDER BY block_number")]


@pytest.mark.slow
def test_ingest_takes_back_a_fork_with_its_pairs_whatever_the_bounds(node, caplog):
    with Indexer() as indexer:
        indexer.ingest(node.url)
        indexer.backfill("uniswap_v2")
        assert h.trades(indexer) == [(9, OLD, 5)]

        node.lag = 3
        assert not indexer.ingest(node.url).loaded
        assert len(hashes(indexer)) == 10, "a node that lags takes nothing back"
        assert "does not have block 9, which the lake has" in caplog.text

        node.lag, node.chain = 0, forked(node.chain, 3, 5)
        assert indexer.ingest(node.url, 10).loaded == Spans.between(7, 11)
        assert h.trades(indexer) == [], "no row of the old fork waits for a backfill"
        indexer.backfill("uniswap_v2")
        assert h.trades(indexer) == [(7, NEW, 7)]
        assert hashes(indexer) == [block.hash for block in node.chain]

        node.chain = forked(node.chain, 6, 2)
        report = indexer.repair(node.url)
        assert (report.reloaded, report.remaining.problems) == (Spans.between(6, 7), [])
        assert (h.trades(indexer), len(hashes(indexer))) == ([(6, NEW, 7)], 8)


def test_a_reorg_in_the_middle_of_an_ingest(node):
    other = forked(node.chain, 7, 9)

    def change_forks(method, params):
        if (method, params) == (BLOCK, [hex(5), True]):
            node.chain = other

    node.before_answer = change_forks
    with Indexer(rpc_page_size=1) as indexer:
        assert indexer.ingest(node.url).loaded == Spans.between(0, 11)
        assert hashes(indexer) == [block.hash for block in other]
        assert indexer.validate().problems == []


def test_what_is_too_deep_is_named_and_changes_nothing(node):
    original = node.chain
    with Indexer(reorg_depth=4) as indexer:
        indexer.ingest(node.url)
        node.chain = forked(original, 5, 6)
        for job in (indexer.ingest, indexer.follow):
            with pytest.raises(SourceError, match="since block 5 or earlier: a reorg deeper than the limit of 4"):
                job(node.url)
        assert hashes(indexer) == [block.hash for block in original]
        node.chain = forked(original, 4, 6)
        assert indexer.ingest(node.url).loaded == Spans.between(6, 11)


@pytest.mark.parametrize("length", [1, 12])
def test_a_restarted_development_node_is_refused_also_by_a_late_lake(node, length):
    with Indexer() as indexer:
        indexer.ingest(node.url, 5)
        before, node.chain = hashes(indexer), forked(node.chain, 10, length)
        with pytest.raises(SourceError, match="has another block 0 than the lake was loaded with"):
            indexer.ingest(node.url)
        assert hashes(indexer) == before


@pytest.mark.slow
def test_a_reorg_past_the_kept_window_forgets_the_pairs_of_the_old_fork(node, following):
    node.chain.add_empty(6)
    with Indexer() as indexer:
        indexer.follow(node.url, 0, 15, plugins=["uniswap_v2"], keep=3)
        assert indexer.reader().rows("SELECT pair FROM uniswap_v2_pairs") == [(OLD,)]
        node.chain = forked(node.chain, 9, 9)
        node.chain.add(h.swap(OLD, 8), h.swap(NEW, 9))
        indexer.follow(node.url, None, 16, keep=3)
        assert indexer.reader().rows("SELECT pair FROM uniswap_v2_pairs") == [(NEW,)]
        assert h.trades(indexer) == [(16, NEW, 9)]
        assert indexer.validate().problems == []


@pytest.mark.slow
def test_confirmations_keep_a_shallow_reorg_out_of_sight(node, following):
    with Indexer(confirmations=3) as indexer, following(indexer, node.url, 0, plugins=h.PLUGINS) as live:
        live.until(lambda: h.has_caught_up(indexer, node.chain[6].hash))
        node.chain = forked(node.chain, 3, 4)
        live.until(lambda: h.has_caught_up(indexer, node.chain[7].hash))
        assert h.trades(indexer) == [(7, NEW, 7)]
        assert live.monitor.registry.get_sample_value("sidx_retracted_ledgers_total") == 0


def reorganise(node, dice):
    """The new fork is shorter, as long or longer."""
    depth = dice.choice([1, 2, dice.randint(1, 64), 64])
    node.chain = h.grow(node.chain.fork(depth), dice, max(1, depth + dice.randint(-2, 4)))


@pytest.mark.long
@pytest.mark.parametrize("seed", range(4 if IS_SOAK else 1))
def test_random_reorgs_and_kills_end_with_the_rows_of_a_fresh_ingest(seed, spawn):
    Path("sidx.toml").write_text(h.settings())
    dice = random.Random(seed)
    with FakeNode(h.started(dice, 120)) as node:
        for _ in range(6 if IS_SOAK else 2):
            calls = node.calls[BLOCK]
            live = spawn("follow", node.url, "--from", 0, "--plugins", ",".join(h.PLUGINS))
            eventually(lambda calls=calls, live=live: node.calls[BLOCK] > calls or live.poll() is not None)
            for _ in range(6):
                time.sleep(dice.uniform(0, 1))
                reorganise(node, dice)
            time.sleep(dice.uniform(0, 0.5))
            assert live.poll() is None, live.communicate()[1]
            live.kill()
            live.wait()
            reorganise(node, dice)
        with Indexer() as indexer:
            indexer.follow(node.url, 0, node.chain[-1].number, plugins=h.PLUGINS)
            assert indexer.validate().problems == []
            rows = h.all_rows(indexer.reader())
        assert rows["dex_trades"]
        assert rows == h.fresh_rows(node.url)


@pytest.mark.slow
def test_a_follower_mends_each_reorg_without_a_restart(workdir, following):
    Path("sidx.toml").write_text(h.settings())
    dice = random.Random(7)
    with FakeNode(h.started(dice, 90)) as node:
        with Indexer() as indexer, following(indexer, node.url, 0, plugins=h.PLUGINS) as live:
            for _ in range(30 if IS_SOAK else 4):
                live.until(lambda: h.has_caught_up(indexer, node.chain[-1].hash))
                reorganise(node, dice)
            live.until(lambda: h.has_caught_up(indexer, node.chain[-1].hash) and indexer.validate().ok)
            assert live.monitor.registry.get_sample_value("sidx_retracted_ledgers_total") > 0
            rows = h.all_rows(indexer.reader())
        assert rows == h.fresh_rows(node.url)


@pytest.mark.slow
def test_two_followers_with_different_datasets_share_a_server(node, following, server_database):
    dice = random.Random(3)
    whole = "SELECT `table`, ledger FROM complete_through WHERE `table` IN ('evm_logs', 'evm_traces') ORDER BY 1"
    with (
        Indexer(db=server_database) as one,
        following(one, node.url, 0, plugins=[], datasets=["blocks", "logs"]) as live,
        Indexer(db=server_database) as other,
        following(other, node.url, 0, plugins=[], datasets=["traces"]),
    ):
        for _ in range(12):
            node.chain = h.grow(node.chain.fork(depth := dice.choice([0, 0, 2])), dice, depth + 1)
            time.sleep(dice.uniform(0, 0.3))
        head = node.chain[-1].number
        live.until(lambda: hashes(one) == [block.hash for block in node.chain] and one.validate().ok)
        live.until(lambda: one.reader().rows(whole) == [("evm_logs", head), ("evm_traces", head)])
        live.until(lambda: not one.status().lake.without and one.validate().ok)
        traced = one.reader().rows("SELECT DISTINCT block_hash FROM evm_traces")
    assert {each for (each,) in traced} == {block.hash for block in node.chain if block.tx_hashes}


@pytest.mark.slow
def test_reorgs_of_a_real_node_that_replace_real_pairs(spawn):
    dice = random.Random(5)
    with Anvil() as node:
        uniswap = Uniswap(node, tokens=4)
        Path("sidx.toml").write_text(f'network = "{node.network}"\n{uniswap.settings}')
        node.rpc("anvil_mine", 64)
        datasets = "blocks,transactions,logs,traces,balance_diffs"
        follow = partial(
            spawn, "follow", node.url, "--from", 0, "--plugins", ",".join(h.PLUGINS), "--datasets", datasets
        )
        live = follow()
        for turn in range(24 if IS_SOAK else 4):
            time.sleep(dice.uniform(0, 1.5))
            if turn % 3 == 2:
                assert live.poll() is None, live.communicate()[1]
                live.kill()
                live.wait()
            tokens, depth = dice.sample(uniswap.tokens, 2), dice.choice([2, dice.randint(2, 64), 64])
            calls = uniswap.v2_pair_call(*tokens), uniswap.v2_swap_call(dice.randrange(10**9, 10**18), *tokens)
            node.rpc("anvil_reorg", depth, [[node.transaction(*call), place] for place, call in enumerate(calls)])
            node.send(*uniswap.v2_swap_call(10**12, *tokens))
            live = live if live.poll() is None else follow()
        live.kill()
        live.wait()
        with Indexer() as indexer:
            indexer.follow(node.url, 0, node.head, plugins=h.PLUGINS, datasets=datasets.split(","))
            assert indexer.validate().problems == []
            rows = h.all_rows(indexer.reader())
        assert len(rows["dex_trades"]) >= 2
        assert rows == h.fresh_rows(node.url, datasets.split(","))
