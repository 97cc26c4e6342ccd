"""CCTP on pubnet, and the chains that it reaches."""

TRANSMITTER = "CACMENFFJPJMSDAJQLX4R7K3SFZIW2LJSE3R2UMLGSWHFHS353FVXAZV"
MESSENGER = "CAE2G5Z77UP7GYPYGFOWFGW7C7J6I4YP2AFGSADRKQY62SYUFLPNFTXL"
FORWARDER = "CBZL2IH7F6BIDAA3WBNXYKIXSATJGMSW7K5P5MJ6STX5RXN47TZJDF5T"
MESSENGER_KEY = bytes.fromhex("09a3773ffd1ff361f8315d629adf17d3e4730fd00a6900715431ed4b142aded2")
"""The messenger, as a message names it."""

TRANSMITTER_WASM = "99bd0ddc506ee13fc4f433f0627092034dc38f4773ec16930a1823a1174431d4"
MESSENGER_WASM = "a6c1acc6e367e46535733ce8a7320c718616ed42f762cf2f1a0aa77ac6e056f6"
FORWARDER_WASM = "00b1b70550f887bd87835270ddee76307ced7a00aa6ad354ed744bc0544a03ac"

USDC = "CCW67TSZV3SSS2HXMBQ5JFGCKJNXKZM7UQUWUZPUTHXSTZLEO7SJMI75"
TESTNET_USDC = "CBIELTK6YBZJU5UP2WWQEUCYKLPU6AUNZ2BQ4WWFEIE3USCIHMXQDAMA"
# How many more decimals a token has on Stellar than in messages, for lakes that start after that was set.
EXTRA_DECIMALS = {USDC: 1, TESTNET_USDC: 1}

STELLAR = 27
CHAINS = {
    0: "Ethereum",
    1: "Avalanche",
    2: "OP",
    3: "Arbitrum",
    4: "Noble",
    5: "Solana",
    6: "Base",
    7: "Polygon PoS",
    8: "Sui",
    9: "Aptos",
    10: "Unichain",
    11: "Linea",
    12: "Codex",
    13: "Sonic",
    14: "World Chain",
    15: "Monad",
    16: "Sei",
    17: "BNB",
    18: "XDC",
    19: "HyperEVM",
    21: "Ink",
    22: "Plume",
    25: "Starknet",
    26: "Arc",
    STELLAR: "Stellar",
    28: "EDGE",
    29: "Injective",
    30: "Morph",
}
