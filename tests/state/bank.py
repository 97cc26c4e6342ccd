"""A synthetic plugin with a `Latest` view of each kind."""

from sidx import I128, U32, Address, Contracts, Each, Indexer, Latest, Protocol, Row, Symbol, View, fields
from sidx.registry import Registry
from sidx.testing import builders as b

BANK, OTHER_BANK = b.contract("bank"), b.contract("other bank")
ALICE, BOB, CAROL = map(b.account, ["alice", "bob", "carol"])
CODE, NEW_CODE, UNLISTED_CODE = map(b.wasm_hash, [1, 2, 3])

role = Contracts("bank", pubnet=[BANK, OTHER_BANK], wasm={"v1": [CODE], "v2": [NEW_CODE]})


class Vault(Row, table="bank_vault_changes", where="debt != 0"):
    owner = Address()
    debt = I128()
    grade = Symbol(optional=True)
    share = I128(sql="intDiv(1000, greatest(debt, 1))")


class Holding(Row, table="bank_holding_changes"):
    owner = Address()
    asset = Symbol()
    amount = U32()


class Rate(Row, table="bank_rate_changes"):
    asset = Symbol()
    rate = U32()


bank = Protocol(
    "bank",
    parsers=[
        role.version("v1").storage(["Vault", Vault.owner], Vault.debt),
        role.version("v2").storage(["Vault", Vault.owner], fields(Vault.debt, Vault.grade)),
        role.storage(["Holdings", Holding.owner], Each([Holding.asset, Holding.amount])),
        role.event("rate", Rate.asset, data=Rate.rate),
    ],
    views=[
        Latest("bank_vaults", Vault, key=Vault.owner),
        Latest("bank_holdings", Holding, key=[Holding.owner, Holding.asset], history=False),
        Latest("bank_rates", Rate, key=Rate.asset),
        View(
            "bank_gold",
            "SELECT *, balance_changes_is_whole AS is_whole FROM current_balance_changes WHERE asset != 'native'",
        ),
        View("bank_debt", "SELECT if(bank_vaults_is_whole, sum(debt), NULL) AS debt FROM bank_vaults"),
    ],
)


def banking(*arguments):
    indexer = Indexer(*arguments)
    indexer.registry = Registry()
    indexer.registry.add(bank)
    return indexer


def vault(owner, before, after, at=BANK, **options):
    return b.storage(at, ["Vault", owner], before, after, **options)


def lifetime(owner, before, after, temporary=True):
    return b.lifetime(BANK, ["Vault", owner], before, after, temporary=temporary)


def holdings(owner, before, after):
    old, new = (
        [[asset, b.u32(n)] for asset, n in each.items()] if each is not None else None for each in (before, after)
    )
    return b.storage(BANK, ["Holdings", owner], old, new)


def rate(asset, value):
    return b.event(BANK, "rate", asset, data=b.u32(value))
