"""What `sidx demo --network ethereum` runs on: synthetic pools and traders, under the real factories and tokens."""

import random
from math import isqrt

from sidx.testing import evm

V2_FACTORY, V3_FACTORY = "0x5c69bee701ef814a2b6a3edd4b1652cb9cc5aa6f", "0x1f98431c8ad98523631ae4a59f267346ea31f984"
USDC, WETH = "0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48", "0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2"
PAIR, POOL, ROUTER = evm.contract("demo pair"), evm.contract("demo pool"), evm.contract("router")
WEI_FOR_A_UNIT = 4 * 10**8
"""Of USDC, at 2,500 for an ether."""

TRANSFER = "Transfer(address indexed, address indexed, uint256)"
PAIR_CREATED = "PairCreated(address indexed, address indexed, address, uint256)"
POOL_CREATED = "PoolCreated(address indexed, address indexed, uint24 indexed, int24, address)"
V2_SWAP = "Swap(address indexed, uint256, uint256, uint256, uint256, address indexed)"
V3_SWAP = "Swap(address indexed, address indexed, int256, int256, uint160, uint128, int24)"

PLUGINS = ["erc20", "uniswap_v2", "uniswap_v3"]
SHOWN = [
    "SELECT block_number, address, reason FROM decode_failures",
    "SELECT protocol, token_sold, count() AS trades, sum(amount_sold) AS sold "
    "FROM dex_trades GROUP BY ALL ORDER BY ALL",
]
NEXT = "SELECT block_number, protocol, trader, amount_sold, amount_bought FROM dex_trades ORDER BY block_number LIMIT 5"


def ledgers() -> evm.Chain:
    # From the first block, so that no pool can be older than the lake.
    chain, dice = evm.Chain(first=1), random.Random(0)
    chain.add(
        evm.log(V2_FACTORY, PAIR_CREATED, USDC, WETH, PAIR, 1),
        evm.log(V3_FACTORY, POOL_CREATED, USDC, WETH, 500, 10, POOL),
    )
    for number in range(12):
        trader, units = evm.account(f"demo trader {number % 5}"), dice.randrange(100, 50_000) * 10**6
        chain.add(_swap(PAIR, trader, units, buys_ether=number % 3 > 0), _swap(POOL, trader, units * 2, number % 2 > 0))
    # The same log from a stranger gives no row, and one of the wrong shape from the pair is a failure.
    chain.add(evm.log(evm.contract("demo look-alike"), V2_SWAP, ROUTER, 1, 0, 0, 1, ROUTER))
    chain.add(evm.raw_log(PAIR, *evm.log(PAIR, V2_SWAP, ROUTER, 1, 0, 0, 1, ROUTER).topics, data=b"everything"))
    return chain


def _swap(pool: str, trader: str, units: int, buys_ether: bool) -> evm.Transaction:
    """The amounts are what the pool gains."""
    wei = units * WEI_FOR_A_UNIT
    usdc, weth = (units, -wei * 997 // 1000) if buys_ether else (-units * 997 // 1000, wei)
    transfers = [
        evm.log(token, TRANSFER, *((trader, pool) if amount > 0 else (pool, trader)), abs(amount))
        for token, amount in [(USDC, usdc), (WETH, weth)]
    ]
    if pool == PAIR:
        swap = evm.log(pool, V2_SWAP, ROUTER, *(max(each, 0) for each in (usdc, weth, -usdc, -weth)), trader)
    else:
        swap = evm.log(pool, V3_SWAP, ROUTER, trader, usdc, weth, isqrt(WEI_FOR_A_UNIT << 192), 10**19, 198_079)
    return evm.transaction(*transfers, swap, sender=trader)
