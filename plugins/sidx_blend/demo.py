"""What `sidx demo` runs on: a synthetic pool with synthetic users, deployed by the real factory."""

import random

from sidx.testing import builders as b

FACTORY = "CDSYOAVXFY7SM5S64IZPPPYB4GVGGLMQVFREPSQQEZVIWXX5R23G4QSU"
XLM = "CAS3J7GYLGXMF6TDJBBYYSE3HQ6BBSMLNUQ34T6TZMYMW2EVH34XOWMA"
USDC = "CCW67TSZV3SSS2HXMBQ5JFGCKJNXKZM7UQUWUZPUTHXSTZLEO7SJMI75"
POOL = b.contract("demo pool")
UNIT = 10**7

SHOWN = [
    "SELECT action, count() AS actions, sum(amount) AS amount FROM blend_actions GROUP BY action ORDER BY action",
    "SELECT ledger, contract_id, reason FROM decode_failures",
]
NEXT = "SELECT ledger, action, user, amount FROM blend_actions ORDER BY amount DESC LIMIT 5"


def ledgers() -> b.Chain:
    chain, dice = b.Chain(first=60_000_000), random.Random(0)
    chain.add(b.event(FACTORY, "deploy", data=POOL))
    for number in range(12):
        user, collateral = b.account(f"demo user {number}"), dice.randrange(1_000, 50_000) * UNIT
        debt = collateral // dice.randrange(10, 20)
        chain.add(_submit(user, ("supply_collateral", XLM, collateral), ("borrow", USDC, debt)))
        chain.add(_submit(b.account(f"demo lender {number % 3}"), ("supply", USDC, dice.randrange(500, 9_000) * UNIT)))
        if number % 2:
            chain.add(_submit(user, ("repay", USDC, debt), ("withdraw_collateral", XLM, collateral)))
    # The same event from a stranger gives no row, and one of the wrong shape from the pool is a failure.
    chain.add(b.event(b.contract("demo look-alike"), "borrow", USDC, b.account("demo stranger"), data=[UNIT, UNIT]))
    chain.add(b.event(POOL, "borrow", USDC, b.account("demo stranger"), data="everything"))
    return chain


def _submit(user: str, *requests: tuple[str, str, int]) -> b.Transaction:
    events = [
        b.event(POOL, action, asset, user, data=[amount, amount * 97 // 100]) for action, asset, amount in requests
    ]
    return b.transaction(*events, source=user)
