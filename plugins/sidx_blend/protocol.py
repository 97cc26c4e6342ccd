"""Blend's parsers. No Blend contract can be upgraded, so an address keeps its version."""

from sidx import U32, Bytes, Contracts, Each, Entries, Maybe, OneOf, OrVoid, PerNetwork, Protocol, Sequence, fields
from sidx_blend import deployments as ids
from sidx_blend.state import storage_parsers
from sidx_blend.tables import (
    Action,
    Admin,
    Auction,
    Backstop,
    Claim,
    Debt,
    Emission,
    Emitter,
    Pool,
    Reserve,
    RewardZone,
)
from sidx_blend.views import VIEWS

factory = Contracts(
    "factory",
    pubnet={"v1": [ids.FACTORY_V1], "v2": [ids.FACTORY_V2, ids.FACTORY_V2_1]},
    wasm=ids.FACTORY_WASM,
    immutable=True,
    first_ledger=51_499_915,
)
pool = Contracts("pool", pubnet=ids.POOLS, discovered_by=Pool.pool, wasm=ids.POOL_WASM, immutable=True)
backstop = Contracts(
    "backstop",
    pubnet={"v1": [ids.BACKSTOP_V1], "v2": [ids.BACKSTOP_V2, ids.BACKSTOP_V2_1]},
    wasm=ids.BACKSTOP_WASM,
    immutable=True,
)
emitter = Contracts("emitter", pubnet={"v1": [ids.EMITTER]}, wasm=ids.EMITTER_WASM, immutable=True)
pool_v1, pool_v2 = pool.version("v1"), pool.version("v2")
backstop_v1, backstop_v2 = backstop.version("v1"), backstop.version("v2")

SETTINGS = [
    Pool.admin,
    Pool.name,
    Bytes,
    Pool.oracle,
    Pool.backstop_take_rate,
    Pool.max_positions,
    Maybe(Pool.min_collateral),
]
MOVES = OneOf(Action.action, "supply", "withdraw", "supply_collateral", "withdraw_collateral", "borrow", "repay")
MONEY_MARKET = [
    Sequence(factory.event("deploy", data=Pool.pool), Maybe(factory.call("deploy", *SETTINGS))),
    pool.event(MOVES, Action.asset, Action.user, data=[Action.amount, Action.shares]),
    pool_v2.event(
        OneOf(Action.action, "flash_loan"),
        Action.asset,
        Action.user,
        Action.flash_contract,
        data=[Action.amount, Action.shares],
    ),
    pool_v1.event(OneOf(Debt._kind, "bad_debt"), Debt.user, data=[Debt.asset, Debt.d_tokens]),
    pool_v2.event(OneOf(Debt._kind, "bad_debt"), Debt.user, Debt.asset, data=Debt.d_tokens),
    pool_v2.event(OneOf(Debt._kind, "defaulted_debt"), Debt.asset, data=Debt.d_tokens),
]

TERMS = {
    "bid": Entries(Auction.bid_assets, Auction.bid_amounts),
    "block": Auction.block,
    "lot": Entries(Auction.lot_assets, Auction.lot_amounts),
}
NEW, FILL, DELETE = ({Auction.action: action} for action in ("new", "fill", "delete"))
LIQUIDATION = {Auction.auction_type: 0}
AUCTIONS = [
    pool_v1.event("new_liquidation_auction", Auction.user, data=TERMS, set={**NEW, **LIQUIDATION}),
    pool_v1.event(
        "new_auction", Auction.auction_type, data=TERMS, set={**NEW, Auction.user: PerNetwork(pubnet=ids.BACKSTOP_V1)}
    ),
    pool_v1.event("fill_auction", Auction.user, Auction.auction_type, data=[Auction.filler, Auction.percent], set=FILL),
    pool_v1.event("delete_liquidation_auction", Auction.user, set={**DELETE, **LIQUIDATION}),
    pool_v2.event(
        "new_auction", Auction.auction_type, Auction.user, data=[Auction.percent.sent_as(U32), TERMS], set=NEW
    ),
    pool_v2.event(
        "fill_auction", Auction.auction_type, Auction.user, data=[Auction.filler, Auction.percent, TERMS], set=FILL
    ),
    pool_v2.event("delete_auction", Auction.auction_type, Auction.user, set=DELETE),
]

IN_POOL, IN_BACKSTOP, IN_EMITTER = ({Emission.source: source} for source in ("pool", "backstop", "emitter"))
REWARDS = [
    pool.event(
        "claim",
        Claim.user,
        data=[Each(Claim.reserve_token_ids), Claim.amount],
        set={Claim.source: "pool", Claim.unit: "BLND"},
    ),
    backstop_v1.event("claim", Claim.user, data=Claim.amount, set={Claim.source: "backstop", Claim.unit: "BLND"}),
    backstop_v2.event("claim", Claim.user, data=Claim.amount, set={Claim.source: "backstop", Claim.unit: "LP"}),
    pool_v1.event(OneOf(Emission.kind, "update_emissions"), data=Emission.amount, set=IN_POOL),
    pool_v2.event(OneOf(Emission.kind, "gulp_emissions"), data=Emission.amount, set=IN_POOL),
    pool.event(
        OneOf(Emission.kind, "reserve_emission_update"),
        data=[Emission.res_token_id, Emission.eps, Emission.expiration],
        set=IN_POOL,
    ),
    backstop_v1.event(OneOf(Emission.kind, "gulp_emissions"), data=Emission.amount, set=IN_BACKSTOP),
    backstop_v2.event(OneOf(Emission.kind, "distribute"), data=Emission.amount, set=IN_BACKSTOP),
    backstop_v2.event(
        OneOf(Emission.kind, "gulp_emissions"),
        Emission.recipient,
        data=[Emission.amount, Emission.pool_emissions],
        set=IN_BACKSTOP,
    ),
    emitter.event(OneOf(Emission.kind, "distribute"), data=[Emission.recipient, Emission.amount], set=IN_EMITTER),
    emitter.event(OneOf(Emitter.kind, "drop"), data=Each([Emitter.recipient, Emitter.amount])),
    emitter.event(
        OneOf(Emitter.kind, "q_swap", "swap", "del_swap"),
        data=fields(Emitter.new_backstop, Emitter.new_backstop_token, Emitter.unlock_time),
    ),
    backstop_v1.event("rw_zone", data=[RewardZone.to_add, RewardZone.to_remove]),
    backstop_v2.event("rw_zone_add", data=[RewardZone.to_add, OrVoid(RewardZone.to_remove)]),
    backstop_v2.event("rw_zone_remove", data=RewardZone.to_remove),
]

CONFIG_V1 = fields(Reserve.index, Reserve.decimals, Reserve.c_factor, Reserve.l_factor, Reserve.util, Reserve.max_util)
CONFIG_V1 |= fields(Reserve.r_base, Reserve.r_one, Reserve.r_two, Reserve.r_three, Reserve.reactivity)
CONFIG_V2 = CONFIG_V1 | fields(Reserve.supply_cap, Reserve.enabled)
LIMITS = [Admin.backstop_take_rate, Admin.max_positions]
ADMINISTRATION = [
    pool_v1.event("queue_set_reserve", Reserve.admin, data=[Reserve.asset, CONFIG_V1], set={Reserve.action: "queue"}),
    pool_v2.event("queue_set_reserve", Reserve.admin, data=[Reserve.asset, CONFIG_V2], set={Reserve.action: "queue"}),
    pool.event("cancel_set_reserve", Reserve.admin, data=Reserve.asset, set={Reserve.action: "cancel"}),
    pool.event("set_reserve", data=[Reserve.asset, Reserve.index], set={Reserve.action: "set"}),
    pool.event(OneOf(Admin.kind, "set_admin"), Admin.admin, data=Admin.new_admin),
    pool.event(OneOf(Admin.kind, "set_status"), Maybe(Admin.admin), data=Admin.status),
    pool_v1.event(OneOf(Admin.kind, "update_pool"), Admin.admin, data=LIMITS),
    pool_v2.event(OneOf(Admin.kind, "update_pool"), Admin.admin, data=[*LIMITS, Admin.min_collateral]),
    pool_v2.event(OneOf(Admin.kind, "gulp"), Admin.asset, data=Admin.token_delta),
]

WHOSE = [Backstop.pool, Backstop.user]
BACKSTOP = [
    backstop.event(OneOf(Backstop.action, "deposit"), *WHOSE, data=[Backstop.tokens, Backstop.shares]),
    backstop.event(OneOf(Backstop.action, "withdraw"), *WHOSE, data=[Backstop.shares, Backstop.tokens]),
    backstop.event(OneOf(Backstop.action, "queue_withdrawal"), *WHOSE, data=[Backstop.shares, Backstop.expiration]),
    backstop.event(OneOf(Backstop.action, "dequeue_withdrawal"), *WHOSE, data=Backstop.shares),
    backstop.event(OneOf(Backstop.action, "donate"), *WHOSE, data=Backstop.tokens),
    backstop.event(OneOf(Backstop.action, "draw"), Backstop.pool, data=[Backstop.user, Backstop.tokens]),
]

blend = Protocol(
    "blend",
    "Lending pools made by a factory, insured by a backstop, with BLND rewards from an emitter.",
    parsers=[*MONEY_MARKET, *AUCTIONS, *REWARDS, *ADMINISTRATION, *BACKSTOP, *storage_parsers(factory, pool)],
    views=VIEWS,
    queries={
        "Volume by action": "SELECT action, asset, count(), sum(amount) FROM blend_actions GROUP BY ALL ORDER BY ALL",
        "Reserves": "SELECT pool, asset, supplied, borrowed, utilization, borrow_apr FROM blend_reserves ORDER BY 1, 2",
        "Fills by filler": "SELECT filler, auction_type, count() FROM blend_auction_fills GROUP BY ALL ORDER BY ALL",
    },
)
