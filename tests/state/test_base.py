"""`Latest` views start from a base that a snapshot has filled."""

from pathlib import Path

import pytest

from sidx.chains.stellar.datasets import lifetimes, storage, versions
from sidx.errors import SettingsError
from sidx.lake.base import BaseWriter, known_state
from sidx.lake.state import Lake
from sidx.testing import builders as b
from tests.state.bank import ALICE, BANK, BOB, CAROL, NEW_CODE, banking, vault

CHECKPOINT = 127


def fill_base(db, debts):
    """The bank runs its second version, and has vaults that were last changed in ledger 50."""
    writer = BaseWriter(db, CHECKPOINT)
    for owner, debt in debts.items():
        key, value = (b.val(each).to_xdr_bytes().hex() for each in (["Vault", owner], {"debt": debt, "grade": "a"}))
        db.command(
            f"INSERT INTO {writer.table_of(storage.TABLE)} "
            "(ledger, contract_id, durability, key_xdr, after_xdr, _attempt) "
            f"VALUES (50, '{BANK}', 'persistent', x'{key}', x'{value}', {writer.attempt})"
        )
    db.command(
        f"INSERT INTO {writer.table_of(versions.TABLE)} (ledger, contract_id, executable, _attempt) "
        f"VALUES (90, '{BANK}', x'00000000{NEW_CODE}', {writer.attempt})"
    )
    writer.commit({storage.TABLE: len(debts), versions.TABLE: 1, lifetimes.TABLE: 0})


@pytest.mark.slow
def test_the_base_hides_earlier_changes_and_adds_none(workdir):
    chain = b.Chain(first=CHECKPOINT - 5)
    chain.add(vault(CAROL, None, {"debt": 9, "grade": "c"}))
    chain.add_empty(5)
    chain.add(vault(BOB, {"debt": 2, "grade": "a"}, {"debt": 3, "grade": "b"}))
    with banking() as indexer:
        db = indexer.writer()
        indexer.ingest(b.write_lake(workdir / "source", [chain[0], chain[-1]]))
        indexer.backfill("bank")
        assert db.rows("SELECT debt FROM bank_debt") == [(None,)]

        fill_base(db, {ALICE: 1, BOB: 2})
        assert "bank: missing: bank_vaults is behind the base of state" in map(str, indexer.validate().problems)
        indexer.backfill("bank")
        assert db.rows("SELECT owner, debt, version, ledger, tx_hash, as_of FROM bank_vaults ORDER BY ledger") == [
            (ALICE, 1, "v2", 50, None, 128),
            (BOB, 3, "v2", 128, chain[-1].tx_hashes[0], 128),
        ]
        assert db.rows("SELECT debt FROM bank_debt") == [(4,)]
        assert db.rows("SELECT debt FROM bank_vault_changes ORDER BY ledger") == [(9,), (3,)]
        assert [str(each) for each in indexer.validate().problems] == ["lake: missing 123-127"]
        assert known_state(db, Lake.read(db), [storage.TABLE]) == (CHECKPOINT, 128, True)

        with pytest.raises(SettingsError, match="already at ledger 127"):
            BaseWriter(db, 63)


@pytest.mark.slow
def test_a_corrupt_part_of_the_base_is_found_and_left_in_place(workdir):
    chain = b.Chain(first=CHECKPOINT + 1)
    chain.add_empty(1)
    with banking() as indexer:
        db, source = indexer.writer(), b.write_lake(workdir / "source", chain)
        indexer.ingest(source)
        fill_base(db, {ALICE: 1})
        [(part,)] = db.rows("SELECT path FROM system.parts WHERE table = '_base_contract_storage'")
        data = Path(part) / "data.packed"
        data.write_bytes(data.read_bytes()[:-1] + b"\xff")
        report = indexer.repair(source)
    [problem] = [each for each in report.remaining.problems if each.kind == "corrupt"]
    assert "_base_contract_storage" in problem.detail
    assert "cannot be made again" in report.obstacles[0]
    assert not report.reloaded
