"""Where an EVM chain's blocks come from."""

from sidx.chains.evm.sources.opening import open_sources

__all__ = ["open_sources"]
