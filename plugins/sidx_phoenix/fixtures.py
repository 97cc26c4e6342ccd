"""A synthetic history with one input for each parser. No two fields of an action are equal."""

from sidx import PUBNET, contract_address
from sidx.testing import builders as b
from sidx_phoenix.deployments import FACTORY, MULTIHOP, STAKE_SALT

POOL, XLM, USDC, LP, PHO = map(b.contract, ["pool", "xlm", "usdc", "lp", "pho"])
STAKE = contract_address(POOL, STAKE_SALT, PUBNET)
STABLE = b.contract("stable pool")
ALICE, BOB = b.account("alice"), b.account("bob")


def run(emitter: str, action: str, bodies: dict[str, b.Value]) -> list[b.Effect]:
    return [b.event(emitter, b.string(action), b.string(field), data=body) for field, body in bodies.items()]


def creation(pool: str = POOL, stake: str | None = STAKE, factory: str = FACTORY) -> list[b.Effect]:
    return [
        *(run(stake, "initialize", {"LP Share token staking contract": LP}) if stake else []),
        *run(pool, "initialize", {"XYK LP token_a": XLM, "XYK LP token_b": USDC}),
        *run(factory, "create", {"liquidity_pool": pool}),
    ]


def swap(pool: str = POOL, base: int = 100, without: tuple[str, ...] = ()) -> list[b.Effect]:
    bodies: dict[str, b.Value] = {
        "sender": ALICE,
        "sell_token": XLM,
        "offer_amount": base,
        "actual received amount": base + 1,
    }
    bodies |= {"buy_token": USDC, "return_amount": base + 2, "spread_amount": base + 3, "referral_fee_amount": base + 4}
    return run(pool, "swap", {field: body for field, body in bodies.items() if field not in without})


def withdrawal(pool: str = POOL, shares: int = 20, unbonded: bool = False) -> list[b.Effect]:
    first = run(pool, "withdraw_liquidity", {"auto unbonded": [23, b.u64(24)]} if unbonded else {})
    return first + run(
        pool,
        "withdraw_liquidity",
        {"sender": BOB, "shares_amount": shares, "return_amount_a": 21, "return_amount_b": 22},
    )


def staking(action: str, user: str = ALICE, labelled: str = "") -> list[b.Effect]:
    return run(STAKE, action, {"user": user}) + run(STAKE, labelled or action, {"token": LP, "amount": 30})


def claim(user: str = ALICE) -> list[b.Effect]:
    return run(STAKE, "withdraw_rewards", {"user": user})


def reward(token: str, amount: int, user: str = ALICE, published: bool = False) -> list[b.Effect]:
    named = run(STAKE, "withdraw_rewards", {"reward_token": token})
    transfer = b.event(token, "transfer", STAKE, user, data=amount)
    return [*named, transfer, *run(STAKE, "withdraw_rewards", {"reward_amount": amount} if published else {})]


def _trading() -> list[list[b.Effect]]:
    traded: dict[str, b.Value] = {
        "sender": BOB,
        "sell_token": USDC,
        "offer_amount": 1,
        "actual_received_amount": 2,
        "buy_token": XLM,
    }
    provided: dict[str, b.Value] = {
        "sender": ALICE,
        "token_a": XLM,
        "actual_received_a": 12,
        "token_b": USDC,
        "actual_received_b": 13,
    }
    withdrawn: dict[str, b.Value] = {"sender": BOB, "shares_amount": 25, "return_amount_a": 26, "return_amount_b": 27}
    return [
        swap(),
        swap(base=200, without=("actual received amount",)),
        swap(base=300, without=("actual received amount", "referral_fee_amount")),
        [b.event(POOL, "swap", data=traded | {"return_amount": 3, "spread_amount": 4, "referral_fee_amount": 5})],
        run(
            POOL,
            "provide_liquidity",
            {"sender": ALICE, "token_a": XLM, "token_a-amount": 10, "token_b": USDC, "token_b-amount": 11},
        ),
        [b.event(POOL, "provide_liquidity", data=provided)],
        withdrawal(unbonded=True),
        [
            b.event(
                POOL,
                "withdraw_liquidity",
                data=withdrawn | {"auto_unstake_amount": 28, "auto_unstake_timestamp": b.u64(29)},
            )
        ],
        [
            b.event(
                POOL,
                "withdraw_liquidity",
                data=withdrawn | {"auto_unstake_amount": None, "auto_unstake_timestamp": None},
            )
        ],
        run(POOL, "blend_pool", {"withdraw_to_delegate": ALICE, "withdraw_token": XLM, "withdraw_amount": 50}),
        run(POOL, "blend_pool", {"deposit_from_delegate": ALICE, "deposit_token": USDC, "deposit_amount": 51}),
        run(POOL, "blend_pool", {"donate_from": BOB, "donate_token": XLM, "donate_amount": 52}),
    ]


def _rewarding() -> list[list[b.Effect]]:
    return [
        staking("bond"),
        staking("unbond", labelled="bond"),
        claim() + reward(PHO, 40, published=True) + reward(USDC, 41, published=True),
        claim() + reward(PHO, 42) + staking("unbond"),
        reward(PHO, 43, BOB) + staking("unbond", BOB),
        run(STAKE, "create_distribution_flow", {"asset": PHO}),
        run(
            STAKE,
            "fund_reward_distribution",
            {"asset": PHO, "amount": 44, "start_time": b.u64(45), "end_time": b.u64(46)},
        ),
        run(STAKE, "distribute_rewards", {"asset": PHO, "amount": 47})
        + run(STAKE, "distribute_rewards", {"asset": USDC}),
    ]


def _administering() -> list[list[b.Effect]]:
    return [
        run(FACTORY, "initialize", {"LP factory contract": ALICE}),
        run(MULTIHOP, "initialize", {"Multihop factory with admin: ": BOB}),
        run(POOL, "XYK Pool: ", {"Admin replacement requested by old admin: ": ALICE, "Replace with new admin: ": BOB}),
        run(FACTORY, "Factory: ", {"Undo admin change: ": None}),
        run(MULTIHOP, "Multihop: ", {"Accepted new admin: ": BOB}),
        run(FACTORY, "Factory", {"Updated Config": None}),
        run(POOL, "toggle_trading", {"enabled": False}),
        run(POOL, "blend_pool", {"set_delegate": ALICE, "set_min_trading_a": 60, "set_min_trading_b": 61}),
        run(POOL, "blend_pool", {"set_delegate": None}),
        run(STAKE, "Stake: Migration: ", {"Start of migration for user: ": ALICE, "Query for user completed: ": ALICE}),
        run(STAKE, "Stake", {"Migration for user completed and stored: ": ALICE}),
    ]


def ledgers() -> b.Chain:
    chain = b.Chain()
    for operations in ([creation()], _trading(), _rewarding(), _administering()):
        chain.add(*(b.transaction(*events) for events in operations))
    config: b.Value = {"token_a": XLM, "token_b": USDC, "total_fee_bps": b.i64(30)}
    chain.add(
        b.transaction(*(b.storage(POOL, key, after=value) for key, value in _stored(config, 71, 72).items())),
        b.transaction(
            *creation(STABLE, None), b.instance_storage(STABLE, b.wasm_hash("stable"), {}, _stored(config, 73, 74))
        ),
    )
    return chain


def _stored(config: b.Value, reserve_a: int, reserve_b: int) -> dict[b.Value, b.Value]:
    return {"CONFIG": config, b.u32(1): reserve_a, b.u32(2): reserve_b}
