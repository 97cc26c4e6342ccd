"""Ethereum, and the chains that share its JSON-RPC."""
