"""Where Stellar's ledgers and events come from."""
