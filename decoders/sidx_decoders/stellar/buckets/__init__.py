"""Reads the buckets of a history archive into the rows of the lake's tables of state."""

from sidx_decoders.stellar.buckets.merging import BucketMerger
from sidx_decoders.stellar.buckets.records import Header, read_headers

__all__ = ["BucketMerger", "Header", "read_headers"]
