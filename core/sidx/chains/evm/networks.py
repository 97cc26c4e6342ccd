"""A network's ID is `evm:` and its chain ID."""

PREFIX = "evm:"
ETHEREUM, GNOSIS, CELO = (f"{PREFIX}{chain_id}" for chain_id in (1, 100, 42220))
NETWORKS = {"ethereum": ETHEREUM, "gnosis": GNOSIS, "celo": CELO}


def is_network(network: str) -> bool:
    return network.startswith(PREFIX)


def chain_id_of(network: str) -> int:
    return int(network.removeprefix(PREFIX))
