"""Stellar's wire formats: SCVal, strkeys, contract specs and ledgers."""
