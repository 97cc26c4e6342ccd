"""Values that differ between networks."""

from sidx.chains.stellar.networks import PUBNET, TESTNET


class PerNetwork:
    """A constant that differs by network, and is NULL on any other."""

    def __init__(self, *, pubnet: object = None, testnet: object = None) -> None:
        self.values = {PUBNET: pubnet, TESTNET: testnet}

    def __repr__(self) -> str:
        return f"PerNetwork(pubnet={self.values[PUBNET]!r}, testnet={self.values[TESTNET]!r})"


def on_network(value: object, passphrase: str) -> object:
    return value.values.get(passphrase) if isinstance(value, PerNetwork) else value
