"""All that is particular to a chain."""
