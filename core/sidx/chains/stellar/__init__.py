"""Stellar and Soroban."""
