"""Synthetic token events: each form from a classic asset's contract, and then from another token."""

from stellar_sdk import Asset

from sidx import PUBNET
from sidx.testing import builders as b

ALICE, BOB, ADMIN, ISSUER = (b.account(name) for name in ("alice", "bob", "admin", "issuer"))
CUSTOM = b.contract("custom")
MODERN, EARLY, CODE = b.contract("modern token"), b.contract("early token"), b.wasm_hash("token")
GOLD = f"GOLD:{ISSUER}"


def contract_of(asset: str, passphrase: str = PUBNET) -> str:
    code, _, issuer = asset.partition(":")
    return (Asset(code, issuer) if issuer else Asset.native()).contract_id(passphrase)


def classic(*topics: b.Value, data: b.Value, asset: str = GOLD) -> b.Effect:
    return b.event(contract_of(asset), *topics, b.string(asset), data=data)


def metadata(name: str, symbol: str, decimals: int, key: str = "decimal") -> b.Value:
    return {key: b.u32(decimals), "name": b.string(name), "symbol": b.string(symbol)}


def asset_balance(amount: int) -> b.Value:
    return {"amount": amount, "authorized": True, "clawback": False}


def ledgers() -> b.Chain:
    chain = b.Chain()
    chain.add(
        b.transaction(classic("transfer", ALICE, BOB, data=11), fee=300, refund=100),
        classic("transfer", ALICE, BOB, data={"amount": 12, "to_muxed_id": b.u64(2**64 - 1)}, asset="native"),
        classic("mint", BOB, data={"amount": 13, "to_muxed_id": b.string("invoice 7")}),
        classic("mint", ADMIN, BOB, data=14),
        classic("burn", ALICE, data=15),
        classic("clawback", ALICE, data=16),
        classic("clawback", ADMIN, ALICE, data=17),
        classic("approve", ALICE, BOB, data=[18, b.u32(2018)]),
        classic("set_authorized", ALICE, data=True),
        classic("set_authorized", ADMIN, ALICE, data=False),
        classic("set_admin", ADMIN, data=BOB),
    )
    chain.add(
        b.event(CUSTOM, "transfer", ALICE, BOB, data={"amount": 21, "to_muxed_id": bytes(range(32))}),
        b.event(CUSTOM, "mint", BOB, data=22),
        b.event(CUSTOM, "mint", ADMIN, BOB, data=23),
        b.event(CUSTOM, "burn", ALICE, data={"amount": 24}),
        b.event(CUSTOM, "clawback", ALICE, data={"amount": 25}),
        b.event(CUSTOM, "clawback", ADMIN, ALICE, data=26),
        b.event(CUSTOM, "approve", ALICE, BOB, data={"amount": 27, "live_until_ledger": b.u32(2027)}),
    )
    chain.add(
        b.deployment(contract_of(GOLD), b.ASSET_EXECUTABLE, {"METADATA": metadata(GOLD, "GOLD", 7)}),
        b.deployment(CUSTOM, CODE, {"METADATA": metadata("Custom coin", "CUS", 6)}),
        b.deployment(MODERN, CODE, {("Meta",): metadata("Modern coin", "MOD", 18, "decimals")}),
        b.storage(EARLY, "METADATA", after=metadata("Early coin", "OLD", 4)),
        b.storage(contract_of(GOLD), ["Balance", CUSTOM], after=asset_balance(31)),
        b.storage(CUSTOM, ["Balance", ALICE], after=32),
        b.balance(ALICE, GOLD, 3, 33),
        b.balance(ALICE, "native", 4, 34),
    )
    return chain
