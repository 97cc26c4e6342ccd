"""Declarative protocol decoders for Stellar and Soroban."""
