"""A synthetic history with one input for each parser and version. No two fields of an event are equal."""

from sidx.testing import builders as b
from sidx_comet import deployments as ids

BLND, USDC, ALICE, BOB = b.contract("blnd"), b.contract("usdc"), b.account("alice"), b.account("bob")


def of_pool(pool: str, name: str, **body: b.Value) -> b.Effect:
    return b.event(pool, "POOL", name, data={"caller": ALICE, **body})


def swap(pool: str, token_out: str = USDC) -> b.Effect:
    return of_pool(pool, "swap", token_in=BLND, token_out=token_out, token_amount_in=152, token_amount_out=10)


def new_pool(pool: str, factory: str = ids.FACTORY) -> b.Effect:
    return b.event(factory, "LOG", "NEW_POOL", data={"caller": BOB, "pool": pool})


def ledgers() -> b.Chain:
    chain = b.Chain()
    terms = b.call(ids.FACTORY, "new_c_pool", bytes(32), BOB, [BLND, USDC], [8_000_000, 2_000_000], [91, 92], 30_000)
    chain.add(b.transaction(terms, new_pool(b.contract("pool"))))
    for pool, *_ in ids.POOLS.values():
        chain.add(
            swap(pool),
            of_pool(pool, "join_pool", token_in=BLND, token_amount_in=1),
            of_pool(pool, "exit_pool", token_out=USDC, token_amount_out=2),
            of_pool(pool, "deposit", token_in=USDC, token_amount_in=3),
            of_pool(pool, "withdraw", token_out=BLND, token_amount_out=4, pool_amount_in=5),
            b.event(pool, "transfer", ALICE, pool, data=6),
            b.event(pool, "burn", pool, data=7),
            b.event(pool, "approve", ALICE, BOB, data=[8, b.u32(9)]),
        )
    records = {BLND: _record(0, 10, 8_000_000), USDC: _record(1, 11, 2_000_000)}
    chain.add(b.storage(pool, ["AllRecordData"], after=records))
    return chain


def _record(index: int, balance: int, weight: int) -> b.Value:
    return {"balance": balance, "index": b.u32(index), "scalar": 10**11, "weight": weight}
