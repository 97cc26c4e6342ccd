"""The lake tables of an EVM chain. Each public module here declares one `TABLE`, and the `DATASETS` that fill it."""
