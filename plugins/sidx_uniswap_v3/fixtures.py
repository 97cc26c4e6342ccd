"""A synthetic history with one log for each parser. No two fields of a log are equal."""

from sidx.testing import evm
from sidx_uniswap_v3 import FACTORY

POOL, ROUTER, MANAGER = map(evm.contract, ["pool", "router", "position manager"])
TOKEN0, TOKEN1 = sorted(map(evm.contract, ["token a", "token b"]))
ALICE, BOB, OWNER = map(evm.account, ["alice", "bob", "owner"])
PRICE = 2**95

_TICKS = "int24 indexed tickLower, int24 indexed tickUpper"
_PARTIES = "address indexed sender, address indexed recipient"
POOL_CREATED = "PoolCreated(address indexed token0, address indexed token1, uint24 indexed fee, int24, address pool)"
SWAP = f"Swap({_PARTIES}, int256 amount0, int256 amount1, uint160 sqrtPriceX96, uint128 liquidity, int24 tick)"
MINT = f"Mint(address sender, address indexed owner, {_TICKS}, uint128 amount, uint256 amount0, uint256 amount1)"
BURN = f"Burn(address indexed owner, {_TICKS}, uint128 amount, uint256 amount0, uint256 amount1)"
COLLECT = f"Collect(address indexed owner, address recipient, {_TICKS}, uint128 amount0, uint128 amount1)"
FLASH = f"Flash({_PARTIES}, uint256 amount0, uint256 amount1, uint256 paid0, uint256 paid1)"


def created(pool: str = POOL, factory: str = FACTORY) -> evm.Effect:
    return evm.log(factory, POOL_CREATED, TOKEN0, TOKEN1, 3000, 60, pool)


def swap(amount0: int, amount1: int, pool: str = POOL) -> evm.Effect:
    return evm.log(pool, SWAP, ROUTER, BOB, amount0, amount1, PRICE - 10**22, 10**9, -13865)


def ledgers() -> evm.Chain:
    chain = evm.Chain(network="ethereum")
    chain.add(
        evm.log(FACTORY, "OwnerChanged(address indexed oldOwner, address indexed newOwner)", evm.ZERO_ADDRESS, OWNER),
        evm.log(FACTORY, "FeeAmountEnabled(uint24 indexed fee, int24 indexed tickSpacing)", 3000, 60),
        created(),
        evm.log(POOL, "Initialize(uint160 sqrtPriceX96, int24 tick)", PRICE, -13864),
        evm.log(POOL, "IncreaseObservationCardinalityNext(uint16 old, uint16 new)", 1, 50),
        evm.log(POOL, "SetFeeProtocol(uint8, uint8, uint8, uint8)", 0, 0, 4, 5),
    )
    chain.add(
        evm.log(POOL, MINT, ALICE, MANAGER, -15000, 600, 10**9, 1_029_553_012, 27_615_735),
        swap(4000, -996),
        evm.log(POOL, FLASH, ROUTER, BOB, 5000, 7000, 15, 21),
    )
    chain.add(
        evm.log(POOL, BURN, MANAGER, -15000, 600, 10**8, 102_955_700, 2_761_473),
        evm.log(POOL, COLLECT, MANAGER, ALICE, -15000, 600, 102_955_720, 2_761_489),
        evm.log(POOL, f"CollectProtocol({_PARTIES}, uint128 amount0, uint128 amount1)", OWNER, BOB, 5, 3),
    )
    return chain
