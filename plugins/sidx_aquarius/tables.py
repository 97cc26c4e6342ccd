"""Aquarius's tables. In those of a pool's events, `contract_id` is the pool. Amounts are in base units."""

from sidx import I32, I128, U32, U64, U128, U256, Address, Array, Bool, Bytes, Lookup, Row, Symbol

# The fee changed sides in v1.6 with no change of shape. That version also began to emit `update_reserves`.
FEE_TOKEN = """multiIf(version IN ('v1.2', 'v1.3', 'v1.4', 'v1.5'), token_out,
    version IS NOT NULL OR _has_reserves, token_in, NULL)"""
END_USER = "if(_pool = contract_id AND _in_amount = in_amount AND _out_amount = out_amount, _user, NULL)"
PROVIDER = """multiIf(_pool = contract_id AND _action = action AND _shares = share_amount, _user,
    _delta = if(action = 'deposit', share_amount, -share_amount), _owner, NULL)"""
# A concentrated pool adds a position's fees to a withdrawal, and reports them again in the `claim_fees` before it.
# A claim on its own is followed by `update_reserves`, so it never stands right before a withdrawal.
PRINCIPAL = """if(action = 'withdraw' AND length(_fees) = length(_amounts),
    arrayMap((paid, fee) -> paid - fee, _amounts, arrayResize(_fees, length(_amounts))), _amounts)"""


class Pool(Row, table="aquarius_pool_announcements"):
    """The router's announcement of a pool. aquarius_pools has each pool once."""

    pool = Address()
    pool_type = Symbol("constant, stable or concentrated.")
    tokens = Array(Address())
    pool_index = Bytes("Tells the pools of the same tokens apart.", size=32)
    fee = U32("Of 10,000.", optional=True)
    amp = U128("A stable pool's amplification.", optional=True)
    admin_fee = U32("Of a stable pool before v1.4.", optional=True)
    tick_spacing = I32("Of a concentrated pool.", optional=True)


class Routed(Row, table="aquarius_router_actions"):
    """What the router had a pool do. The pool reports it too, so never add these to the pool's own rows."""

    action = Symbol("swap, deposit, withdraw, claim or config_rewards.")
    user = Address(optional=True)
    pool = Address()
    tokens = Array(Address(), "All the pool's tokens.")
    amounts = Array(U128(), "Deposited or withdrawn, in the order of `tokens`.")
    share_amount = U128(optional=True)
    token_in = Address(optional=True)
    token_out = Address("For a claim, the reward.", optional=True)
    in_amount = U128(optional=True)
    out_amount = U128(optional=True)
    tps = U128("Reward tokens a second.", optional=True)
    expired_at = U64("Unix seconds.", optional=True)


class Trade(Row, table="aquarius_trades"):
    """One swap in one pool. Its amounts may be zero."""

    user = Address("The pool's counterparty, which in a chained swap is the router.")
    token_in = Address()
    token_out = Address()
    in_amount = I128()
    out_amount = I128()
    fee_amount = I128("In `fee_token`. From v1.6, constant-product pools report only the providers' part.")
    _has_reserves = Bool(optional=True)
    fee_token = Address("The output before v1.6, then the input. NULL where unknown.", optional=True, sql=FEE_TOKEN)
    _pool, _user = Address(optional=True), Address(optional=True)
    _in_amount, _out_amount = U128(optional=True), U128(optional=True)
    end_user = Address("Whom the router swapped for.", optional=True, sql=END_USER)


class Liquidity(Row, table="aquarius_liquidity"):
    """Tokens put into a pool or taken out of it."""

    action = Symbol("deposit or withdraw.")
    tokens = Array(Address())
    _amounts, _fees = Array(I128()), Array(I128())
    amounts = Array(I128(), "In the order of `tokens`. Fees paid with them are in aquarius_claims only.", sql=PRINCIPAL)
    share_amount = I128("Shares minted or burnt. In a concentrated pool, liquidity.")
    _has_each_amount = Bool(sql="nullIf(length(tokens) = length(amounts), 0)")  # Required, so a mismatch is a failure.
    _action, _shares = Symbol(optional=True), U128(optional=True)
    _pool, _user = Address(optional=True), Address(optional=True)
    _owner, _delta = Address(optional=True), I128(optional=True)
    user = Address("Known from the router, or from a concentrated position.", optional=True, sql=PROVIDER)


class Reserve(Row, table="aquarius_reserves"):
    """One of a pool's reserves after an action, from v1.6."""

    token_index = U32(optional=True)
    reserve = I128(optional=True)
    _count = U32()
    _added, _routed = Lookup(Pool.tokens, pool="contract_id"), Lookup(Routed.tokens, pool="contract_id")
    token = Address(
        "Known once the router has named the pool's tokens.",
        optional=True,
        sql="multiIf(length(_added) = _count, _added[token_index + 1], "
        "length(_routed) = _count, _routed[token_index + 1], NULL)",
    )


class ReserveSync(Row, table="aquarius_reserve_syncs"):
    """A pool's reserve of one token, brought in line with its balance."""

    token = Address()
    old_reserve = I128()
    new_reserve = I128()


class State(Row, table="aquarius_pool_states"):
    """A concentrated pool's price and active liquidity after an action."""

    sqrt_price_x96 = U256("The square root of the price of the first token in the second, times 2^96.")
    tick = I32()
    liquidity = I128()


class Position(Row, table="aquarius_positions"):
    """A change to a user's range in a concentrated pool."""

    user = Address()
    tick_lower = I32()
    tick_upper = I32()
    liquidity_delta = I128("Negative for a withdrawal.")


class Claim(Row, table="aquarius_claims"):
    """Rewards or fees that a pool paid out. A `claim_fees` has a row for each of its two tokens."""

    kind = Symbol("claim_reward, rewards_gauge_claim, claim_fees or claim_protocol_fee.")
    user = Address("For the protocol's fee, its destination.")
    token = Address()
    amount = I128()


class Reward(Row, table="aquarius_reward_configs"):
    """The rate at which a pool, or one of its gauges, pays rewards."""

    kind = Symbol("set_rewards_config or rewards_gauge_schedule_reward.")
    reward_token = Address("Of a gauge.", optional=True)
    tps = U128("Tokens a second.")
    start_at = U64("Unix seconds.", optional=True)
    expired_at = U64("Unix seconds.")


class Admin(Row, table="aquarius_admin"):
    """A change to the settings, the code or the owners of a pool or of the router."""

    action = Symbol("The event's name.")
    role = Symbol("The role whose owner changes.", optional=True)
    address = Address("The role's new owner, the gauge, or the user whose rewards are switched.", optional=True)
    token = Address("The gauge's reward, or the token whose gauges are switched.", optional=True)
    wasm_hashes = Array(Bytes(size=32), "The contract's own code, then its LP token's and its gauges'.")
    value = U128("A fee or the protocol's share of it, of 10,000, or a stable pool's amplification.", optional=True)
    future_time = U64("When a ramp reaches `value`, in Unix seconds.", optional=True)
    flag = Bool("What a switch is set to.", optional=True)


class Privileges(Row, table="aquarius_privileges"):
    """The administrators of a pool or of the router, from here on."""

    rewards_admin = Address()
    operations_admin = Address()
    pause_admin = Address()
    emergency_pause_admins = Array(Address())
    system_fee_admin = Address("From v1.6.", optional=True)


class Integrator(Row, table="aquarius_integrators"):
    """A contract that swaps for an integrator's users and takes a fee."""

    collector = Address()
    operator = Address()
    fee_destination = Address()
    max_fee = U32("Of `denominator`.")
    denominator = U32()


class IntegratorFee(Row, table="aquarius_integrator_fees"):
    """A fee that the collector in `contract_id` charged, or paid out."""

    kind = Symbol("charge_provider_fee or withdraw_fee.")
    token = Address()
    amount = U128()
    swapped_to = Address(optional=True)
    swapped_amount = U128(optional=True)
