"""Phoenix's events. Its contracts were upgraded one by one, through dozens of builds, so the shape decides."""

from pathlib import Path

from sidx import (
    I128,
    Address,
    Column,
    Contracts,
    Contribution,
    DexTrade,
    Either,
    Maybe,
    OneOf,
    OrVoid,
    Protocol,
    Repeated,
    Seeds,
    Sequence,
    Shape,
    Step,
    Str,
    View,
    fields,
)
from sidx_phoenix import deployments as ids
from sidx_phoenix.reserves import RESERVE_VIEWS, reserve_parsers
from sidx_phoenix.tables import Admin, Flow, Liquidity, Pool, Reward, Setup, Stake, Swap

factory = Contracts("factory", "Deploys the pools.", pubnet=[ids.FACTORY], by_shape=True, first_ledger=51_572_016)
multihop = Contracts("multihop", "Chains swaps, and publishes none itself.", pubnet=[ids.MULTIHOP], by_shape=True)
pool = Contracts("pool", "Trades two tokens.", pubnet=list(ids.STAKE_ADDRESSES), discovered_by=Pool.pool, by_shape=True)
stake = Contracts(
    "stake",
    "Holds a pool's LP tokens and pays rewards.",
    pubnet=[*ids.STAKE_ADDRESSES.values(), *ids.OTHER_STAKES],
    discovered_by=Pool.stake_address,
    by_shape=True,
)


def run(role: Contracts, action: str, bodies: dict[str, Shape], set: dict[Column, str] | None = None) -> list[Step]:
    """One event for each field, whose topics are the Strings (action, field)."""
    return [
        role.event(Str(action), Str(field), data=body, set=None if place else set)
        for place, (field, body) in enumerate(bodies.items())
    ]


POOLS = [
    factory.event(Str("create"), Str("liquidity_pool"), data=Pool.pool),
    Sequence(*run(pool, "initialize", {"XYK LP token_a": Setup.token_a, "XYK LP token_b": Setup.token_b})),
    stake.event(Str("initialize"), Str("LP Share token staking contract"), data=Setup.lp_token),
]

SOLD = fields(Swap.sender, Swap.sell_token, Swap.offer_amount)
BOUGHT = fields(Swap.buy_token, Swap.return_amount, Swap.spread_amount)
SWAPS = [
    Sequence(
        *run(pool, "swap", SOLD, {Swap.shape: "fields"}),
        Maybe(pool.event(Str("swap"), Str("actual received amount"), data=Swap.actual_received_amount)),
        *run(pool, "swap", BOUGHT | fields(Swap.referral_fee_amount)),
    ),
    Sequence(*run(pool, "swap", SOLD | BOUGHT, {Swap.shape: "stable"})),
    pool.event(
        "swap",
        data=SOLD | BOUGHT | fields(Swap.actual_received_amount, Swap.referral_fee_amount),
        set={Swap.shape: "map"},
    ),
]

PROVIDE, WITHDRAW = "provide_liquidity", "withdraw_liquidity"
PROVIDED = fields(Liquidity.sender) | {"token_a": Liquidity._sent_a, "token_a-amount": Liquidity.amount_a}
PROVIDED |= {"token_b": Liquidity._sent_b, "token_b-amount": Liquidity.amount_b}
WITHDRAWN = fields(Liquidity.sender, Liquidity.shares_amount)
WITHDRAWN |= {"return_amount_a": Liquidity.amount_a, "return_amount_b": Liquidity.amount_b}
UNSTAKED = [Liquidity.auto_unstake_amount, Liquidity.auto_unstake_timestamp]
LIQUIDITY = [
    Sequence(*run(pool, PROVIDE, PROVIDED, {Liquidity.action: PROVIDE})),
    Sequence(
        Maybe(pool.event(Str(WITHDRAW), Str("auto unbonded"), data=UNSTAKED)),
        *run(pool, WITHDRAW, WITHDRAWN, {Liquidity.action: WITHDRAW}),
    ),
    pool.event(
        OneOf(Liquidity.action, PROVIDE),
        data=fields(Liquidity.sender)
        | {
            "token_a": Liquidity._sent_a,
            "actual_received_a": Liquidity.amount_a,
            "token_b": Liquidity._sent_b,
            "actual_received_b": Liquidity.amount_b,
        },
    ),
    pool.event(OneOf(Liquidity.action, WITHDRAW), data=WITHDRAWN | {each.name: OrVoid(each) for each in UNSTAKED}),
    *(
        Sequence(
            *run(
                pool,
                "blend_pool",
                {party: Flow.delegate, f"{action}_token": Flow.token, f"{action}_amount": Flow.amount},
                {Flow.action: action},
            )
        )
        for action, party in [
            ("withdraw", "withdraw_to_delegate"),
            ("deposit", "deposit_from_delegate"),
            ("donate", "donate_from"),
        ]
    ),
]

BONDED = fields(Stake.token, Stake.amount)
STAKES = [
    # The first builds published the token and the amount of an unbond under "bond".
    Sequence(
        stake.event(OneOf(Stake.action, Str("bond"), Str("unbond")), Str("user"), data=Stake.user),
        *run(stake, "bond", BONDED),
    ),
    Sequence(*run(stake, "unbond", fields(Stake.user) | BONDED, {Stake.action: "unbond"})),
]

CLAIM = stake.event(OneOf(Reward.action, Str("withdraw_rewards")), Str("user"), data=Reward._user)
PAID = Repeated(*run(stake, "withdraw_rewards", {"reward_token": Reward.reward_token, "reward_amount": Reward.amount}))
UNBONDED: dict[str, Shape] = {"token": Address, "amount": I128}
FUNDED = {"asset": Reward.reward_token} | fields(Reward.amount, Reward.start_time, Reward.end_time)
REWARDS = [
    Sequence(CLAIM, PAID, *run(stake, "unbond", {"user": Reward._leaver} | UNBONDED)),
    Sequence(CLAIM, PAID),
    # Later builds pay on an unbond with no claim before it. After a claim, the rows are that claim's.
    Sequence(
        Maybe(stake.event(Str("withdraw_rewards"), Str("user"), data=Reward._claimant)),
        PAID,
        *run(stake, "unbond", {"user": Reward._user} | UNBONDED, {Reward.action: "unbond"}),
    ),
    Sequence(
        stake.event(OneOf(Reward.action, Str("distribute_rewards")), Str("asset"), data=Reward.reward_token),
        Maybe(stake.event(Str("distribute_rewards"), Str("amount"), data=Reward.amount)),
    ),
    stake.event(OneOf(Reward.action, Str("create_distribution_flow")), Str("asset"), data=Reward.reward_token),
    Sequence(*run(stake, "fund_reward_distribution", FUNDED, {Reward.action: "fund_reward_distribution"})),
]


def action(names: dict[str, str]) -> OneOf:
    return OneOf(Admin.action, {Str(field): name for field, name in names.items()})


anyone = pool | stake | factory | multihop
CONTRACT = Either(*map(Str, ["XYK Pool: ", "Stable Pool: ", "Stake: ", "Factory: ", "Multihop: "]))
HANDOVER = {
    "Admin replacement requested by old admin: ": "admin_change_requested",
    "Replace with new admin: ": "admin_proposed",
    "Accepted new admin: ": "admin_accepted",
}
FIRST_ADMIN = dict.fromkeys(["LP factory contract", "Multihop factory with admin: "], "initialize")
MIGRATION = {"Start of migration for user: ": "migration_started", "Query for user completed: ": "migration_queried"}
MIGRATED = {"Migration for user completed and stored: ": "migration_completed"}
ADMINISTRATION = [
    anyone.event(CONTRACT, action(HANDOVER), data=Admin.address),
    anyone.event(CONTRACT, action({"Undo admin change: ": "admin_change_undone"})),
    (factory | multihop).event(Str("initialize"), action(FIRST_ADMIN), data=Admin.address),
    factory.event(Str("Factory"), action({"Updated Config": "update_config"})),
    pool.event(OneOf(Admin.action, Str("toggle_trading")), Str("enabled"), data=Admin.flag),
    pool.event(Str("blend_pool"), OneOf(Admin.action, Str("set_delegate")), data=OrVoid(Admin.address)),
    pool.event(
        Str("blend_pool"), OneOf(Admin.action, Str("set_min_trading_a"), Str("set_min_trading_b")), data=Admin.amount
    ),
    stake.event(Str("Stake: Migration: "), action(MIGRATION), data=Admin.address),
    stake.event(Str("Stake"), action(MIGRATED), data=Admin.address),
]

TRADES = """
    SELECT *, contract_id AS pool, sender AS trader, sell_token AS token_sold, offer_amount AS amount_sold,
        buy_token AS token_bought, return_amount AS amount_bought
    FROM phoenix_swaps
"""
PAYMENTS = View(
    "phoenix_reward_payments",
    Path(__file__).with_name("reward_payments.sql").read_text(),
    "Rewards paid to users. An amount that the stake contract left out is read from the token's transfer in the lake.",
)

phoenix = Protocol(
    "phoenix",
    "Constant-product pools made by a factory, each with a stake contract for its LP token.",
    parsers=[*POOLS, *SWAPS, *LIQUIDITY, *STAKES, *REWARDS, *ADMINISTRATION, *reserve_parsers(pool)],
    views=[Contribution(DexTrade, TRADES), PAYMENTS, *RESERVE_VIEWS],
    seeds=[Seeds(Pool.pool, Pool.stake_address, Pool.stake_contract, pubnet=ids.SEEDS)],
    queries={
        "Volume by pool": "SELECT contract_id AS pool, sell_token, count() AS swaps, sum(offer_amount) AS sold "
        "FROM phoenix_swaps GROUP BY ALL ORDER BY swaps DESC",
        "Change in stake by user, over the lake's ledgers": "SELECT user, token, "
        "sum(if(action = 'bond', amount, -amount)) AS change "
        "FROM phoenix_stakes GROUP BY ALL ORDER BY change DESC LIMIT 10",
    },
)
