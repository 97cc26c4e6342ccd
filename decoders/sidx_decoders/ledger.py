"""The public door to the scanner of Stellar ledgers."""

from sidx_decoders.stellar.ledger import Scanner

__all__ = ["Scanner"]
