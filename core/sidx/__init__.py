"""Declarative protocol decoders for Stellar and Soroban.

This lists all that a plugin may use, and `Indexer`. A name's module is imported when the name is first used, so that
commands start quickly.
"""

# ruff: noqa: F403, F405

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sidx.chains.stellar.language import *
    from sidx.chains.stellar.networks import *
    from sidx.errors import SidxError
    from sidx.indexer import Indexer
    from sidx.language.latest import *
    from sidx.language.rows import *
    from sidx.language.steps import Nearest, Repeated, Sequence, Step
    from sidx.language.views import *
    from sidx.registry import hookimpl
    from sidx.results.result import Result
    from sidx_decoders.patterns import Column
    from sidx_decoders.patterns.columns import Array
    from sidx_decoders.patterns.combinators import Maybe, Shape
    from sidx_decoders.stellar.scval.columns import *
    from sidx_decoders.stellar.scval.containers import *
    from sidx_decoders.stellar.scval.patterns import *
    from sidx_decoders.stellar.strkey import contract_address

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
    "Balance",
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
    "Latest",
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
    "PoolReserve",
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

_HOMES = {
    "hookimpl": "sidx.registry",
    "Indexer": "sidx.indexer",
    "Result": "sidx.results.result",
    "SidxError": "sidx.errors",
    "PUBNET": "sidx.chains.stellar.networks",
    "TESTNET": "sidx.chains.stellar.networks",
    "Shape": "sidx_decoders.patterns.combinators",
}
_LANGUAGE = [
    "sidx.chains.stellar.language",
    *(
        f"sidx_decoders.stellar.{module}"
        for module in ("scval.columns", "scval.containers", "scval.patterns", "strkey")
    ),
    *(f"sidx_decoders.patterns.{module}" for module in ("base", "columns", "combinators")),
    *(f"sidx.language.{module}" for module in ("latest", "protocol", "rows", "steps", "views")),
]
"""Every other name is of the first of these that defines it, so Stellar's subclasses come before their bases."""

if not TYPE_CHECKING:  # Type checkers would otherwise accept any misspelt name.

    def __getattr__(name: str) -> object:
        homes = [_HOMES[name]] if name in _HOMES else _LANGUAGE
        for module in homes if name in __all__ else ():
            value = getattr(import_module(module), name, None)
            if name in _HOMES or getattr(value, "__module__", None) == module:
                return globals().setdefault(name, value)
        raise AttributeError(f"module 'sidx' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
