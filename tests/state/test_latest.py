"""`Latest` shows the current row for each key, and says how far that is known."""

import pytest

from sidx import I128, Address, Latest, Protocol, Row, Sequence, evm
from sidx.errors import PluginError
from sidx.language.validation import validate
from sidx.testing import builders as b
from sidx.testing import decode
from sidx.testing import evm as blocks
from tests.state.bank import (
    ALICE,
    BANK,
    BOB,
    CAROL,
    CODE,
    NEW_CODE,
    OTHER_BANK,
    UNLISTED_CODE,
    Rate,
    Vault,
    bank,
    holdings,
    lifetime,
    rate,
    role,
    vault,
)

OWNERS = {
    name: b.account(name)
    for name in [
        "changed",
        "removed",
        "misfit",
        "zeroed",
        "back",
        "upgraded",
        "expired",
        "extended",
        "evicted",
        "archived",
        "last",
        "renewed",
    ]
}


@pytest.fixture(scope="module")
def whole():
    """From the network's first ledger, 2, to ledger 7."""
    chain, at = b.Chain(first=2), OWNERS
    lives = {"expired": 6, "extended": 4, "evicted": 3, "last": 7, "renewed": 100}
    chain.add(
        b.deployment(BANK, CODE),
        b.deployment(OTHER_BANK, CODE),
        *(vault(owner, None, 1, temporary=name in lives) for name, owner in at.items()),
        *(lifetime(at[name], None, until) for name, until in lives.items()),
        lifetime(at["archived"], None, 3, temporary=False),
        vault(at["changed"], None, 8, OTHER_BANK),
        vault(at["upgraded"], None, 9, OTHER_BANK),
        holdings(ALICE, None, {"xlm": 1, "usd": 2}),
        holdings(BOB, None, {"xlm": 3}),
        holdings(CAROL, None, {"xlm": 4}),
        rate("xlm", 1),
        rate("usd", 2),
    )
    chain.add(
        vault(at["changed"], 1, 2),
        vault(at["changed"], 2, 4),
        vault(at["removed"], 1, None),
        vault(at["misfit"], 1, "much"),
        vault(at["zeroed"], 1, 0),
        vault(at["back"], 1, None),
        lifetime(at["extended"], 4, 50),
        b.transaction(vault(at["renewed"], 1, None, temporary=True), lifetime(at["renewed"], 100, None)),
        b.transaction(vault(at["renewed"], None, 2, temporary=True), lifetime(at["renewed"], None, 5)),
        holdings(ALICE, {"xlm": 1, "usd": 2}, {"usd": 5}),
        holdings(BOB, {"xlm": 3}, {}),
        b.storage(BANK, ["Holdings", CAROL], [["xlm", b.u32(4)]], b"\xff" * 64),
        rate("xlm", 3),
    )
    chain.add(
        vault(at["back"], None, 5),
        b.eviction(BANK, ["Vault", at["evicted"]], temporary=True),
        b.eviction(BANK, ["Vault", at["archived"]]),
    )
    chain.add(b.upgrade(BANK, CODE, NEW_CODE), b.upgrade(OTHER_BANK, CODE, UNLISTED_CODE))
    chain.add(vault(at["upgraded"], 1, {"debt": 10, "grade": "a"}))
    chain.add(vault(at["upgraded"], 9, 11, OTHER_BANK))
    return decode(bank, chain)


def debts(decoded, at=BANK):
    names = {owner: name for name, owner in OWNERS.items()}
    return {names[row["owner"]]: row["debt"] for row in decoded["bank_vaults"] if row["contract_id"] == at}


def test_each_key_has_its_last_row(whole):
    rows = {row["owner"]: row for row in whole["bank_vaults"] if row["contract_id"] == BANK}
    shown = ("ledger", "tx_index", "version", "debt", "grade", "share", "as_of")
    assert [tuple(map(rows[OWNERS[name]].get, shown)) for name in ("changed", "back", "upgraded")] == [
        (3, 2, "v1", 4, None, 250, 7),
        (4, 1, "v1", 5, None, 200, 7),
        (6, 1, "v2", 10, "a", 100, 7),
    ]


def test_a_removal_or_a_value_that_gives_no_row_ends_the_row_before(whole):
    assert debts(whole).keys().isdisjoint({"removed", "misfit", "zeroed"})
    assert debts(whole, OTHER_BANK) == {"changed": 8}


def test_a_temporary_entry_ends_with_its_lifetime_and_an_archived_one_stays(whole):
    lasting = debts(whole).keys() - {"changed", "back", "upgraded"}
    assert lasting == {"extended", "last", "archived"}


def test_a_list_gives_the_items_of_its_last_value(whole):
    assert whole.pick("bank_holdings", "owner", "asset", "amount") == [(ALICE, "usd", 5)]
    assert "bank_holding_changes" not in whole


def test_the_table_of_changes_and_the_failures_are_as_without_the_view(whole):
    assert len(whole["bank_vault_changes"]) == len(OWNERS) + 7
    assert sorted(whole.pick("decode_failures", "reason")) == ["unknown_wasm", *["unread_removal"] * 3, "wrong_shape"]


def test_events_give_the_last_row_of_each_key(whole):
    assert whole.pick("bank_rates", "asset", "rate", "as_of", "is_whole") == [("usd", 2, 7, True), ("xlm", 3, 7, True)]


def test_a_value_that_does_not_fit_leaves_its_view_not_whole(whole):
    assert whole.pick("bank_debt", "debt") == [None]
    assert {*whole.pick("bank_vaults", "is_whole"), *whole.pick("bank_holdings", "is_whole")} == {False}


def test_a_gap_or_a_late_start_is_no_knowledge():
    chain = b.Chain(first=2)
    chain.add(b.deployment(BANK, CODE), vault(ALICE, None, 1), rate("xlm", 1))
    chain.add_empty(3)
    chain.add(b.sighting(BANK, CODE), vault(BOB, 1, 2), vault(CAROL, 1, 3, temporary=True), rate("usd", 2))
    chain.add_empty(2)
    decoded = decode(bank, chain[0], chain[1], *chain[4:])
    # Nothing says how long the temporary entry lives.
    assert decoded.pick("bank_vaults", "owner", "as_of", "is_whole") == [
        (ALICE, 3, False),
        (BOB, 8, False),
        (CAROL, 6, False),
    ]
    assert decoded.pick("bank_rates", "asset", "as_of", "is_whole") == [("xlm", 3, False), ("usd", 8, False)]
    assert decoded.pick("bank_debt", "debt") == [None]


def test_it_works_on_an_evm_chain():
    class Sync(evm.Row, table="pairs_syncs"):
        reserve = evm.Uint256()

    pairs = [blocks.contract("one"), blocks.contract("two")]
    parser = evm.Contracts("pair", ethereum=pairs).event("Sync", Sync.reserve)
    chain = blocks.Chain(network="ethereum")
    for amounts in [(1, 2), (3,)]:
        chain.add(*(blocks.log(pair, "Sync(uint256)", n) for pair, n in zip(pairs, amounts, strict=False)))
    decoded = decode(evm.Protocol("pairs", parsers=[parser], views=[evm.Latest("pairs_now", Sync)]), chain)
    first = decoded["pairs_syncs"][0]["block_number"]
    assert decoded.pick("pairs_now", "address", "reserve", "block_number", "as_of", "is_whole") == [
        (pairs[1], 2, first, first + 1, False),
        (pairs[0], 3, first + 1, first + 1, False),
    ]


class Loan(Row, table="bank_loans"):
    owner = Address()
    old = I128(optional=True)


class Dated(Row, table="bank_dated"):
    as_of = I128()


@pytest.mark.parametrize(
    ("parser", "view", "problem"),
    [
        (
            role.event("rate", Rate.asset, data=Rate.rate),
            lambda: Latest("bank_now", Loan),
            "a table that a parser fills",
        ),
        (role.storage(Loan.owner, I128), lambda: Latest("bank_now", Loan, Vault.owner), "stored columns of Loan"),
        (role.storage(Loan.owner, I128), lambda: Latest("bank_now", Loan, "owner"), "found 'owner'"),
        (role.storage(Loan.owner, I128), lambda: Latest(Loan, Loan.owner), r'expected Latest\("name"'),
        (role.storage(Loan.owner, I128, before=Loan.old), lambda: Latest("bank_now", Loan), "no `before=`"),
        (role.event(Loan.owner), lambda: Latest("bank_now", Loan, history=False), "storage parsers for history"),
        (role.storage("x", Dated.as_of), lambda: Latest("bank_now", Dated), "as_of 2 times"),
        (
            Sequence(role.storage(Loan.owner, I128), role.call("lend", Loan.old)),
            lambda: Latest("bank_now", Loan),
            "only plain storage parsers",
        ),
    ],
)
def test_a_view_that_could_mislead_is_refused(parser, view, problem):
    with pytest.raises(PluginError, match=problem):
        validate(Protocol("bank", parsers=[parser], views=[view()]))
