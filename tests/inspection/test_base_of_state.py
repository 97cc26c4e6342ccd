"""`check`, `capture` and `backfill` on a lake that has a snapshot and few ledgers, or nothing at all."""

import pytest

from sidx import I128, Address, Contracts, Indexer, Latest, Protocol, Row
from sidx.authoring import checking
from sidx.authoring.capture import capture
from sidx.authoring.checking.coverage import Coverage
from sidx.authoring.checking.lake import check_lake
from sidx.authoring.matching import Matcher
from sidx.testing import builders as b
from sidx.testing import decode
from tests.support.archives import Network

pytestmark = pytest.mark.slow

BANK, CODE = b.contract("bank"), b.wasm_hash("bank")
ALICE, BOB = b.account("alice"), b.account("bob")


class Loan(Row, table="bank_loan_changes"):
    owner = Address()
    debt = I128()


class Fee(Row, table="bank_fee_changes"):
    fee = I128()


class Cap(Row, table="bank_cap_changes"):
    cap = I128()


role = Contracts("bank", wasm=[CODE], members_by_wasm=True)
bank = Protocol(
    "bank",
    parsers=[
        role.storage(["Loan", Loan.owner], Loan.debt),
        role.storage(["Fee"], Fee.fee),
        role.storage("Cap", Cap.cap),
        role.storage(["Loan", Address], I128, before=Cap.cap),
    ],
    views=[Latest("bank_loans", Loan, key=Loan.owner)],
)


@pytest.fixture(scope="module")
def location(tmp_path_factory):
    """The snapshot's entries are all of one ledger, and only the fee changes afterwards."""
    folder = tmp_path_factory.mktemp("base")
    entries = [(["Cap"], 9), (["Fee"], 1), (["Loan", ALICE], 5), (["Loan", BOB], 7), (["Loan", BANK], [8])]
    stored = [b.storage(BANK, key, after=value) for key, value in entries]
    effects = {5: [b.deployment(BANK, CODE)], 9: stored, 64: [b.storage(BANK, ["Fee"], 1, 2)]}
    network = Network(first=2).add_until(64, effects)
    with Indexer(folder / "db") as indexer:
        indexer.snapshot(network.write_archive(folder / "archive"))
        indexer.ingest(b.write_lake(folder / "ledgers", network.between(64, 64)))
    return folder / "db"


def test_check_finds_the_keys_and_values_that_do_not_fit_a_snapshot(location):
    with Indexer(location) as indexer:
        found = check_lake(Matcher(indexer.reader(), bank))
    [idle], [miss] = found.idle, found.misses
    assert (miss.shape.count, miss.example.body) == (1, b.val([8]).to_xdr_bytes())
    assert "Loan.debt" in miss.closest.differences[0]
    assert (idle.changes, idle.closest.differences) == (1, ["topics[0]: expected 'Cap', found ['Cap']"])


def test_capture_takes_entries_of_a_snapshot_with_their_code_and_prefers_real_changes(location, tmp_path):
    with Indexer(location) as indexer:
        done = capture(indexer.reader(), bank, tmp_path, force=False)
    assert [file.name for file in done.files] == ["captured-9.xdr", "captured-64.xdr"]
    assert set(decode(bank, tmp_path).pick("bank_loans", "owner", "debt")) == {(ALICE, 5), (BOB, 7)}


def test_an_empty_lake_is_named_and_counts_as_none(sidx, monkeypatch):
    assert "is empty. Fill it with `sidx ingest`" in sidx("plugin", "backfill", "rozo").stderr
    monkeypatch.setattr(checking, "measure_coverage", lambda _: Coverage([]))
    assert "There is no lake here" in sidx("plugin", "check", "rozo").stdout
