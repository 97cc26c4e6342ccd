"""Uniswap V2: constant-product pairs made by a factory.

To decode a fork that kept the events, or a local deployment, add its factory to the role `factory` in `sidx.toml`.
"""

from sidx.evm import (
    Address,
    Contracts,
    Contribution,
    DexTrade,
    Indexed,
    Latest,
    PoolReserve,
    Protocol,
    Uint256,
    hookimpl,
)
from sidx_uniswap_v2.tables import Liquidity, Pair, Reserves, Swap

FACTORY = "0x5c69bee701ef814a2b6a3edd4b1652cb9cc5aa6f"

factory = Contracts("factory", ethereum=[FACTORY], first_block={"ethereum": 10_000_835})
pair = Contracts("pair", "Each is also the token of its own shares, which `erc20` decodes.", discovered_by=Pair.pair)

LEGS = Swap.amount0_in, Swap.amount1_in, Swap.amount0_out, Swap.amount1_out
MOVED = Indexed(Liquidity.sender), Liquidity.amount0, Liquidity.amount1

# A token can go both ways in one swap, so a trade is what the pair gained of one and lost of the other. A flash loan
# that is repaid in the same token is then none. There are too many pairs for a `Lookup` of their tokens. The join is
# ASOF so that no later block changes a trade that a stream has sent.
TRADES = """
WITH amount0_in > amount0_out AS sells_token0,
    (more, less) -> accurateCastOrNull(toUInt256(more - less), 'Int256') AS net
SELECT *, address AS pool, `to` AS trader,
    if(sells_token0, token0, token1) AS token_sold,
    if(sells_token0, net(amount0_in, amount0_out), net(amount1_in, amount1_out)) AS amount_sold,
    if(sells_token0, token1, token0) AS token_bought,
    if(sells_token0, net(amount1_out, amount1_in), net(amount0_out, amount0_in)) AS amount_bought
FROM uniswap_v2_swaps
ASOF LEFT JOIN (
    SELECT pair, block_number AS made_in, toNullable(token0) AS token0, toNullable(token1) AS token1
    FROM uniswap_v2_pairs
) AS pairs ON address = pair AND block_number >= made_in
WHERE if(sells_token0, amount1_out > amount1_in, amount1_in > amount1_out AND amount0_out > amount0_in)
"""
RESERVES = """
SELECT address AS pool, token_index, token, reserve, as_of, is_whole
FROM uniswap_v2_current_reserves
LEFT ANY JOIN (SELECT pair, [toNullable(token0), token1] AS tokens FROM uniswap_v2_pairs) AS pairs ON address = pair
ARRAY JOIN [0, 1] AS token_index, arrayResize(tokens, 2) AS token, [reserve0, reserve1] AS reserve
"""

uniswap_v2 = Protocol(
    "uniswap_v2",
    __doc__,
    parsers=[
        factory.event("PairCreated", Indexed(Pair.token0), Indexed(Pair.token1), Pair.pair, Pair.pair_count),
        pair.event("Swap", Indexed(Swap.sender), *LEGS, Indexed(Swap.to)),
        pair.event("Sync", Reserves.reserve0, Reserves.reserve1),
        pair.event("Mint", *MOVED, set={Liquidity.action: "mint"}),
        pair.event("Burn", *MOVED, Indexed(Liquidity.to), set={Liquidity.action: "burn"}),
        pair.ignore("Transfer", Address, Address, Uint256),
        pair.ignore("Approval", Address, Address, Uint256),
    ],
    views=[
        Latest("uniswap_v2_current_reserves", Reserves, doc="Each pair's reserves after its last `Sync`."),
        Contribution(DexTrade, TRADES),
        Contribution(PoolReserve, RESERVES),
    ],
    queries={
        "Each pair's latest reserves": "SELECT address, argMax((reserve0, reserve1), (block_number, log_index)) "
        "AS reserves FROM uniswap_v2_reserves GROUP BY address ORDER BY address",
    },
)


@hookimpl
def register_protocols() -> list[Protocol]:
    return [uniswap_v2]
