"""A synthetic history with one log for each parser. No two fields of a log are equal."""

from sidx.testing import evm
from sidx_uniswap_v2 import FACTORY

PAIR, ROUTER = evm.contract("pair"), evm.contract("router")
TOKEN0, TOKEN1 = sorted(map(evm.contract, ["token a", "token b"]))
ALICE, BOB = evm.account("alice"), evm.account("bob")

PAIR_CREATED = "PairCreated(address indexed token0, address indexed token1, address pair, uint256)"
SWAP = "Swap(address indexed sender, uint256 in0, uint256 in1, uint256 out0, uint256 out1, address indexed to)"
SYNC = "Sync(uint112 reserve0, uint112 reserve1)"
MINT = "Mint(address indexed sender, uint256 amount0, uint256 amount1)"
BURN = "Burn(address indexed sender, uint256 amount0, uint256 amount1, address indexed to)"
TRANSFER = "Transfer(address indexed from, address indexed to, uint256 value)"
APPROVAL = "Approval(address indexed owner, address indexed spender, uint256 value)"


def created(pair: str = PAIR, factory: str = FACTORY) -> evm.Effect:
    return evm.log(factory, PAIR_CREATED, TOKEN0, TOKEN1, pair, 400_001)


def swap(paid: tuple[int, int], received: tuple[int, int], pair: str = PAIR) -> evm.Effect:
    return evm.log(pair, SWAP, ROUTER, *paid, *received, BOB)


def ledgers() -> evm.Chain:
    chain = evm.Chain(network="ethereum")
    shares = evm.log(PAIR, TRANSFER, evm.ZERO_ADDRESS, ALICE, 1_999_000)
    minted = evm.log(PAIR, MINT, ROUTER, 1_000_000, 4_000_000)
    chain.add(evm.transaction(created(), shares, evm.log(PAIR, SYNC, 1_000_000, 4_000_000), minted))
    chain.add(evm.transaction(evm.log(PAIR, SYNC, 1_001_000, 3_996_016), swap((1000, 0), (0, 3984))))
    chain.add(evm.log(PAIR, APPROVAL, ALICE, ROUTER, 200_000), evm.log(PAIR, BURN, ROUTER, 100_100, 399_601, ALICE))
    return chain
