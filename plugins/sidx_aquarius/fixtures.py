"""A synthetic history with one input for each parser. No two fields of one are equal."""

from sidx.testing import builders as b
from sidx_aquarius import deployments as ids
from sidx_aquarius.deployments import ROUTER

CONSTANT, STABLE, CONCENTRATED = b.contract("constant"), b.contract("stable"), b.contract("concentrated")
AQUA, XLM, USDC = b.contract("aqua"), b.contract("xlm"), b.contract("usdc")
ALICE, BOB = b.account("alice"), b.account("bob")
TOKENS = [AQUA, XLM]
# No integrator is known on pubnet. Pages and `plugin check` take a role's stand-in for its member.
FEE_FACTORY, COLLECTOR = b.contract("stand-in for fee_factory"), b.contract("collector")


def add_pool(pool: str, kind: str, tokens: list[str], *init_args: b.Value, router: str = ROUTER) -> b.Effect:
    return b.event(router, "add_pool", tokens, data=[pool, kind, bytes(range(32)), init_args])


def trade(pool: str, user: str = ROUTER, in_amount: int = 1000, out_amount: int = 200) -> b.Effect:
    return b.event(pool, "trade", AQUA, XLM, user, data=[in_amount, out_amount, 3])


def routed_swap(pool: str, user: str, in_amount: int = 1000, out_amount: int = 200) -> b.Effect:
    return b.event(ROUTER, "swap", TOKENS, user, data=[pool, AQUA, XLM, b.u128(in_amount), b.u128(out_amount)])


def position(pool: str, delta: int) -> b.Effect:
    return b.event(pool, "position_update", BOB, data=[b.i32(-60), b.i32(120), delta])


def _integrators() -> list[b.Effect]:
    return [
        b.event(FEE_FACTORY, "deploy", data=[ALICE, BOB, b.u32(100), b.u32(10_000), COLLECTOR]),
        b.event(FEE_FACTORY, "set_wasm", data=[bytes([5] * 32)]),
        b.event(COLLECTOR, "charge_provider_fee", data=[XLM, b.u128(61)]),
        b.event(COLLECTOR, "withdraw_fee", data=[XLM, b.u128(62), USDC, b.u128(63)]),
    ]


def ledgers() -> b.Chain:
    chain = b.Chain()
    chain.add(
        add_pool(CONSTANT, "constant", TOKENS, b.u32(30)),
        add_pool(STABLE, "stable", [*TOKENS, USDC], b.u32(4), b.u128(85)),
        add_pool(b.contract("old stable"), "stable", TOKENS, b.u32(5), b.u128(86), b.u32(7)),
        add_pool(CONCENTRATED, "concentrated", TOKENS, b.u32(10), b.i32(20)),
        b.sighting(CONSTANT, ids.POOL_WASM["v2"][0]),
    )
    for parts in (_market(), _rewards(), _pool_settings(), _governance(ROUTER), _governance(CONSTANT), _integrators()):
        chain.add(*parts)
    chain.add(
        _stored(CONSTANT, TokenA=AQUA, TokenB=XLM, ReserveA=b.u128(81), ReserveB=b.u128(82)),
        _stored(STABLE, Tokens=[AQUA, XLM, USDC], Reserves=[b.u128(83), b.u128(84), b.u128(85)]),
        _stored(CONCENTRATED, Token0=AQUA, Token1=XLM, Reserve0=b.u128(86), Reserve1=b.u128(87)),
    )
    return chain


def _stored(pool: str, **entries: b.Value) -> b.Effect:
    code = ids.POOL_WASM["v2"][0] if pool == CONSTANT else b.wasm_hash("unlisted")
    return b.instance_storage(pool, code, {}, {(key,): value for key, value in entries.items()})


def _market() -> list[b.Transaction]:
    amounts = [b.u128(12), b.u128(13)]
    return [
        b.transaction(trade(CONSTANT), b.event(CONSTANT, "update_reserves", data=[8, 9]), routed_swap(CONSTANT, ALICE)),
        b.transaction(
            b.event(CONSTANT, "deposit_liquidity", *TOKENS, data=[11, 12, 13]),
            b.event(ROUTER, "deposit", TOKENS, ALICE, data=[CONSTANT, amounts, b.u128(11)]),
        ),
        b.transaction(
            b.event(CONSTANT, "withdraw_liquidity", *TOKENS, data=[11, 12, 13]),
            b.event(ROUTER, "withdraw", TOKENS, ALICE, data=[CONSTANT, b.u128(11), amounts]),
        ),
        b.transaction(b.event(STABLE, "deposit_liquidity", *TOKENS, USDC, data=[14, 15, 0, 16])),
        b.transaction(
            b.event(CONCENTRATED, "withdraw_liquidity", *TOKENS, data=[17, 18, 19]),
            position(CONCENTRATED, -17),
            b.event(CONCENTRATED, "pool_state", data=[b.u256(2**160 + 1), b.i32(-21), 22]),
        ),
        b.transaction(b.event(CONSTANT, "reserves_sync", XLM, data=[23, 24])),
    ]


def _rewards() -> list[b.Effect]:
    return [
        b.event(CONSTANT, "claim_reward", AQUA, ALICE, data=[31]),
        b.event(ROUTER, "claim", TOKENS, ALICE, data=[CONSTANT, USDC, b.u128(32)]),
        b.event(CONSTANT, "rewards_gauge_claim", XLM, BOB, data=[b.u128(33)]),
        b.event(CONCENTRATED, "claim_fees", BOB, *TOKENS, data=[34, 35]),
        b.event(CONSTANT, "claim_protocol_fee", XLM, data=[ALICE, 36]),
        b.event(CONSTANT, "set_rewards_config", data=[b.u64(37), b.u128(38)]),
        b.event(ROUTER, "config_rewards", TOKENS, data=[CONSTANT, b.u128(38), b.u64(37)]),
        b.event(CONSTANT, "rewards_gauge_schedule_reward", USDC, data=[b.u64(39), b.u64(40), b.u128(41)]),
        b.event(ROUTER, "pool_gauge_switch_token", USDC, data=[True]),
    ]


def _pool_settings() -> list[b.Effect]:
    switches = "kill_deposit unkill_deposit kill_swap unkill_swap kill_claim unkill_claim kill_gauges_claim "
    switches += "unkill_gauges_claim rewards_gauge_kill_claim rewards_gauge_unkill_claim revert_new_parameters"
    gauge = [USDC, b.contract("gauge")]
    return [
        *(b.event(STABLE, name) for name in switches.split()),
        *(b.event(STABLE, name, data=[b.u32(51)]) for name in ("commit_new_fee", "apply_new_fee")),
        b.event(STABLE, "ramp_a", data=[b.u128(52), b.u64(53)]),
        b.event(STABLE, "stop_ramp_a", data=[b.u128(54)]),
        b.event(STABLE, "set_rewards_state", ALICE, data=[False]),
        *(b.event(STABLE, name, data=gauge) for name in ("rewards_gauge_add", "rewards_gauge_remove")),
    ]


def _governance(contract: str) -> list[b.Effect]:
    admins: list[b.Value] = [*map(b.account, ["rewards", "operations", "pause"]), [ALICE, BOB]]
    return [
        b.event(contract, "set_protocol_fee", data=[b.u32(5000)]),
        b.event(contract, "commit_upgrade", data=[bytes([1] * 32), bytes([2] * 32), bytes([3] * 32)]),
        b.event(contract, "apply_upgrade", data=[bytes([4] * 32)]),
        b.event(contract, "commit_transfer_ownership", "Admin", data=[ALICE]),
        b.event(contract, "apply_transfer_ownership", "EmergencyAdmin", data=[BOB]),
        b.event(contract, "revert_transfer_ownership", "Admin"),
        *(b.event(contract, name) for name in ("revert_upgrade", "enable_emergency_mode", "disable_emergency_mode")),
        b.event(contract, "set_privileged_addrs", data=admins),
        b.event(contract, "set_privileged_addrs", data=[*admins, b.account("fees")]),
    ]
