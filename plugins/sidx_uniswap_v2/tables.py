"""Uniswap V2's tables. In those of a pair's events, `address` is the pair. Amounts are in base units."""

from sidx.evm import Address, Row, String, Uint112, Uint256


class Pair(Row, table="uniswap_v2_pairs"):
    """A pair, made by the factory in `address`."""

    pair = Address()
    token0 = Address("The token with the lower address.")
    token1 = Address()
    pair_count = Uint256("The factory's number of pairs, with this one.")


class Swap(Row, table="uniswap_v2_swaps"):
    """One swap or flash swap in one pair. Both tokens can go in, and both can come out: `dex_trades` has the net."""

    sender = Address("Who called the pair: as a rule, a router.")
    to = Address("Who got the output: on an inner hop, the next pair.")
    amount0_in = Uint256("With the 0.3% fee, and whatever else reached the pair since its reserves last changed.")
    amount1_in = Uint256()
    amount0_out = Uint256()
    amount1_out = Uint256()


class Reserves(Row, table="uniswap_v2_reserves"):
    """A pair's reserves after a swap, a mint, a burn or a bare `sync`."""

    reserve0 = Uint112()
    reserve1 = Uint112()


class Liquidity(Row, table="uniswap_v2_liquidity"):
    """Tokens put into a pair or taken out of it."""

    action = String("mint or burn.")
    sender = Address("Who called the pair.")
    to = Address("Who got the tokens of a burn.", optional=True)
    amount0 = Uint256()
    amount1 = Uint256()
