"""A `Latest` view is not whole while it cannot read an entry, and says so."""

import pytest

from sidx import I128, Address, Contracts, Latest, Protocol, Row, Symbol, View
from sidx.testing import builders as b
from sidx.testing import decode
from tests.state.bank import (
    ALICE,
    BANK,
    BOB,
    CAROL,
    CODE,
    NEW_CODE,
    OTHER_BANK,
    UNLISTED_CODE,
    banking,
    lifetime,
    vault,
)
from tests.state.test_base import CHECKPOINT, fill_base


@pytest.mark.slow
def test_an_entry_of_a_snapshot_blanks_the_total_until_it_fits_or_ends(workdir):
    def worth(debt):
        return {"debt": debt, "grade": "a"}

    chain, brief = b.Chain(first=CHECKPOINT + 1), b.account("brief")
    chain.add(b.deployment(OTHER_BANK, CODE), vault(BOB, worth("much"), worth(2)))
    chain.add(vault(CAROL, worth("more"), None))
    chain.add(vault(brief, None, "odd", temporary=True), lifetime(brief, None, CHECKPOINT + 3))
    chain.add_empty(1)
    chain.add(b.upgrade(OTHER_BANK, CODE, UNLISTED_CODE))
    chain.add(vault(ALICE, None, 4, OTHER_BANK))
    source = b.write_lake(workdir / "source", chain)
    with banking() as indexer:
        db = indexer.writer()
        indexer.ingest(source)
        fill_base(db, {ALICE: 1, BOB: "much", CAROL: "more"})

        def through(ledger):
            unread = indexer.backfill("bank", last=CHECKPOINT + ledger).unread
            return db.rows("SELECT debt FROM bank_debt")[0][0], [each[1:] for each in unread]

        assert through(1) == (None, [(BANK, "wrong_shape", 1, 50)])
        assert db.rows("SELECT debt, is_whole FROM bank_vaults ORDER BY debt") == [(1, False), (2, False)]
        assert indexer.status().plugins["bank"].notices == [
            f"bank_vaults is not whole: it cannot read 1 entry of storage, such as one of {BANK} from ledger 50 "
            "(wrong_shape). See `sidx inspect` of that contract, or for a snapshot's entries `sidx plugin check bank`"
        ]
        assert through(2) == (3, [])
        assert through(3) == (None, [(BANK, "wrong_shape", 1, CHECKPOINT + 3)])
        assert through(4) == (3, [])
        assert through(6) == (None, [(OTHER_BANK, "unknown_wasm", 1, CHECKPOINT + 6)])


@pytest.mark.slow
def test_what_is_not_the_views_own_leaves_it_whole():
    class Loan(Row, table="lender_loan_changes"):
        owner = Address()
        debt = I128()

    class Note(Row, table="lender_notes"):
        owner = Address()
        note = Symbol()

    class Fee(Row, table="lender_fee_changes"):
        fee = I128()

    class Share(Row, table="lender_share_changes"):
        owner = Address()
        amount = I128()

    class Stake(Row, table="lender_stake_changes"):
        owner = Address()
        amount = I128()

    agent, fork, stranger, token = map(b.contract, ["agent", "fork", "stranger", "token"])
    lender, agents = Contracts("lender", pubnet=[BANK]), Contracts("agent", pubnet=[agent])
    pools = Contracts("pool", pubnet=[OTHER_BANK], wasm=[CODE], members_by_wasm=True)
    views = {"loans": Loan, "shares": Share, "stakes": Stake}
    protocol = Protocol(
        "lender",
        parsers=[
            lender.storage(["Loan", Loan.owner], Loan.debt),
            agents.storage(["Lent", Loan.owner], Loan.debt),
            lender.storage(["Loan", Note.owner], Note.note),
            (lender | agents).instance({"Fee": Fee.fee}),
            Contracts("token", any_contract=True).storage(["Share", Share.owner], Share.amount),
            pools.storage(["Stake", Stake.owner], Stake.amount),
        ],
        views=[
            *(Latest(f"lender_{name}", row, row.owner, history=False) for name, row in views.items()),
            Latest("lender_fees", Fee, history=False),
            View("lender_whole", "SELECT " + ", ".join(f"lender_{name}_is_whole AS {name}" for name in views)),
        ],
    )
    chain = b.Chain(first=2)
    chain.add(
        b.storage(BANK, ["Loan", ALICE], after=1),
        b.storage(BANK, ["Loan", BOB], after="friend"),
        b.storage(agent, ["Loan", BOB], after=True),
        b.deployment(BANK, NEW_CODE, {"Fee": 1}),
        b.deployment(agent, NEW_CODE, {"Admin": ALICE}),
        *(b.deployment(pool, CODE) for pool in (OTHER_BANK, fork)),
        *(b.storage(at, ["Share", ALICE], after=1) for at in (stranger, token)),
        *(b.storage(at, ["Stake", ALICE], after=1) for at in (OTHER_BANK, fork)),
        b.storage(stranger, ["Share", BOB], after="odd"),
        b.storage(fork, ["Stake", BOB], after="odd"),
    )
    decoded = decode(protocol, chain)

    def wholeness(decoded, view):
        return dict(decoded.pick(f"lender_{view}", "contract_id", "is_whole"))

    assert wholeness(decoded, "loans") == wholeness(decoded, "fees") == {BANK: True}
    assert wholeness(decoded, "shares") == {token: True, stranger: False}
    assert wholeness(decoded, "stakes") == {OTHER_BANK: True, fork: False}
    assert decoded.pick("lender_whole", *views) == [(True, True, True)]

    chain.add(b.instance_storage(agent, NEW_CODE, {"Admin": ALICE}, {"Fee": "odd"}))
    chain.add(b.storage(OTHER_BANK, ["Stake", BOB], after="odd"))
    decoded = decode(protocol, chain)
    assert wholeness(decoded, "fees") == {BANK: False}
    assert wholeness(decoded, "stakes") == {OTHER_BANK: False, fork: False}
