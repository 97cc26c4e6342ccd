"""Blend's tables. In those of a pool's events, `contract_id` is the pool."""

from sidx import I128, U32, U64, Address, Array, Bool, Row, String, Symbol, sql_case
from sidx_blend.deployments import BACKSTOP_V1, BACKSTOP_V2, BACKSTOP_V2_1, FACTORY_V1, FACTORY_V2, FACTORY_V2_1

BACKSTOPS = {FACTORY_V1: BACKSTOP_V1, FACTORY_V2: BACKSTOP_V2, FACTORY_V2_1: BACKSTOP_V2_1}


class Pool(Row, table="blend_pools"):
    """A lending pool deployed by a factory. Its settings are known where the factory was called directly."""

    pool = Address()
    backstop = Address(optional=True, sql=sql_case("contract_id", BACKSTOPS))
    name = String(optional=True)
    admin = Address(optional=True)
    oracle = Address(optional=True)
    backstop_take_rate = U32("7 decimals.", optional=True)
    max_positions = U32(optional=True)
    min_collateral = I128("From v2.", optional=True)


class Action(Row, table="blend_actions"):
    """One change to a user's position. Auction fills and bad debt also move shares, with no row here."""

    action = Symbol("supply, withdraw, supply_collateral, withdraw_collateral, borrow, repay or flash_loan.")
    asset = Address()
    user = Address("The position's owner, which may be a contract.")
    amount = I128("In the asset's own decimals.")
    shares = I128("Minted or burnt: dTokens for borrow, repay and flash_loan, else bTokens.")
    flash_contract = Address("What a flash loan called.", optional=True)


class Auction(Row, table="blend_auctions"):
    """An auction's start, fill or end. The filler takes on the bid and receives the lot."""

    action = Symbol("new, fill or delete.")
    auction_type = U32("0 liquidation (dTokens for bTokens), 1 bad debt (dTokens for LP), 2 interest (LP for assets).")
    user = Address("The borrower, or the backstop.", optional=True)
    filler = Address(optional=True)
    percent = I128("Of the position when new, and of what is left when filled.", optional=True)
    block = U32("The ledger from which prices move.", optional=True)
    bid_assets = Array(Address())
    bid_amounts = Array(I128(), "Empty for a v1 fill, which does not report them: see blend_auction_fills.")
    lot_assets = Array(Address())
    lot_amounts = Array(I128())


class Debt(Row, table="blend_debt_events"):
    """Debt passed to the backstop, or written off against suppliers."""

    _kind = Symbol()
    # On v1 a write-off is a `bad_debt` of the backstop's own.
    kind = Symbol("bad_debt or defaulted_debt.", sql=f"if(user = '{BACKSTOP_V1}', 'defaulted_debt', _kind)")
    user = Address("The borrower. For a write-off, the backstop on v1 and NULL on v2.", optional=True)
    asset = Address()
    d_tokens = I128()


class Claim(Row, table="blend_claims"):
    """Rewards claimed from a pool or from the backstop."""

    source = Symbol("pool or backstop.")
    user = Address()
    amount = I128("7 decimals.")
    unit = Symbol("BLND, or LP on the v2 backstop.", optional=True)
    reserve_token_ids = Array(U32(), "Twice the reserve's index, plus 1 for its bToken.")


class Emission(Row, table="blend_emissions"):
    """BLND on its way from the emitter to the pools. The same BLND passes each source, so never add sources up."""

    source = Symbol("emitter, backstop or pool.")
    kind = Symbol("The event's name.")
    recipient = Address("The backstop that the emitter paid, or the pool that the backstop did.", optional=True)
    amount = I128("BLND. With `pool_emissions`, it is the backstop's part.", optional=True)
    pool_emissions = I128(optional=True)
    res_token_id = U32(optional=True)
    eps = U64("BLND a second: 7 decimals on v1, and 14 on v2.", optional=True)
    expiration = U64("Unix seconds.", optional=True)


class Reserve(Row, table="blend_reserve_configs"):
    """A reserve's configuration being queued, cancelled or set. Factors and rates have 7 decimals."""

    action = Symbol("queue, cancel or set. What is set is the asset's latest queued configuration.")
    admin = Address(optional=True)
    asset = Address()
    index = U32("The real one is that of `set`.", optional=True)
    decimals = U32(optional=True)
    c_factor = U32(optional=True)
    l_factor = U32(optional=True)
    util = U32(optional=True)
    max_util = U32(optional=True)
    r_base = U32(optional=True)
    r_one = U32(optional=True)
    r_two = U32(optional=True)
    r_three = U32(optional=True)
    reactivity = U32(optional=True)
    supply_cap = I128("From v2.", optional=True)
    enabled = Bool("From v2.", optional=True)


class Admin(Row, table="blend_pool_admin"):
    """A change to a pool's settings, or a surplus that it absorbed."""

    kind = Symbol("set_admin, update_pool, set_status or gulp.")
    admin = Address(optional=True)
    new_admin = Address(optional=True)
    status = U32("0-1 active, 2-3 on ice, 4-5 frozen (even where the admin set it), 6 setup.", optional=True)
    backstop_take_rate = U32("7 decimals.", optional=True)
    max_positions = U32(optional=True)
    min_collateral = I128(optional=True)
    asset = Address(optional=True)
    token_delta = I128(optional=True)


class Backstop(Row, table="blend_backstop_actions"):
    """A movement in a pool's backstop. A deposit in the same operation as a claim is compounding, not new money."""

    action = Symbol("deposit, withdraw, queue_withdrawal, dequeue_withdrawal, draw or donate.")
    pool = Address()
    user = Address("For a draw, its recipient.")
    tokens = I128("BLND:USDC LP tokens, 7 decimals.", optional=True)
    shares = I128("Shares of this pool's backstop.", optional=True)
    expiration = U64("When a queued withdrawal unlocks, in Unix seconds.", optional=True)


class RewardZone(Row, table="blend_reward_zone"):
    """Pools entering and leaving the reward zone. On v1, no pool left where both are the same."""

    to_add = Address(optional=True)
    to_remove = Address(optional=True)


class Emitter(Row, table="blend_emitter_events"):
    """A swap of the emitter's backstop, or one recipient of its BLND drop."""

    kind = Symbol("drop, q_swap, swap or del_swap.")
    recipient = Address(optional=True)
    amount = I128("BLND.", optional=True)
    new_backstop = Address(optional=True)
    new_backstop_token = Address(optional=True)
    unlock_time = U64("Unix seconds.", optional=True)
