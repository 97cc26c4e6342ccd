"""Declarative protocol decoders for Stellar and Soroban.

This is the whole public API. A name's module is imported when the name is first used, so that commands start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sidx.errors import SidxError
    from sidx.indexer import Indexer
    from sidx.results.result import Result

__all__ = [
    "Indexer",
    "Result",
    "SidxError",
]

_MODULES = {
    "Indexer": "sidx.indexer",
    "Result": "sidx.results.result",
    "SidxError": "sidx.errors",
}

if not TYPE_CHECKING:  # Type checkers would otherwise accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'sidx' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return __all__
