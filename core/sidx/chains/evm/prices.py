"""The tokens that count as dollars, and those that the oracles' tickers mean."""

from sidx.chain import USD, Ticker
from sidx.chains.evm.networks import NAMED

CHECKSUMMED = {
    "ethereum": [
        (USD, "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48", 6),  # USDC
        (USD, "0xdAC17F958D2ee523a2206206994597C13D831ec7", 6),  # USDT
        (USD, "0x6B175474E89094C44Da98b954EedeAC495271d0F", 18),  # DAI
        ("ETH", "0xC02aaA39b223FE8D0A0e5C4F27eAD9083C756Cc2", 18),  # WETH
    ],
    "gnosis": [
        (USD, "0xe91D153E0b41518A2Ce8Dd3D7944Fa863463a97d", 18),  # WXDAI
        (USD, "0xDDAfbb505ad214D7b80b1f830fcCc89B60fb7A83", 6),  # USDC
        (USD, "0x2a22f9c3b484c3629090FeED35F17Ff8F88f76F0", 6),  # USDC.e
    ],
    "celo": [
        (USD, "0xcebA9300f2b948710d2653dD7B07f33A8B32118C", 6),  # USDC
        (USD, "0x48065fbBE25f71C9282ddf5e1cD6D6A887483D5e", 6),  # USDT
    ],
    "base": [(USD, "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913", 6)],  # USDC
    "arbitrum": [(USD, "0xaf88d065e77c8cC2239327C5EDb3A432268e5831", 6)],  # USDC
}
TICKERS = {
    NAMED[network]: tuple(Ticker(name, address.lower(), decimals) for name, address, decimals in tokens)
    for network, tokens in CHECKSUMMED.items()
}
