"""Declarative protocol decoders for Stellar and Soroban.

This is the whole public API. A name's module is imported when the name is first used, so that commands start quickly.
"""

# ruff: noqa: F403, F405

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sidx.errors import SidxError
    from sidx.indexer import Indexer
    from sidx.language import *
    from sidx.registry import hookimpl
    from sidx.results.result import Result

__all__ = [
    "I32",
    "I64",
    "I128",
    "I256",
    "PUBNET",
    "TESTNET",
    "U32",
    "U64",
    "U128",
    "U256",
    "Address",
    "Array",
    "Bool",
    "Both",
    "Bytes",
    "Column",
    "Const",
    "Contracts",
    "Contribution",
    "DexTrade",
    "Duration",
    "Each",
    "Either",
    "Entries",
    "Error",
    "ExecutableTag",
    "Ignored",
    "Indexer",
    "Instance",
    "Lookup",
    "Maybe",
    "Nearest",
    "Nested",
    "Nonce",
    "OneOf",
    "OrVoid",
    "OraclePrice",
    "Packed",
    "PerNetwork",
    "Protocol",
    "Repeated",
    "Rest",
    "Result",
    "Row",
    "Seeds",
    "Sequence",
    "Shape",
    "SidxError",
    "Step",
    "Str",
    "String",
    "Symbol",
    "Timepoint",
    "Token",
    "View",
    "With",
    "Xdr",
    "contract_address",
    "fields",
    "hookimpl",
    "sql_case",
]

# Every other name is the language's.
_MODULES = {
    "hookimpl": "sidx.registry",
    "Indexer": "sidx.indexer",
    "Result": "sidx.results.result",
    "SidxError": "sidx.errors",
}

if not TYPE_CHECKING:  # Type checkers would otherwise accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'sidx' has no attribute {name!r}")
        return getattr(import_module(_MODULES.get(name, "sidx.language")), name)

    def __dir__() -> list[str]:
        return __all__
