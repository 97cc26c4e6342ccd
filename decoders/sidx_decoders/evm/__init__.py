"""The ABI: its types and signatures, as SQL."""
