"""Where Stellar's ledgers and events come from."""

from sidx.chains.stellar.sources.opening import open_sources

__all__ = ["open_sources"]
