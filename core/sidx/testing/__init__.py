"""The test kit for plugin authors: builders of synthetic ledgers, and `decode`, which runs them through a plugin."""

from sidx.testing.cases import decode_cases
from sidx.testing.decoding import Decoded, decode

__all__ = ["Decoded", "decode", "decode_cases"]
