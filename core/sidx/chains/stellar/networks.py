"""The public networks, by passphrase."""

PUBNET = "Public Global Stellar Network ; September 2015"
TESTNET = "Test SDF Network ; September 2015"
PASSPHRASES = {"pubnet": PUBNET, "testnet": TESTNET, "mainnet": PUBNET}


def network_name(passphrase: str) -> str:
    """`pubnet`, `testnet`, or else the passphrase itself."""
    return next((name for name, known in PASSPHRASES.items() if known == passphrase), passphrase)
