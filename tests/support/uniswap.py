"""The real contracts of Uniswap V2 and V3 on anvil, with tokens that the node's first account holds.

A method that ends in `_call` gives the arguments of `Anvil.send`, or of `Anvil.transaction` for a reorg.
"""

from tests.support.anvil import artifact

NEVER = 2**40
LIQUIDITY = 10**24
FEE = 3000
_V3 = "@uniswap/v3-{0}/artifacts/contracts/{1}.sol/{1}.json"
_ADD = "addLiquidity(address,address,uint256,uint256,uint256,uint256,address,uint256)"
_MINT = "mint((address,address,uint24,int24,int24,uint256,uint256,uint256,uint256,address,uint256))"
_V2_SWAP = "swapExactTokensForTokens(uint256,uint256,address[],address,uint256)"
_V3_SWAP = "exactInputSingle((address,address,uint24,address,uint256,uint256,uint256,uint160))"


class Uniswap:
    """Deploys both factories with their routers, and some tokens, which are in the order of their addresses."""

    def __init__(self, node, tokens=3):
        self.node, self.trader = node, node.accounts[0]
        weth = node.deploy(artifact("@uniswap/v2-periphery/build/WETH9.json"))

        def deploy(path, *addresses):
            return node.deploy(artifact(path), ["address"] * len(addresses), *addresses)

        self.v2_factory = deploy("@uniswap/v2-core/build/UniswapV2Factory.json", self.trader)
        self.v2_router = deploy("@uniswap/v2-periphery/build/UniswapV2Router02.json", self.v2_factory, weth)
        self.v3_factory = deploy(_V3.format("core", "UniswapV3Factory"))
        self.v3_router = deploy(_V3.format("periphery", "SwapRouter"), self.v3_factory, weth)
        self.v3_positions = deploy(_V3.format("periphery", "NonfungiblePositionManager"), self.v3_factory, weth, weth)
        token = artifact("@uniswap/v2-periphery/build/ERC20.json")
        self.tokens = sorted(node.deploy(token, ["uint256"], 10**30) for _ in range(tokens))
        for token in self.tokens:
            for spender in (self.v2_router, self.v3_router, self.v3_positions):
                node.send(token, "approve(address,uint256)", spender, 2**256 - 1)

    @property
    def settings(self):
        """The text of a `sidx.toml` that names the factories."""
        factories = {"uniswap_v2": self.v2_factory, "uniswap_v3": self.v3_factory}
        return "".join(f'[plugins.{name}.factory]\ncontracts = ["{each}"]\n' for name, each in factories.items())

    def balance(self, token, holder):
        return self.node.read(token, "balanceOf(address)", holder)

    def v2_pair_call(self, first, second):
        """Adds liquidity, and makes the pair if there is none."""
        return self.v2_router, _ADD, first, second, LIQUIDITY, 2 * LIQUIDITY, 0, 0, self.trader, NEVER

    def v2_pair(self, first, second):
        self.node.send(*self.v2_pair_call(first, second))
        return self.node.read(self.v2_factory, "getPair(address,address)", first, second, returns="address")

    def v2_swap_call(self, amount, *path, to=None):
        return self.v2_router, _V2_SWAP, amount, 0, list(path), to or self.trader, NEVER

    def v3_pool_calls(self, first, second):
        """The first makes the pool if there is none, and the second adds liquidity around its price."""
        key = (*sorted([first, second]), FEE)
        return [
            (self.v3_positions, "createAndInitializePoolIfNecessary(address,address,uint24,uint160)", *key, 2**95),
            (self.v3_positions, _MINT, (*key, -60_000, 30_000, LIQUIDITY, LIQUIDITY, 0, 0, self.trader, NEVER)),
        ]

    def v3_pool(self, first, second):
        for call in self.v3_pool_calls(first, second):
            self.node.send(*call)
        return self.node.read(self.v3_factory, "getPool(address,address,uint24)", first, second, FEE, returns="address")

    def v3_swap_call(self, amount, sold, bought, to=None):
        return self.v3_router, _V3_SWAP, (sold, bought, FEE, to or self.trader, NEVER, amount, 0, 0)
