"""`--keep` folds what it drops into the base, so that the current state stays that of a full lake."""

import os

import pytest

from sidx import Indexer, evm
from sidx.audit.problems import Kind
from sidx.errors import DatabaseError
from sidx.lake import tidy
from sidx.lake.base import known_state
from sidx.lake.state import Lake
from sidx.live import upkeep
from sidx.projector import Projector
from sidx.ranges import Spans
from sidx.testing import builders as b
from sidx.testing import evm as blocks
from tests.operations.test_any_road import Roads
from tests.state.bank import ALICE, BANK, BOB, CODE, bank, banking, lifetime, vault
from tests.state.histories import FIRST, History, shown
from tests.support.evm_node import FakeNode

pytestmark = pytest.mark.slow

LEDGERS = 40


class BankRoads(Roads):
    plugin = "bank"

    def indexer(self, *arguments):
        return banking(*arguments)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(20) if os.environ.get("SIDX_SOAK") else [1])
def test_after_any_pauses_and_crashes_the_state_is_that_of_a_full_lake(seed, workdir, monkeypatch):
    history = History(seed, LEDGERS)
    roads = BankRoads(seed, workdir, monkeypatch, history.chain)
    roads.keeps = [keep := roads.dice.choice([2, 5])]
    for tip in sorted(roads.dice.sample(range(FIRST + keep, FIRST + LEDGERS), 3)):
        roads.take(roads.dice.choice([roads.ingest, roads.backfill, roads.follow]), FIRST, tip)
        roads.take(roads.follow, FIRST, tip)
        with banking() as indexer:
            roads.follow(indexer, FIRST, tip, force=False)
            db = indexer.writer()
            assert shown(db) == (history.expected[tip], {(tip, True)})
            assert known_state(db, Lake.read(db)) == (tip - keep, tip, True)
            assert indexer.validate().problems == []
            assert db.rows(f"SELECT count() FROM bank_rate_changes WHERE ledger <= {tip - keep}") == [(0,)]


@pytest.mark.long
def test_the_base_does_not_grow_with_entries_that_have_ended(workdir, monkeypatch):
    chain = b.Chain(first=FIRST)
    chain.add(b.deployment(BANK, CODE), vault(ALICE, None, 1))
    for ledger in range(FIRST + 1, 42):
        brief, removed = b.account(ledger), b.account(-ledger)
        chain.add(
            vault(ALICE, ledger - 2, ledger - 1),
            b.transaction(vault(brief, None, 5, temporary=True), lifetime(brief, None, ledger + 1)),
            *(vault(removed, *change) for change in [(None, 6), (6, None)]),
        )
    source, sizes = b.write_lake(workdir / "source", chain), []
    with banking() as indexer:
        db = indexer.writer()
        [table] = [each.storage for each in Projector(db, bank).plan.entry_targets if each.name == "bank_vaults"]
        for tip in range(11, 42, 10):
            indexer.follow(source, FIRST, tip, plugins=["bank"], keep=2)
            tidy(db, grace=0)
            Projector(db, bank).tidy(grace=0)
            tables = ("_base_contract_storage", "_base_contract_lifetimes", table)
            sizes.append([db.rows(f"SELECT count() FROM {name}")[0][0] for name in tables])
        assert sorted(db.rows("SELECT debt, ledger FROM bank_vaults")) == [(5, 40), (5, 41), (40, 41)]
    assert max(map(max, sizes)) <= 25, sizes


def test_a_pause_that_cannot_be_read_stays_a_gap(workdir, monkeypatch):
    chain = b.Chain(first=FIRST)
    chain.add(b.deployment(BANK, CODE), vault(ALICE, None, 1))
    chain.add_empty(5)
    chain.add(vault(BOB, None, 2))
    chain.add_empty(4)
    monkeypatch.setattr(upkeep, "REST_SECONDS", 0.2)
    with banking() as indexer:
        indexer.follow(b.write_lake(workdir / "early", chain[:3]), FIRST, 4, plugins=["bank"], keep=2)
        indexer.follow(b.write_lake(workdir / "late", chain[5:]), 7, 12, plugins=["bank"], keep=2)
        db = indexer.writer()
        rows = db.rows("SELECT owner, as_of, is_whole FROM bank_vaults ORDER BY ledger")
        assert rows == [(ALICE, 4, False), (BOB, 12, False)]
        assert db.rows("SELECT debt FROM bank_debt") == [(None,)]
        assert not known_state(db, Lake.read(db)).is_whole
        assert indexer.status().state.lost == indexer.validate().lost == Spans.between(5, 6)


@pytest.mark.long
def test_the_state_is_folded_on_a_server_too(server_database, workdir):
    history = History(4, 16)
    source = b.write_lake(workdir / "source", history.chain)
    with banking(server_database) as indexer:
        for tip in (FIRST + 7, FIRST + 15):
            indexer.follow(source, FIRST, tip, plugins=["bank"], keep=2)
        assert shown(db := indexer.writer()) == (history.expected[tip], {(tip, True)})
        assert known_state(db, Lake.read(db)) == (tip - 2, tip, True)


def test_a_damaged_base_is_found_and_is_not_folded_again(workdir):
    source = b.write_lake(workdir / "source", History(2, LEDGERS).chain)
    with banking() as indexer:
        indexer.follow(source, FIRST, 8, plugins=["bank"], keep=2)
        indexer.writer().command("TRUNCATE TABLE _base_contract_storage")
        [problem] = indexer.validate().problems
        assert problem.kind == Kind.WRONG_COUNT
        assert "the base of contract_storage" in problem.detail
        assert "sidx snapshot" in problem.detail
        with pytest.raises(DatabaseError, match="_base_contract_storage lacks rows"):
            indexer.follow(source, FIRST, FIRST + LEDGERS - 1, plugins=["bank"], keep=2)
        assert indexer.repair(source).remaining.problems[0] == problem


def test_an_evm_view_keeps_the_keys_that_did_not_change_in_the_window(workdir):
    class Sync(evm.Row, table="pairs_syncs"):
        reserve = evm.Uint256()

    quiet, busy = blocks.contract("quiet"), blocks.contract("busy")
    parser = evm.Contracts("pair", ethereum=[quiet, busy]).event("Sync", Sync.reserve)
    chain = blocks.Chain(network="ethereum")
    for number, pair in enumerate([quiet, quiet, *[busy] * 6]):
        chain.add(blocks.log(pair, "Sync(uint256)", number))
    first, last = chain.first, chain.first + len(chain) - 1
    with Indexer(network="ethereum") as indexer, FakeNode(chain) as node:
        indexer.registry.add(evm.Protocol("pairs", parsers=[parser], views=[evm.Latest("pairs_now", Sync)]))
        for tip in (first + 4, last):
            indexer.follow(node.url, first, tip, plugins=["pairs"], keep=2)
        db = indexer.writer()
        assert db.rows("SELECT address, reserve, as_of FROM pairs_now ORDER BY 2") == [
            (quiet, 1, last),
            (busy, 7, last),
        ]
        assert db.rows("SELECT reserve FROM pairs_syncs ORDER BY 1") == [(6,), (7,)]
        assert indexer.validate().problems == []
