"""What a contract's events, calls and storage look like, found from the lake."""
