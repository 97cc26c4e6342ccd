"""A synthetic block of KALE, from its first plant to a batch of harvests."""

from sidx import PUBNET
from sidx.testing import builders as b
from sidx_kale import farm

[FARM] = farm.listed[PUBNET]
ALICE, BOB, CAROL = map(b.account, ["alice", "bob", "carol"])
BATCHER, TOKEN = b.contract("batcher"), b.contract("kale")
INDEX, PLANTED = 7, 1000
HASH = bytes.fromhex("000000" + "0a" * 29)


def pail(stake: int, gap: int | None = None, zeros: int | None = None) -> b.Value:
    worked = {"gap": gap and b.u32(gap), "zeros": zeros and b.u32(zeros)}
    return {"sequence": b.u32(PLANTED), "stake": stake, **worked}


def block(staked: int, normalized: int = 0) -> b.Value:
    limits = {"min_gap": b.u32(1), "max_gap": b.u32(2), "min_zeros": b.u32(3), "max_zeros": b.u32(4)}
    totals = {"min_stake": 5, "max_stake": 6, "staked_total": staked, "normalized_total": normalized}
    return {"timestamp": b.u64(1_700_000_000), "entropy": bytes(range(32)), **totals, **limits}


def pail_change(farmer: str, before: b.Value, after: b.Value) -> b.Effect:
    return b.storage(FARM, ["Pail", farmer, b.u32(INDEX)], before, after, temporary=True)


def block_change(before: b.Value, after: b.Value) -> b.Effect:
    return b.storage(FARM, ["Block", b.u32(INDEX)], before, after, temporary=True)


def harvest(farmer: str, reward: int, last: b.Value) -> b.Effect:
    return b.invocation(FARM, "harvest", farmer, b.u32(INDEX), returns=reward, does=[pail_change(farmer, last, None)])


def ledgers() -> b.Chain:
    chain = b.Chain(first=PLANTED)
    settings = {("HomesteadAsset",): TOKEN, ("Homesteader",): b.account("admin")}
    chain.add(
        b.transaction(
            b.call(FARM, "plant", ALICE, 100),
            pail_change(ALICE, None, pail(100)),
            block_change(None, block(100)),
            b.instance_storage(FARM, b.wasm_hash("kale"), settings, settings | {("FarmIndex",): b.u32(INDEX)}),
        ),
        b.transaction(
            b.invocation(BATCHER, "plant", does=[b.call(FARM, "plant", BOB, 20), b.call(FARM, "plant", CAROL, 3)]),
            pail_change(BOB, None, pail(20)),
            pail_change(CAROL, None, pail(3)),
            block_change(block(100), block(123)),
        ),
    )
    chain.add(
        b.transaction(
            b.call(FARM, "work", ALICE, HASH, b.u64(42)),
            pail_change(ALICE, pail(100), pail(100, 1, 7)),
            block_change(block(123), block(23, 9)),
        ),
        b.transaction(b.call(FARM, "work", BOB, bytes(32), b.u64(43)), successful=False),
    )
    unworked = b.invocation(FARM, "harvest", BOB, b.u32(INDEX), error=10)
    chain.add(b.invocation(BATCHER, "harvest", does=[unworked, harvest(ALICE, 55, pail(100, 1, 7))]))
    return chain
