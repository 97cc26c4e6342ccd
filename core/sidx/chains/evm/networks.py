"""A network's ID is `evm:` and its chain ID."""

PREFIX = "evm:"
ETHEREUM, GNOSIS, CELO = (f"{PREFIX}{chain_id}" for chain_id in (1, 100, 42220))
NETWORKS = {"ethereum": ETHEREUM, "gnosis": GNOSIS, "celo": CELO}
"""Those that plugins name by a keyword."""
_CHAIN_IDS = {"optimism": 10, "polygon": 137, "base": 8453, "chiado": 10200, "arbitrum": 42161, "sepolia": 11155111}
NAMED = NETWORKS | {name: f"{PREFIX}{chain_id}" for name, chain_id in _CHAIN_IDS.items()}
"""All that an operator can give by name."""


def is_network(network: str) -> bool:
    return network.startswith(PREFIX)


def chain_id_of(network: str) -> int:
    return int(network.removeprefix(PREFIX))
