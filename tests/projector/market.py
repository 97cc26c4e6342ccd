"""A synthetic protocol: a registry makes factories, which make pools, which come in two versions."""

from sidx import I128, Address, Contracts, Lookup, Protocol, Row, Seeds, Symbol
from sidx.testing import builders as b

REGISTRY, FACTORY, POOL, LISTED_POOL, STRANGER, TOKEN = map(b.contract, range(6))
V1, V2, OTHER_CODE = map(b.wasm_hash, range(3))


class Factory(Row, table="market_factories"):
    factory = Address()


class Pool(Row, table="market_pools"):
    pool = Address()
    token = Address()


class Swap(Row, table="market_swaps"):
    amount = I128()
    fee_side = Symbol(optional=True)
    token = Lookup(Pool.token, pool="contract_id")


class Move(Row, table="market_moves"):
    gained = I128()
    lost = I128()


def market(**pool_options):
    registry = Contracts("registry", pubnet=[REGISTRY])
    factory = Contracts("factory", discovered_by=Factory.factory)
    pool = Contracts(
        "pool", pubnet={"v2": [LISTED_POOL]}, discovered_by=Pool.pool, wasm={"v1": [V1], "v2": [V2]}, **pool_options
    )
    v1, v2 = pool.version("v1"), pool.version("v2")
    parsers = [
        registry.event("factory", data=Factory.factory),
        factory.event("pool", data=[Pool.pool, Pool.token]),
        v1.event("swap", data=Swap.amount, set={Swap.fee_side: "out"}),
        v2.event("swap", data=Swap.amount, set={Swap.fee_side: "in"}),
        v1.event("move", data=[Move.gained, Move.lost]),
        v2.event("move", data=[Move.lost, Move.gained]),
        v1.event("gain", data=[Move.gained, Move.lost]),
        v2.ignore("gain"),
        pool.ignore("ping"),
    ]
    return Protocol("market", parsers=parsers, seeds=[Seeds(Pool.pool, Pool.token, pubnet=[(LISTED_POOL, TOKEN)])])


def swap(amount, pool=LISTED_POOL):
    return b.event(pool, "swap", data=amount)


NEW_FACTORY = b.event(REGISTRY, "factory", data=FACTORY)
NEW_POOL = b.event(FACTORY, "pool", data=[POOL, TOKEN])
