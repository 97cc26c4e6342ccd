"""Synthetic fills: an offer that takes two others, and a payment through a pool."""

from sidx.testing import builders as b

USDC = "USDC:GA5ZSEJYB37JRC5AVCIA5MOP4RHTM335X2KGX3IHOJAPP5RE34K4KZVN"
TEA = b.asset("TEA")
ALICE, BOB, CAROL = map(b.account, ["alice", "bob", "carol"])
POOL = b.pool("tea")


def ledgers(passphrase: str = b.PUBNET) -> b.Chain:
    chain = b.Chain(passphrase=passphrase)
    first = b.fill("native", 1_000_000_000, USDC, 250_000_000, maker=BOB, offer_id=7)
    second = b.fill("native", 500_000_000, USDC, 120_000_000, maker=CAROL, offer_id=8)
    chain.add(b.transaction(b.operation(first, second), source=ALICE))
    chain.add(
        b.transaction(b.operation(b.fill(USDC, 30_000_000, TEA, 45_000_000, pool=POOL), source=BOB), source=ALICE)
    )
    return chain
