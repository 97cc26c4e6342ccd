"""Stellar's lake tables. Each public module here declares one `TABLE`, and the `DATASETS` that fill it."""

from functools import partial

from sidx.chain import declared_in

declared = partial(declared_in, __name__)
