"""Pairs that are older than the lake."""

from pathlib import Path

import pytest

from sidx import Indexer
from sidx.ranges import Spans
from sidx.testing import evm
from tests.operations import evm_histories as h
from tests.support.evm_node import BLOCK, FakeNode

pytestmark = pytest.mark.slow

EARLY, LATER, FOREIGN = h.PAIRS[:3]
OTHER_FACTORY = evm.contract("other factory")


@pytest.fixture
def node(workdir):
    """Blocks 2, 20 and 21 each make a pair. All three swap in block 30."""
    Path("sidx.toml").write_text(h.settings())
    chain = evm.Chain(first=0, network=h.NETWORK)
    chain.add_empty(2)
    chain.add(h.creation(EARLY))
    chain.add_empty(17)
    chain.add(h.creation(LATER), h.swap(EARLY, 9))
    chain.add(h.creation(FOREIGN, factory=OTHER_FACTORY))
    chain.add_empty(8)
    chain.add(h.swap(EARLY, 1), h.swap(LATER, 2), h.swap(FOREIGN, 3))
    with FakeNode(chain) as serving:
        serving.longest_range = 8
        yield serving


def amounts(indexer):
    return sorted(amount for _, _, amount in h.trades(indexer))


def unsearched(indexer):
    problems = indexer.validate().problems
    assert {problem.kind for problem in problems} <= {"unsearched"}
    assert indexer.status().as_json()["plugins"]["uniswap_v2"]["unsearched"] == [
        {"first": each.span.first, "last": each.span.last} for each in problems
    ]
    return [str(problem.span) for problem in problems]


def test_older_pairs_are_found_and_until_then_said_to_be_unknown(node, caplog):
    with Indexer() as indexer:
        indexer.ingest(node.url, 28)
        indexer.backfill("uniswap_v2")
        assert (amounts(indexer), unsearched(indexer)) == ([1, 2], [])
        made = indexer.reader().rows("SELECT block_number, block_timestamp FROM uniswap_v2_pairs ORDER BY 1")
        assert made == [(number, node.chain[number].time) for number in (2, 20)]
        searches = node.calls["eth_getLogs"]
        indexer.ingest(node.url, 28)
        assert node.calls["eth_getLogs"] == searches

    Path("sidx.toml").write_text(h.settings(h.FACTORY, OTHER_FACTORY))
    with Indexer() as indexer:
        indexer.backfill("uniswap_v2")
        assert "does not know the contracts made in blocks 0-27" in caplog.text
        assert (amounts(indexer), unsearched(indexer)) == ([1, 2], ["0-27"])
        assert indexer.repair(node.url).remaining.problems == []
        assert amounts(indexer) == [1, 2, 3]

        indexer.ingest(node.url, 15)
        indexer.backfill("uniswap_v2")
        assert (amounts(indexer), unsearched(indexer)) == ([1, 2, 3, 9], [])
        assert indexer.reader().rows("SELECT count() FROM uniswap_v2_pairs") == [(3,)]


def test_a_pruned_node_proves_nothing_of_the_blocks_that_it_lacks(node, caplog):
    node.pruned = {BLOCK: 10}
    with Indexer() as indexer:
        assert indexer.ingest(node.url, 28).loaded.count == 3
        assert "contracts older than the lake are not known yet" in caplog.text
        indexer.backfill("uniswap_v2")
        [lacking] = unsearched(indexer)
        assert lacking.startswith("0-")
        assert 9 <= int(lacking[2:]) < 20
        assert amounts(indexer) == [2]


def test_a_follower_at_the_tip_finds_them_too_under_keep(node, following):
    with Indexer() as indexer, following(indexer, node.url, plugins=["uniswap_v2"], keep=4) as live:
        live.until(lambda: amounts(indexer) == [1, 2])
        node.chain.add_empty(10)
        node.chain.add(h.swap(EARLY, 4))
        live.until(lambda: amounts(indexer) == [4] and indexer.validate().ok)


def test_what_was_searched_is_still_loaded_where_it_lies_in_the_window(node):
    with Indexer() as indexer:
        indexer.ingest(node.url, 30)
        indexer.follow(node.url, 0, 30, plugins=["uniswap_v2"], keep=12)
        assert indexer.status().lake.complete == Spans.between(19, 30)
        assert (amounts(indexer), unsearched(indexer)) == ([1, 2, 9], [])
