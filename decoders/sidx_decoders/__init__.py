"""The wire format of Stellar and Soroban, with no I/O."""
