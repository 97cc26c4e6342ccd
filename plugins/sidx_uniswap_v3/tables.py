"""Uniswap V3's tables. In those of a pool's events, `address` is the pool. Amounts are in base units."""

from sidx.evm import Address, Int24, Int256, Row, String, Uint24, Uint128, Uint160, Uint256

PRICE = "The square root of token0's price in token1, times 2^96."


class Pool(Row, table="uniswap_v3_pools"):
    """A pool, made by the factory in `address`."""

    pool = Address()
    token0 = Address("The token with the lower address.")
    token1 = Address()
    fee = Uint24("In millionths of the input: 3000 is 0.3%.")
    tick_spacing = Int24()


class FeeTier(Row, table="uniswap_v3_fee_tiers"):
    """A fee with which the factory makes pools from now on."""

    fee = Uint24("In millionths of the input.")
    tick_spacing = Int24()


class Initialization(Row, table="uniswap_v3_initializations"):
    """A pool's first price."""

    sqrt_price_x96 = Uint160(PRICE)
    tick = Int24()


class Swap(Row, table="uniswap_v3_swaps"):
    """One swap in one pool, with the pool's state after it."""

    sender = Address("Who called the pool: as a rule, a router.")
    recipient = Address("Who got the output.")
    amount0 = Int256("Positive if it went into the pool, fee included, and negative if it came out.")
    amount1 = Int256()
    sqrt_price_x96 = Uint160(PRICE)
    liquidity = Uint128("That of the positions in range.")
    tick = Int24()


class Liquidity(Row, table="uniswap_v3_liquidity"):
    """A change of a position. A burn moves no token: its amounts are owed, and a collect pays them with the fees."""

    action = String("mint, burn or collect.")
    owner = Address("For a position that is an NFT, the position manager.")
    tick_lower = Int24()
    tick_upper = Int24()
    liquidity = Uint128("Added by a mint, or removed by a burn.", optional=True)
    amount0 = Uint256()
    amount1 = Uint256()
    sender = Address("Who called the pool for a mint.", optional=True)
    recipient = Address("Who got the tokens of a collect.", optional=True)


class Flash(Row, table="uniswap_v3_flashes"):
    """A loan that was repaid in the same call. It is no trade."""

    sender = Address()
    recipient = Address()
    amount0 = Uint256("Lent.")
    amount1 = Uint256()
    paid0 = Uint256("What came back beyond the loan.")
    paid1 = Uint256()


class ProtocolFee(Row, table="uniswap_v3_protocol_fees"):
    """The protocol's share of a pool's fees, paid out."""

    sender = Address("The factory's owner.")
    recipient = Address()
    amount0 = Uint128()
    amount1 = Uint128()
