"""Phoenix's tables. A row made of several events stands at the one that names the sender or the user."""

from sidx import I128, U64, Address, Bool, Lookup, Row, Symbol


class Setup(Row, table="phoenix_initializations"):
    """The tokens with which a pool, or a stake contract, was set up."""

    token_a = Address(optional=True)
    token_b = Address(optional=True)
    lp_token = Address("What a stake contract takes.", optional=True)


class Pool(Row, table="phoenix_pools"):
    """A pool made by the factory. One that is older than the lake has ledger 0."""

    pool = Address()
    token_a = Lookup(Setup.token_a, contract_id="pool")
    token_b = Lookup(Setup.token_b, contract_id="pool")
    stake_address = Address(
        "Where the pool would deploy a stake contract.", optional=True, sql="contract_address(pool, SHA256(''))"
    )
    lp_token = Lookup(Setup.lp_token, "Known through the stake contract.", contract_id="stake_address")
    stake_contract = Address(
        "The first one. NULL unless it is known to have been set up: the blended pool has none.",
        optional=True,
        sql="if(lp_token IS NULL, NULL, stake_address)",
    )


class Swap(Row, table="phoenix_swaps"):
    """One swap in the pool `contract_id`. The commission is not published."""

    sender = Address()
    sell_token = Address()
    buy_token = Address()
    offer_amount = I128("Of sell_token.")
    actual_received_amount = I128("What the pool received, so of sell_token too. From August 2024.", optional=True)
    return_amount = I128("Of buy_token, after commission and referral fee.")
    spread_amount = I128("The price impact, in buy_token.")
    referral_fee_amount = I128("A stable pool has none.", optional=True)
    shape = Symbol("fields (an event for each), stable (two fields fewer) or map (one event).")


class Liquidity(Row, table="phoenix_liquidity"):
    """Liquidity put into or taken out of the pool `contract_id`."""

    action = Symbol("provide_liquidity or withdraw_liquidity.")
    sender = Address()
    _sent_a = Address(optional=True)
    _sent_b = Address(optional=True)
    _pool_a = Lookup(Setup.token_a, contract_id="contract_id")
    _pool_b = Lookup(Setup.token_b, contract_id="contract_id")
    token_a = Address(
        "NULL for a withdrawal from a pool that is older than the lake.",
        optional=True,
        sql="coalesce(_sent_a, _pool_a)",
    )
    token_b = Address(optional=True, sql="coalesce(_sent_b, _pool_b)")
    amount_a = I128()
    amount_b = I128()
    shares_amount = I128("LP tokens burnt. Those minted are only in the LP token's own events.", optional=True)
    auto_unstake_amount = I128("LP tokens unbonded for the withdrawal.", optional=True)
    auto_unstake_timestamp = U64("When they had been staked, in Unix seconds.", optional=True)


class Stake(Row, table="phoenix_stakes"):
    """LP tokens put into or taken out of the stake contract `contract_id`."""

    action = Symbol("bond or unbond.")
    user = Address()
    token = Address()
    amount = I128()


class Reward(
    Row, table="phoenix_rewards", where="action != 'unbond' OR (reward_token IS NOT NULL AND _claimant IS NULL)"
):
    """One reward token of a claim, or a distribution of it being set up, funded or run."""

    action = Symbol(
        "withdraw_rewards, unbond, distribute_rewards, create_distribution_flow or fund_reward_distribution."
    )
    _user = Address(optional=True)
    _claimant = Address(optional=True)
    _leaver = Address(optional=True)
    user = Address(
        "NULL too where another's unbond follows a claim, so that either may have been paid.",
        optional=True,
        sql="if(_leaver != _user, NULL, _user)",
    )
    reward_token = Address("NULL for a claim that paid nothing.", optional=True)
    amount = I128("Only v1.0 publishes it for claims: see phoenix_reward_payments.", optional=True)
    start_time = U64("Unix seconds.", optional=True)
    end_time = U64("Unix seconds.", optional=True)


class Flow(Row, table="phoenix_delegate_flows"):
    """Reserves moving between a blended pool and its delegate."""

    action = Symbol("withdraw, deposit or donate.")
    delegate = Address("For a donation, the donor.")
    token = Address()
    amount = I128()


class Admin(Row, table="phoenix_admin"):
    """A change to a contract's admin or settings, or a step in moving a user's stakes to new storage."""

    action = Symbol()
    address = Address("The admin, the delegate or the user.", optional=True)
    amount = I128("The least that a pool trades.", optional=True)
    flag = Bool("Whether trading is on.", optional=True)
