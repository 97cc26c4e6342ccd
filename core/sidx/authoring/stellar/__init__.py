"""What the author's tools know of SCVals, contract specs and Stellar's files."""
