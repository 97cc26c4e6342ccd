import pytest

from sidx.testing import builders as b
from sidx.testing import decode
from sidx_sep41.deployments import USDC
from sidx_sep41.fixtures import ALICE, BOB, CODE, CUSTOM, GOLD, ISSUER, asset_balance, contract_of, metadata

REAL_USDC, OTHER_USDC = next(iter(USDC.values())), f"USDC:{ISSUER}"
POSER, NAMESAKE, RENAMED, BLANKED, ABSURD, NFT = map(
    b.contract, ["poser", "namesake", "renamed", "blanked", "absurd", "nft"]
)
POOL = b.pool(1)


def described(contract, *said):
    return b.deployment(contract, CODE, {"METADATA": metadata(*said)})


@pytest.fixture(scope="module")
def decoded():
    chain = b.Chain(first=2)
    chain.add(
        b.balance(ALICE, "native", None, 100),
        b.balance(BOB, "native", None, 50),
        b.balance(ALICE, GOLD, None, 0),
        b.balance(BOB, GOLD, None, 7),
        b.balance(ALICE, POOL, None, 9),
        b.storage(contract_of(GOLD), ["Balance", CUSTOM], after=asset_balance(5)),
        b.storage(CUSTOM, ["Balance", ALICE], after=2**100),
        b.storage(CUSTOM, ["Balance", BOB], after=1),
        b.storage(NFT, ["Balance", ALICE], after=b.u32(1)),
        b.storage(POSER, ["Balance", BOB], after=asset_balance(10**12)),
        b.deployment(contract_of(OTHER_USDC), b.ASSET_EXECUTABLE, {"METADATA": metadata(OTHER_USDC, "USDC", 7)}),
        described(POSER, REAL_USDC, "USDC", 7),
        described(NAMESAKE, "USD Coin", "USDC", 6),
        described(RENAMED, "Old", "OLD", 1),
        described(BLANKED, "Gone", "GONE", 2),
        described(ABSURD, "Absurd", "ABS", 2**32 - 1),
    )
    chain.add(
        b.transaction(b.balance(ALICE, "native", 99, 60), source=ALICE, fee=1, payer_balance=100),
        b.balance(BOB, GOLD, 7, None),
        b.storage(CUSTOM, ["Balance", BOB], before=1),
        b.instance_storage(
            RENAMED, CODE, {"METADATA": metadata("Old", "OLD", 1)}, {"METADATA": metadata("New", "NEW", 3)}
        ),
        b.instance_storage(BLANKED, CODE, {"METADATA": metadata("Gone", "GONE", 2)}, {}),
    )
    chain.add_empty(1)
    return decode("sep41", chain)


def held_by(decoded, holder):
    rows = [row for row in decoded["balances"] if row["holder"] == holder]
    return {row["token"]: (row["amount"], row["trustline"], row["ledger"]) for row in rows}


def test_accounts_trustlines_and_contracts_have_balances(decoded):
    assert held_by(decoded, ALICE) == {
        contract_of("native"): (60, None, 3),
        contract_of(GOLD): (0, GOLD, 2),
        POOL: (9, POOL, 2),
        CUSTOM: (2**100, None, 2),
    }
    assert held_by(decoded, CUSTOM) == {contract_of(GOLD): (5, None, 2)}
    assert set(decoded.pick("balances", "as_of", "is_whole")) == {(4, True)}


def test_a_removed_balance_is_gone_and_a_posers_is_only_its_own(decoded):
    assert held_by(decoded, BOB) == {contract_of("native"): (50, None, 2), POSER: (10**12, None, 2)}


def test_a_late_lake_says_that_it_may_lack_holders():
    late = decode("sep41", b.balance(ALICE, "native", 1, 2), b.storage(CUSTOM, ["Balance", ALICE], 1, 3))
    assert sorted(late.pick("balances", "amount", "as_of", "is_whole")) == [(2, 1000, False), (3, 1000, False)]


def test_an_odd_balance_leaves_only_its_own_token_not_whole():
    chain = b.Chain(first=2)
    chain.add(
        b.balance(ALICE, "native", None, 1),
        b.storage(CUSTOM, ["Balance", ALICE], after=2),
        b.storage(POSER, ["Balance", ALICE], after=3),
        b.storage(POSER, ["Balance", BOB], after="much"),
    )
    assert sorted(decode("sep41", chain).pick("balances", "amount", "is_whole")) == [(1, True), (2, True), (3, False)]


def test_only_one_usdc_is_canonical(decoded):
    rows = [row for row in decoded["tokens"] if row["symbol"] == "USDC"]
    assert {row["contract_id"]: (row["asset"], row["decimals"], row["is_canonical"]) for row in rows} == {
        contract_of(REAL_USDC): (REAL_USDC, 7, True),
        contract_of(OTHER_USDC): (OTHER_USDC, 7, False),
        NAMESAKE: (None, 6, False),
    }
    assert sorted(row["asset"] for row in decoded["tokens"] if row["is_canonical"]) == [REAL_USDC, "native"]
    assert [row["contract_id"] for row in decoded["tokens"] if row["name"] == REAL_USDC] == [contract_of(REAL_USDC)]


def test_an_asset_that_is_only_held_is_a_token_and_a_pools_share_is_not(decoded):
    found = {row["contract_id"]: (row["symbol"], row["decimals"], row["asset"]) for row in decoded["tokens"]}
    assert (found[contract_of(GOLD)], POOL in found) == (("GOLD", 7, GOLD), False)


def test_metadata_is_the_current_one(decoded):
    found = {row["contract_id"]: (row["name"], row["symbol"], row["decimals"]) for row in decoded["tokens"]}
    assert [found.get(token) for token in (RENAMED, BLANKED, ABSURD)] == [
        ("New", "NEW", 3),
        None,
        ("Absurd", "ABS", None),
    ]
