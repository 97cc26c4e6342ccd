"""A synthetic history with one input for each parser and version. No two fields of an event are equal."""

from sidx.testing import builders as b
from sidx_blend import deployments as ids

POOL_V1, POOL_V2 = b.contract("v1 pool"), b.contract("v2 pool")
XLM, USDC, LP = b.contract("xlm"), b.contract("usdc"), b.contract("lp")
ADMIN, ALICE, BOB = b.account("admin"), b.account("alice"), b.account("bob")
RATES = "c_factor decimals index l_factor max_util r_base r_one r_three r_two reactivity util"
CONFIG = {key: b.u32(number) for number, key in enumerate(RATES.split(), 1)}
V2_LIMITS: dict[str, b.Value] = {"enabled": True, "supply_cap": 10**6}


def terms(block: int, bid: dict[str, int], lot: dict[str, int]) -> b.Value:
    return {"bid": bid, "block": b.u32(block), "lot": lot}


def reserve(pool: str, b_supply: int, b_rate: int, d_supply: int, d_rate: int, ir_mod: int, time: int) -> b.Effect:
    shares = {"b_supply": b_supply, "b_rate": b_rate, "d_supply": d_supply, "d_rate": d_rate}
    data: b.Value = {**shares, "ir_mod": ir_mod, "backstop_credit": 17, "last_time": b.u64(time)}
    return b.storage(pool, ["ResData", USDC], after=data)


def stored_pool(factory: str, pool: str, version: str) -> list[b.Effect]:
    """A USDC reserve with 1,100 supplied and 600 borrowed, a target of 80%, and twice the curve's rates."""
    one, modifier = (10**9, 2 * 10**9) if version == "v1" else (10**12, 2 * 10**7)
    curve = {"index": 1, "util": 8_000_000, "r_base": 100_000, "r_one": 400_000, "r_two": 2_000_000, "r_three": 10**7}
    config = CONFIG | {key: b.u32(value) for key, value in curve.items()}
    pool_config: b.Value = {"bstop_rate": b.u32(2_000_000), "max_positions": b.u32(4), "oracle": LP, "status": b.u32(1)}
    shares = {"supply": {b.u32(1): 700}, "collateral": {b.u32(0): 5, b.u32(1): 299}, "liabilities": {b.u32(1): 499}}
    return [
        b.storage(factory, ["Contracts", pool], after=True),
        b.instance_storage(pool, ids.POOL_WASM[version][0], {}, {"Config": pool_config, "Name": b.string("Synthetic")}),
        b.storage(pool, ["ResConfig", USDC], after=config if version == "v1" else config | V2_LIMITS),
        reserve(pool, 1000, one * 11 // 10, 500, one * 12 // 10, modifier, 1_700_000_000),
        b.storage(pool, ["Positions", ALICE], after=shares),
    ]


def ledgers() -> b.Chain:
    chain = b.Chain()
    settings: list[b.Value] = [ADMIN, b.string("Synthetic"), bytes(32), b.contract("oracle"), b.u32(1), b.u32(2)]
    chain.add(
        b.transaction(b.call(ids.FACTORY_V1, "deploy", *settings), b.event(ids.FACTORY_V1, "deploy", data=POOL_V1)),
        b.transaction(b.call(ids.FACTORY_V2, "deploy", *settings, 3), b.event(ids.FACTORY_V2, "deploy", data=POOL_V2)),
        b.event(ids.FACTORY_V2_1, "deploy", data=b.contract("v2.1 pool")),
    )
    chain.add(*_any_pool(POOL_V1), *_any_pool(POOL_V2), *_v1_pool(block=1002), *_v2_pool(block=1002))
    chain.add(*_any_backstop(ids.BACKSTOP_V1), *_any_backstop(ids.BACKSTOP_V2), *_emissions())
    chain.add(
        b.event(POOL_V1, "fill_auction", ALICE, b.u32(0), data=[BOB, 50]),
        b.event(POOL_V1, "delete_liquidation_auction", ALICE),
        b.event(POOL_V1, "bad_debt", ALICE, data=[USDC, 31]),
        b.event(POOL_V2, "fill_auction", b.u32(0), ALICE, data=[BOB, 50, terms(1002, {USDC: 150}, {XLM: 2})]),
        b.event(POOL_V2, "delete_auction", b.u32(0), ALICE),
        b.event(POOL_V2, "bad_debt", ALICE, USDC, data=32),
        b.event(POOL_V2, "defaulted_debt", USDC, data=13),
    )
    chain.add(*map(b.transaction, stored_pool(ids.FACTORY_V2, POOL_V2, "v2")))
    return chain


def _any_pool(pool: str) -> list[b.Effect]:
    return [
        b.event(pool, "supply", USDC, BOB, data=[9100, 9000]),
        b.event(pool, "withdraw", USDC, BOB, data=[110, 100]),
        b.event(pool, "supply_collateral", XLM, ALICE, data=[5100, 5000]),
        b.event(pool, "withdraw_collateral", XLM, ALICE, data=[210, 200]),
        b.event(pool, "borrow", USDC, ALICE, data=[710, 700]),
        b.event(pool, "repay", USDC, ALICE, data=[41, 40]),
        b.event(pool, "claim", ALICE, data=[[b.u32(1), b.u32(2)], 3]),
        b.event(pool, "reserve_emission_update", data=[b.u32(4), b.u64(5), b.u64(6)]),
        b.event(pool, "set_admin", ADMIN, data=BOB),
        b.event(pool, "set_status", data=b.u32(3)),
        b.event(pool, "set_status", ADMIN, data=b.u32(2)),
        b.event(pool, "cancel_set_reserve", ADMIN, data=XLM),
        b.event(pool, "set_reserve", data=[USDC, b.u32(7)]),
    ]


def _v1_pool(block: int) -> list[b.Effect]:
    return [
        b.event(POOL_V1, "new_liquidation_auction", ALICE, data=terms(block, {USDC: 300}, {XLM: 800})),
        b.event(POOL_V1, "new_auction", b.u32(2), data=terms(block, {LP: 11}, {XLM: 12, USDC: 13})),
        b.event(POOL_V1, "update_emissions", data=14),
        b.event(POOL_V1, "update_pool", ADMIN, data=[b.u32(15), b.u32(16)]),
        b.event(POOL_V1, "queue_set_reserve", ADMIN, data=[USDC, CONFIG]),
    ]


def _v2_pool(block: int) -> list[b.Effect]:
    return [
        b.event(POOL_V2, "flash_loan", XLM, BOB, b.contract("receiver"), data=[22, 21]),
        b.event(POOL_V2, "new_auction", b.u32(0), ALICE, data=[b.u32(45), terms(block, {USDC: 300}, {XLM: 800})]),
        b.event(POOL_V2, "gulp", XLM, data=23),
        b.event(POOL_V2, "gulp_emissions", data=24),
        b.event(POOL_V2, "update_pool", ADMIN, data=[b.u32(25), b.u32(26), 27]),
        b.event(POOL_V2, "queue_set_reserve", ADMIN, data=[USDC, {**CONFIG, "enabled": True, "supply_cap": 28}]),
    ]


def _any_backstop(backstop: str) -> list[b.Effect]:
    pool = POOL_V1 if backstop == ids.BACKSTOP_V1 else POOL_V2
    return [
        b.event(backstop, "deposit", pool, ALICE, data=[52, 51]),
        b.event(backstop, "queue_withdrawal", pool, ALICE, data=[43, b.u64(44)]),
        b.event(backstop, "dequeue_withdrawal", pool, ALICE, data=5),
        b.event(backstop, "withdraw", pool, ALICE, data=[36, 37]),
        b.event(backstop, "draw", pool, data=[BOB, 8]),
        b.event(backstop, "donate", pool, BOB, data=9),
        b.event(backstop, "claim", ALICE, data=10),
    ]


def _emissions() -> list[b.Effect]:
    swap: b.Value = {"new_backstop": ids.BACKSTOP_V2, "new_backstop_token": LP, "unlock_time": b.u64(69)}
    return [
        b.event(ids.BACKSTOP_V1, "gulp_emissions", data=61),
        b.event(ids.BACKSTOP_V1, "rw_zone", data=[POOL_V1, POOL_V2]),
        b.event(ids.BACKSTOP_V2, "distribute", data=62),
        b.event(ids.BACKSTOP_V2, "gulp_emissions", POOL_V2, data=[63, 64]),
        b.event(ids.BACKSTOP_V2, "rw_zone_add", data=[POOL_V2, None]),
        b.event(ids.BACKSTOP_V2, "rw_zone_add", data=[POOL_V2, POOL_V1]),
        b.event(ids.BACKSTOP_V2, "rw_zone_remove", data=POOL_V2),
        b.event(ids.EMITTER, "distribute", data=[ids.BACKSTOP_V2, 65]),
        b.event(ids.EMITTER, "drop", data=[[ALICE, 66], [BOB, 67]]),
        *(b.event(ids.EMITTER, name, data=swap) for name in ("q_swap", "swap", "del_swap")),
    ]
