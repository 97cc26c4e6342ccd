"""Synthetic Rozo events, in the deployed form and then in that of the later source."""

from sidx.testing import builders as b
from sidx_rozo import CONTRACTS


def payment(number: int, memo: b.Value) -> b.Value:
    return {
        "amount": number * 10**7 + 1,
        "destination": b.account("relayer"),
        "from": b.account(number),
        "memo": memo,
    }


def flush(amount: int) -> b.Value:
    return {"amount": amount, "destination": b.account("relayer"), "token": b.contract("token")}


def ledgers() -> b.Chain:
    chain = b.Chain()
    chain.add(
        b.event(CONTRACTS[0], "payment_event", data=payment(1, b.string("order 1"))),
        b.event(CONTRACTS[1], "flush_event", data=flush(22)),
        b.event(CONTRACTS[2], "payment", b.account(3), data=payment(3, b.string("order 1"))),
        b.event(CONTRACTS[3], "flush", b.account("relayer"), data=flush(44)),
    )
    return chain
