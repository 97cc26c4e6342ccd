"""A snapshot beside the other ways to load: `--only`, and `--keep` over a gap."""

import pytest

from sidx.cli.reports import state_lines, validation_lines
from sidx.live import upkeep
from sidx.testing import builders as b
from tests.state.bank import ALICE, BANK, BOB, CODE, banking, vault
from tests.support.archives import Network
from tests.support.rpc_server import header_fields, serving


def small_network():
    """Its checkpoints are at 7, 15 and 23."""
    effects = {2: [b.deployment(BANK, CODE), vault(ALICE, None, 1)], 10: [vault(BOB, None, 2)]}
    return Network(first=2, frequency=8).add_until(23, effects | {5: [b.event(BANK, "rate", "usd", data=b.u32(3))]})


def test_a_backfill_settles_where_only_has_loaded_ledgers_before_the_snapshot(workdir, monkeypatch):
    monkeypatch.setenv("SIDX_RPC_RATE_LIMIT", "10000")
    network = small_network()
    with banking() as indexer, serving(network, describe=header_fields) as node:
        indexer.snapshot(network.write_archive(workdir / "archive"), 7)
        indexer.ingest(node.url, only=["bank"])
        indexer.backfill("bank")
        assert indexer.validate().problems == []
        assert indexer.reader().rows("SELECT owner, as_of FROM bank_vaults") == [(ALICE, 7)]


@pytest.mark.slow
def test_a_gap_that_keep_went_past_is_a_problem_until_the_next_snapshot(workdir, monkeypatch):
    monkeypatch.setattr(upkeep, "REST_SECONDS", 0.2)
    network = small_network()
    archive = network.write_archive(workdir / "archive")
    with banking() as indexer:
        indexer.snapshot(archive, 7)
        indexer.follow(b.write_lake("early", network.between(8, 9)), None, 9, plugins=["bank"], keep=2)
        indexer.follow(b.write_lake("late", network.between(12, 19)), 12, 19, plugins=["bank"], keep=2)
        left = indexer.repair(b.write_lake("gap", network.between(10, 11))).remaining
        problem, total = validation_lines(left, "ledger")
        assert "without the changes of ledgers 10-11" in problem
        assert total == "1 problem."
        assert "(10-11), so what changed there is absent" in " ".join(state_lines(indexer.status().state, "ledger"))
        assert indexer.validate(18).ok

        assert indexer.snapshot(archive).ledger == 23
        indexer.backfill("bank")
        assert indexer.validate().problems == []
        assert indexer.reader().rows("SELECT debt FROM bank_debt") == [(3,)]
