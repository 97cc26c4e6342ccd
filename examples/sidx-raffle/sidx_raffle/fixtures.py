"""One synthetic raffle, from its opening to its draw."""

from sidx.testing import builders as b

from sidx_raffle import FACTORY

RAFFLE, ALICE, BOB = b.contract("raffle"), b.account("alice"), b.account("bob")


def ledgers() -> b.Chain:
    terms: b.Value = {"raffle": RAFFLE, "token": b.contract("token"), "price": 10}
    chain = b.Chain()
    chain.add(b.event(FACTORY, b.string("RaffleFactory"), "opened", data=terms))
    chain.add(b.event(RAFFLE, "bought", ALICE, data=b.u32(3)), b.event(RAFFLE, "bought", BOB, data=b.u32(7)))
    chain.add(b.event(RAFFLE, "extended", data=b.u64(3600)))
    chain.add(b.event(RAFFLE, "drawn", data=[[ALICE, 80], [BOB, 20]]))
    return chain
