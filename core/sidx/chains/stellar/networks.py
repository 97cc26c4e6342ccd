"""The public networks, by passphrase."""

PUBNET = "Public Global Stellar Network ; September 2015"
TESTNET = "Test SDF Network ; September 2015"
PASSPHRASES = {"pubnet": PUBNET, "testnet": TESTNET, "mainnet": PUBNET}
