"""A snapshot and the ledgers around it: the state that they give, the code that they prove, and what `status` says."""

import random

import pytest

from sidx import Indexer
from sidx.chains.stellar.code import wasm_history
from sidx.chains.stellar.history import archive as archives
from sidx.chains.stellar.history import loading
from sidx.errors import SourceError
from sidx.lake.state import Lake
from sidx.projector import Projector
from sidx.ranges import Span, Spans
from sidx.ranges.positions import toid_of
from sidx.testing import builders as b
from sidx_comet import deployments as comet
from sidx_comet.fixtures import swap
from tests.snapshots.worlds import busy_network, state
from tests.state.bank import CODE, bank
from tests.support.archives import Network

POOL, OWNER, FOLLOWER = map(b.contract, ["pool", "owner", "follower"])
V1, V2, POOL_CODE = b.wasm_hash(1), b.wasm_hash(2), comet.POOL_WASM["v1.1"][0]


def shown(indexer):
    Projector(indexer.writer(), bank).backfill()
    vaults = indexer.reader().rows("SELECT owner, debt, ledger > 0, is_whole FROM bank_vaults ORDER BY ALL")
    return state(indexer.reader()) | {"vaults": vaults}


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 6))])
def test_a_snapshot_and_the_ledgers_after_it_are_the_next_snapshot(workdir, monkeypatch, seed):
    monkeypatch.setattr(archives, "UNZIPPED_PIECE_BYTES", 1001)
    monkeypatch.setattr(loading, "FLUSH_BYTES", 2000)
    network = busy_network(random.Random(seed), last=127)
    archive = network.write_archive(workdir / "archive")
    with Indexer() as indexer:
        first = indexer.snapshot(archive, 63)
        before = state(indexer.reader())
        assert str(indexer.ingest(b.write_lake("ledgers", network, 16)).loaded) == "64-127"
        carried_on = shown(indexer)
        [(restores, evictions)] = indexer.reader().rows("SELECT sum(restored), sum(evicted) FROM contract_lifetimes")
        second = indexer.snapshot(archive)
        assert shown(indexer) == carried_on
    assert (first.is_linked, second.is_linked, second.ledger) == (False, True, 127)
    assert min(restores, evictions, first.entries["archived"] + second.entries["archived"]) > 0
    assert all(before[part] != carried_on[part] for part in ("values", "balances"))
    assert (len(carried_on["code"]), len(carried_on["versions"])) == (1, 2)
    assert carried_on["vaults"]
    assert all(is_whole for *_, is_whole in carried_on["vaults"])
    held = sum(len(carried_on[part]) for part in ("values", "balances", "code"))
    assert held == sum(key[3] != 9 for each in (network.live, network.hot) for key in each.entries)


@pytest.mark.parametrize(
    ("runs", "checkpoint"),
    [([], 127), ([(60, 126)], 63), ([(128, 130)], 127), ([(64, 66), (130, 131)], 63), ([(70, 72)], 63)],
)
def test_the_default_is_the_last_checkpoint_that_the_lake_joins_on_to(archive, runs, checkpoint):
    opened = archives.Archive(loading.open_files(str(archive), archive, None), b.PUBNET)
    assert loading._joining(opened, Spans.union(Spans.between(*run) for run in runs)) == checkpoint


@pytest.mark.slow
def test_status_says_what_is_known_and_follow_joins_the_lake_to_the_snapshot(sidx, archive, ledgers):
    sidx("ingest", ledgers, "--from", 70, "--to", 72)
    assert "totals are incomplete. `sidx snapshot` loads the rest" in sidx("status").stdout
    said = sidx("snapshot", archive).stdout
    assert "Loaded the state at ledger 63" in said
    assert "lacks the changes of 6 ledgers (64-69). Run `sidx ingest SOURCE --from 64`" in said
    sidx("follow", ledgers, "--to", 75)
    whole = (
        "State is whole at ledger 75, from the snapshot at 63: members by WASM, token metadata and totals are complete"
    )
    assert whole in sidx("status").stdout
    assert "loaded already" in sidx("snapshot", archive).stdout
    sidx("ingest", ledgers, "--to", 77, "--datasets", "soroban,storage,code")
    assert "--from 76 --datasets balance_changes,lifetimes`" in sidx("status").stdout
    assert '"state": {"snapshot": 63, "whole_through": 75, "is_whole": false' in sidx("status", "--json").stdout


def test_the_lake_and_the_snapshot_must_be_of_one_history(workdir, archive, ledgers):
    other = Network(first=126, seed=1).add_until(129)
    with Indexer() as indexer:
        indexer.snapshot(archive, 127)
        with pytest.raises(SourceError, match="ledger 128 contradicts the snapshot's ledger 127"):
            indexer.ingest(b.write_lake("other", other))
        assert str(indexer.ingest(ledgers).loaded) == "128-143"
        with pytest.raises(SourceError, match=r"has another ledger 127 than the lake.* a new database"):
            indexer.snapshot(other.write_archive(workdir / "other archive"))


def test_a_snapshot_after_a_backfill_finds_the_members_that_the_lake_never_saw(workdir):
    unseen, upgraded, stranger = map(b.contract, ["unseen", "upgraded", "stranger"])
    effects = {
        2: [b.deployment(unseen, POOL_CODE), b.deployment(upgraded, V1), b.deployment(stranger, V1)],
        5: [swap(unseen), swap(upgraded), swap(stranger)],
        6: [b.upgrade(upgraded, V1, POOL_CODE)],
        **{ledger: [swap(unseen), swap(upgraded), swap(stranger)] for ledger in (7, 8, 9)},
    }
    network = Network(first=2, frequency=8).add_until(9, effects)
    ledgers, swaps = (
        b.write_lake("ledgers", network),
        "SELECT ledger, contract_id FROM comet_swaps ORDER BY 1, tx_index",
    )
    with Indexer() as indexer:
        indexer.ingest(ledgers, 5, 5), indexer.ingest(ledgers, 7, 8)
        live = Projector(indexer.writer(), indexer.protocol("comet"))
        live.backfill()
        assert indexer.reader().rows(swaps) == []
        assert indexer.snapshot(network.write_archive(workdir / "archive")).ledger == 7
        assert str(indexer.status().plugins["comet"].coverage.lacking["stale"]) == "5, 7-8"
        indexer.ingest(ledgers, 9)
        live.catch_up(Span(5, 9))
        later = [(ledger, pool) for ledger in (7, 8, 9) for pool in (unseen, upgraded)]
        assert indexer.reader().rows(swaps) == [(5, unseen), *later]
        assert not indexer.status().plugins["comet"].coverage.lacking["stale"]


@pytest.mark.slow
def test_a_contract_that_runs_a_role_s_code_without_being_a_member_is_named(workdir):
    network = Network(first=2, frequency=8).add_until(
        8, {2: [b.deployment(POOL, CODE), b.deployment(OWNER, POOL_CODE)]}
    )
    with Indexer() as indexer:
        indexer.ingest(b.write_lake("ledgers", network), 8)
        assert Projector(indexer.writer(), bank).backfill().lookalikes == []
        indexer.snapshot(network.write_archive(workdir / "archive"))
        [named] = Projector(indexer.writer(), bank).backfill().lookalikes
    assert str(named) == f"{POOL} runs the code of the role bank"


@pytest.mark.slow
def test_an_instance_proves_its_code_from_its_last_change_to_the_checkpoint_and_on_to_a_gap(workdir):
    effects = {
        2: [b.deployment(POOL, V1), b.executable_tag(OWNER, "t", None, V1), b.deployment(OWNER, V1)],
        3: [b.deployment(FOLLOWER, b.external_ref(OWNER, "t"))],
        9: [b.upgrade(POOL, V1, V2)],
        15: [b.upgrade(OWNER, V1, V2)],
    }
    network = Network(first=2, frequency=8).add_until(20, effects)

    def history():
        return wasm_history(indexer.reader(), Lake.read(indexer.reader()), [POOL, OWNER, FOLLOWER])

    with Indexer() as indexer:
        indexer.snapshot(network.write_archive(workdir / "archive"))
        assert history() == {POOL: [(toid_of(16), V2)], OWNER: [(toid_of(16), V2)], FOLLOWER: [(toid_of(16), V1)]}
        indexer.ingest(b.write_lake("ledgers", [network[ledger - 2] for ledger in (5, 12, 16, 17, 20)]), 5)
        assert history() == {
            POOL: [(toid_of(10), V2), (toid_of(18), None)],
            OWNER: [(toid_of(16), V2), (toid_of(18), None)],
            FOLLOWER: [(toid_of(5), V1), (toid_of(18), None)],
        }


def test_an_evm_database_has_no_snapshots(sidx, archive):
    assert "only Stellar has history archives" in sidx("--network", "gnosis", "snapshot", archive, code=1).stderr
