"""The test kit for plugin authors: builders of synthetic ledgers, and `decode`, which runs them through a plugin."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sidx.testing.decoding import Decoded, decode, decode_cases
else:

    def __getattr__(name: str) -> object:
        """pytest imports this package on every run, in any project, so it loads nothing before it is used."""
        if name not in __all__:
            raise AttributeError(f"module 'sidx.testing' has no attribute {name!r}")
        return getattr(import_module("sidx.testing.decoding"), name)


__all__ = ["Decoded", "decode", "decode_cases"]
