"""Aquarius's events. Pools upgrade one by one, to builds that are not all known, so the shape decides."""

from sidx import (
    I32,
    I128,
    U32,
    U128,
    Address,
    Contracts,
    Contribution,
    DexTrade,
    Each,
    Either,
    Maybe,
    Nearest,
    OneOf,
    Protocol,
    Rest,
    Sequence,
    View,
    Xdr,
)
from sidx_aquarius import deployments as ids
from sidx_aquarius.reserves import RESERVE_VIEWS, STORED_RESERVES
from sidx_aquarius.tables import (
    Admin,
    Claim,
    Integrator,
    IntegratorFee,
    Liquidity,
    Pool,
    Position,
    Privileges,
    Reserve,
    ReserveSync,
    Reward,
    Routed,
    State,
    Trade,
)

router = Contracts("router", pubnet=ids.ROUTER, first_ledger=52_728_375)
pool = Contracts("pool", pubnet=ids.POOLS, discovered_by=[Pool.pool, Routed.pool], wasm=ids.POOL_WASM, by_shape=True)
fee_factory = Contracts("fee_factory", "Makes integrators' fee collectors. None is known: list yours in sidx.toml.")
fee_collector = Contracts("fee_collector", discovered_by=Integrator.collector)
either = router | pool

# A pool of a type yet to come is still a pool.
INIT_ARGS = Either([Pool.fee], [Pool.fee, Pool.tick_spacing], [Pool.fee, Pool.amp, Maybe(Pool.admin_fee)], [...])
TOKENS, AMOUNTS = Each(Routed.tokens), Each(Routed.amounts)
SWAPPED = [Routed.pool, Routed.token_in, Routed.token_out, Routed.in_amount, Routed.out_amount]
ROUTER = [
    router.event("add_pool", Each(Pool.tokens), data=[Pool.pool, Pool.pool_type, Pool.pool_index, INIT_ARGS]),
    router.event(OneOf(Routed.action, "swap"), TOKENS, Routed.user, data=SWAPPED),
    router.event(
        OneOf(Routed.action, "deposit"), TOKENS, Routed.user, data=[Routed.pool, AMOUNTS, Routed.share_amount]
    ),
    router.event(
        OneOf(Routed.action, "withdraw"), TOKENS, Routed.user, data=[Routed.pool, Routed.share_amount, AMOUNTS]
    ),
    router.event(
        OneOf(Routed.action, "claim"), TOKENS, Routed.user, data=[Routed.pool, Routed.token_out, Routed.out_amount]
    ),
    router.event(OneOf(Routed.action, "config_rewards"), TOKENS, data=[Routed.pool, Routed.tps, Routed.expired_at]),
]

ROUTED_SWAP = [Trade._pool, Address, Address, Trade._in_amount, Trade._out_amount]
ROUTED_MOVE = Either([Liquidity._pool, Each(U128), Liquidity._shares], [Liquidity._pool, Liquidity._shares, Each(U128)])
MOVES = OneOf(Liquidity.action, {"deposit_liquidity": "deposit", "withdraw_liquidity": "withdraw"})
MARKET = [
    Sequence(
        pool.event(
            "trade",
            Trade.token_in,
            Trade.token_out,
            Trade.user,
            data=[Trade.in_amount, Trade.out_amount, Trade.fee_amount],
        ),
        Maybe(pool.event("update_reserves", data=Each(I128), set={Trade._has_reserves: True})),
        Maybe(Nearest(router.event("swap", Xdr, Trade._user, data=ROUTED_SWAP))),
        adjacent=True,
    ),
    Sequence(
        Maybe(pool.event("claim_fees", Address, Address, Address, data=Each(Liquidity._fees))),
        pool.event(MOVES, Rest(Liquidity.tokens), data=[Liquidity.share_amount, Rest(Liquidity._amounts)]),
        Maybe(Nearest(pool.event("position_update", Liquidity._owner, data=[I32, I32, Liquidity._delta]))),
        Maybe(
            Nearest(
                router.event(OneOf(Liquidity._action, "deposit", "withdraw"), Xdr, Liquidity._user, data=ROUTED_MOVE)
            )
        ),
    ),
    pool.event("update_reserves", data=Each(Reserve.reserve, index=Reserve.token_index, count=Reserve._count)),
    pool.event("reserves_sync", ReserveSync.token, data=[ReserveSync.old_reserve, ReserveSync.new_reserve]),
    pool.event("pool_state", data=[State.sqrt_price_x96, State.tick, State.liquidity]),
    pool.event(
        "position_update", Position.user, data=[Position.tick_lower, Position.tick_upper, Position.liquidity_delta]
    ),
]

REWARDS = [
    pool.event(OneOf(Claim.kind, "claim_reward"), Claim.token, Claim.user, data=[Claim.amount]),
    pool.event(OneOf(Claim.kind, "rewards_gauge_claim"), Claim.token, Claim.user, data=[Claim.amount.sent_as(U128)]),
    pool.event(OneOf(Claim.kind, "claim_fees"), Claim.user, Rest(Claim.token), data=Each(Claim.amount)),
    pool.event(OneOf(Claim.kind, "claim_protocol_fee"), Claim.token, data=[Claim.user, Claim.amount]),
    pool.event(OneOf(Reward.kind, "set_rewards_config"), data=[Reward.expired_at, Reward.tps]),
    pool.event(
        OneOf(Reward.kind, "rewards_gauge_schedule_reward"),
        Reward.reward_token,
        data=[Reward.start_at, Reward.expired_at, Reward.tps],
    ),
]

SWITCHES = [f"{verb}_{what}" for verb in ("kill", "unkill") for what in ("deposit", "swap", "claim", "gauges_claim")]
SWITCHES += ["rewards_gauge_kill_claim", "rewards_gauge_unkill_claim"]
ADMINS = [Privileges.rewards_admin, Privileges.operations_admin, Privileges.pause_admin]
ADMINISTRATION = [
    pool.event(OneOf(Admin.action, *SWITCHES, "revert_new_parameters")),
    pool.event(OneOf(Admin.action, "commit_new_fee", "apply_new_fee"), data=[Admin.value.sent_as(U32)]),
    pool.event(OneOf(Admin.action, "ramp_a"), data=[Admin.value, Admin.future_time]),
    pool.event(OneOf(Admin.action, "stop_ramp_a"), data=[Admin.value]),
    pool.event(OneOf(Admin.action, "set_rewards_state"), Admin.address, data=[Admin.flag]),
    pool.event(OneOf(Admin.action, "rewards_gauge_add", "rewards_gauge_remove"), data=[Admin.token, Admin.address]),
    router.event(OneOf(Admin.action, "pool_gauge_switch_token"), Admin.token, data=[Admin.flag]),
    either.event(OneOf(Admin.action, "set_protocol_fee"), data=[Admin.value.sent_as(U32)]),
    either.event(OneOf(Admin.action, "commit_upgrade", "apply_upgrade"), data=Each(Admin.wasm_hashes)),
    either.event(
        OneOf(Admin.action, "commit_transfer_ownership", "apply_transfer_ownership"), Admin.role, data=[Admin.address]
    ),
    either.event(OneOf(Admin.action, "revert_transfer_ownership"), Admin.role),
    either.event(OneOf(Admin.action, "revert_upgrade", "enable_emergency_mode", "disable_emergency_mode")),
    either.event(
        "set_privileged_addrs",
        data=[*ADMINS, Each(Privileges.emergency_pause_admins), Maybe(Privileges.system_fee_admin)],
    ),
]

TERMS = [Integrator.operator, Integrator.fee_destination, Integrator.max_fee, Integrator.denominator]
FEE = [IntegratorFee.token, IntegratorFee.amount]
INTEGRATORS = [
    fee_factory.event("deploy", data=[*TERMS, Integrator.collector]),
    fee_factory.event(OneOf(Admin.action, "set_wasm"), data=Each(Admin.wasm_hashes)),
    fee_collector.event(OneOf(IntegratorFee.kind, "charge_provider_fee"), data=FEE),
    fee_collector.event(
        OneOf(IntegratorFee.kind, "withdraw_fee"), data=[*FEE, IntegratorFee.swapped_to, IntegratorFee.swapped_amount]
    ),
]

TRADES = """SELECT *, contract_id AS pool, coalesce(end_user, user) AS trader,
    token_in AS token_sold, in_amount AS amount_sold, token_out AS token_bought, out_amount AS amount_bought
FROM aquarius_trades"""
POOLS = View(
    "aquarius_pools",
    "SELECT * FROM aquarius_pool_announcements ORDER BY ledger, tx_index, op_index, event_index LIMIT 1 BY pool",
    "Each pool that the router announced in the lake, once, as of its first announcement.",
)

aquarius = Protocol(
    "aquarius",
    "Constant-product, stable and concentrated pools, listed by one router, with rewards for their providers.",
    parsers=[*ROUTER, *MARKET, *REWARDS, *ADMINISTRATION, *INTEGRATORS, pool.instance(STORED_RESERVES)],
    views=[Contribution(DexTrade, TRADES), POOLS, *RESERVE_VIEWS],
    queries={
        "Fees by pool": "SELECT contract_id, fee_token, count(), sum(fee_amount) FROM aquarius_trades GROUP BY ALL",
        "Latest reserves": "SELECT contract_id, token_index, token, reserve FROM aquarius_reserves "
        "ORDER BY ledger DESC, tx_index DESC, op_index DESC, event_index DESC LIMIT 1 BY contract_id, token_index",
    },
)
