from sidx.chains.stellar.code import contracts_running, wasm_history
from sidx.lake import ingest
from sidx.lake.state import Lake
from sidx.testing import builders as b
from tests.support.lake import MemorySource, opened

POOL, OWNER, STRANGER = map(b.contract, ("pool", "owner", "stranger"))
V1, V2, V3 = map(b.wasm_hash, (1, 2, 3))


def toid(ledger, tx=0, op=0):
    return ledger << 32 | tx << 12 | op


def load(db, effects, missing=()):
    """Ledgers 100 to 109, with one transaction for each effect."""
    chain = b.Chain(first=100)
    ledgers = [chain.add(*effects.get(sequence, [])) for sequence in range(100, 110)]
    ingest(db, [MemorySource(ledger for ledger in ledgers if ledger.sequence not in missing)])


def history(db, contract=POOL):
    return wasm_history(db, Lake.read(db), [contract, STRANGER]).get(contract)


def test_a_sighting_holds_both_ways_and_an_upgrade_from_the_next_operation(db):
    effects = {
        102: [b.sighting(POOL, V1)],
        104: [b.sighting(POOL, V1), b.upgrade(POOL, V1, V2), b.upgrade(POOL, V2, V1)],
        106: [b.upgrade(POOL, V1, V2)],
        108: [b.sighting(POOL, V2)],
    }
    load(db, effects)
    assert wasm_history(db, Lake.read(db), [POOL, STRANGER]) == {
        POOL: [(toid(100), V1), (toid(104, 2, 1), V2), (toid(104, 3, 1), V1), (toid(106, 1, 1), V2)]
    }


def test_a_new_contract_runs_its_code_in_the_operation_that_deploys_it(db):
    load(db, {103: [b.deployment(POOL, V1)]})
    assert history(db) == [(toid(103, 1), V1)]


def test_nothing_is_known_across_a_gap_until_it_is_filled(db):
    effects = {101: [b.sighting(POOL, V1)], 103: [b.upgrade(POOL, V1, V2)], 108: [b.sighting(POOL, V2)]}
    load(db, effects, missing={103, 106})
    assert history(db) == [(toid(100), V1), (toid(103), None), (toid(107), V2)]
    load(db, effects)
    assert history(db) == [(toid(100), V1), (toid(103, 1, 1), V2)]


def test_a_later_excerpt_is_beyond_what_is_known(db, tmp_path):
    load(db, {101: [b.sighting(POOL, V1)]})
    (tmp_path / "later.jsonl").write_text(b.event_line(b.event(POOL, "tick"), 110))
    ingest(db, opened(db, tmp_path / "later.jsonl"))
    assert history(db) == [(toid(100), V1), (toid(110), None)]


def test_a_follower_runs_what_the_tag_names_for_as_long_as_it_follows(db):
    reference = b.external_ref(OWNER, "")
    effects = {
        100: [b.executable_tag(OWNER, "", None, V1), b.executable_tag(OWNER, "other", None, V3)],
        101: [b.deployment(POOL, reference), b.sighting(OWNER, V3)],
        103: [b.executable_tag(OWNER, "", V1, V2)],
        105: [b.upgrade(POOL, reference, V1)],
        107: [b.executable_tag(OWNER, "", V2, V3)],
    }
    load(db, effects)
    assert history(db) == [(toid(101, 1), V1), (toid(103, 1, 1), V2), (toid(105, 1, 1), V1)]
    assert history(db, OWNER) == [(toid(100), V3)]
    assert contracts_running(db, Lake.read(db), [V2]) == {POOL}
    assert contracts_running(db, Lake.read(db), [V3]) == {OWNER}


def test_a_tag_that_was_never_seen_leaves_the_hash_unknown(db):
    load(db, {101: [b.upgrade(POOL, V1, b.external_ref(OWNER, "stable"))]})
    assert history(db) == [(toid(100), V1), (toid(101, 1, 1), None)]
    assert contracts_running(db, Lake.read(db), [V1]) == {POOL}
    assert contracts_running(db, Lake.read(db), [V2]) == set()
