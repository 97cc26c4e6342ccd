"""The contract ABI of Ethereum: its types as patterns, and the SQL that decodes them."""
