"""Uniswap V3: pools of concentrated liquidity, made by a factory.

To decode a fork that kept the events, or a local deployment, add its factory to the role `factory` in `sidx.toml`.
"""

from sidx.evm import Address, Contracts, Contribution, DexTrade, Indexed, Protocol, Uint8, Uint16, Uint128, hookimpl
from sidx_uniswap_v3.tables import FeeTier, Flash, Initialization, Liquidity, Pool, ProtocolFee, Swap

FACTORY = "0x1f98431c8ad98523631ae4a59f267346ea31f984"

factory = Contracts(
    "factory",
    ethereum=[FACTORY],
    gnosis=["0xe32f7dd7e3f098d518ff19a22d5f028e076489b1"],
    celo=["0xafe208a311b21f13ef87e33a90049fc17a7acdec"],
    first_block={"ethereum": 12_369_621, "gnosis": 27_416_614, "celo": 13_916_355},
)
pool = Contracts("pool", discovered_by=Pool.pool)

KEY = Indexed(Pool.token0), Indexed(Pool.token1), Indexed(Pool.fee)
OWNER, TICKS = Indexed(Liquidity.owner), (Indexed(Liquidity.tick_lower), Indexed(Liquidity.tick_upper))
MOVED = Liquidity.liquidity, Liquidity.amount0, Liquidity.amount1
COLLECTED = Liquidity.amount0.sent_as(Uint128), Liquidity.amount1.sent_as(Uint128)
SWAPPED = Swap.amount0, Swap.amount1, Swap.sqrt_price_x96, Swap.liquidity, Swap.tick
LENT = Flash.amount0, Flash.amount1, Flash.paid0, Flash.paid1
TAKEN = Indexed(ProtocolFee.sender), Indexed(ProtocolFee.recipient), ProtocolFee.amount0, ProtocolFee.amount1

# The amounts are the pool's, so the trader sold the positive one. A swap that only moves the price, where there is no
# liquidity, is no trade. There are too many pools for a `Lookup` of their tokens. The join is ASOF so that no later
# block changes a trade that a stream has sent.
TRADES = """
SELECT *, address AS pool, recipient AS trader,
    if(amount0 > 0, token0, token1) AS token_sold, greatest(amount0, amount1) AS amount_sold,
    if(amount0 > 0, token1, token0) AS token_bought,
    accurateCastOrNull(abs(least(amount0, amount1)), 'Int256') AS amount_bought
FROM uniswap_v3_swaps
ASOF LEFT JOIN (
    SELECT pool AS created, block_number AS made_in, toNullable(token0) AS token0, toNullable(token1) AS token1
    FROM uniswap_v3_pools
) AS pools ON address = created AND block_number >= made_in
WHERE (amount0 > 0) != (amount1 > 0)
"""

uniswap_v3 = Protocol(
    "uniswap_v3",
    __doc__,
    parsers=[
        factory.event("PoolCreated", *KEY, Pool.tick_spacing, Pool.pool),
        factory.event("FeeAmountEnabled", Indexed(FeeTier.fee), Indexed(FeeTier.tick_spacing)),
        factory.ignore("OwnerChanged", Address, Address),
        pool.event("Initialize", Initialization.sqrt_price_x96, Initialization.tick),
        pool.event("Swap", Indexed(Swap.sender), Indexed(Swap.recipient), *SWAPPED),
        pool.event("Mint", Liquidity.sender, OWNER, *TICKS, *MOVED, set={Liquidity.action: "mint"}),
        pool.event("Burn", OWNER, *TICKS, *MOVED, set={Liquidity.action: "burn"}),
        pool.event("Collect", OWNER, Liquidity.recipient, *TICKS, *COLLECTED, set={Liquidity.action: "collect"}),
        pool.event("Flash", Indexed(Flash.sender), Indexed(Flash.recipient), *LENT),
        pool.event("CollectProtocol", *TAKEN),
        pool.ignore("SetFeeProtocol", Uint8, Uint8, Uint8, Uint8),
        pool.ignore("IncreaseObservationCardinalityNext", Uint16, Uint16),
    ],
    views=[Contribution(DexTrade, TRADES)],
    queries={
        "Each pool's price after its last swap": "SELECT address, "
        "pow(toFloat64(argMax(sqrt_price_x96, (block_number, log_index))) / exp2(96), 2) AS token1_for_token0 "
        "FROM uniswap_v3_swaps GROUP BY address ORDER BY address",
    },
)


@hookimpl
def register_protocols() -> list[Protocol]:
    return [uniswap_v3]
