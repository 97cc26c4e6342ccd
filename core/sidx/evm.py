"""All that a plugin for an EVM chain may use."""

# ruff: noqa: F403

from sidx.chains.evm.language import Contracts, PerNetwork, Protocol, Seeds
from sidx.chains.evm.networks import CELO, ETHEREUM, GNOSIS
from sidx.language.latest import Latest
from sidx.language.rows import Ignored, Lookup, Row, sql_case
from sidx.language.steps import Nearest, Repeated, Sequence, Step
from sidx.language.views import Balance, Contribution, DexTrade, OraclePrice, PoolReserve, Token, View
from sidx.registry import hookimpl
from sidx_decoders.evm.columns import TYPES as _TYPES
from sidx_decoders.evm.columns import Address, Bool, Bytes, Function, String
from sidx_decoders.evm.containers import Const, Each
from sidx_decoders.evm.inputs import Indexed
from sidx_decoders.evm.sized import *
from sidx_decoders.patterns import Column
from sidx_decoders.patterns.columns import Array
from sidx_decoders.patterns.combinators import Maybe, Shape

__all__ = [
    "CELO",
    "ETHEREUM",
    "GNOSIS",
    "Address",
    "Array",
    "Balance",
    "Bool",
    "Bytes",
    "Column",
    "Const",
    "Contracts",
    "Contribution",
    "DexTrade",
    "Each",
    "Function",
    "Ignored",
    "Indexed",
    "Latest",
    "Lookup",
    "Maybe",
    "Nearest",
    "OraclePrice",
    "PerNetwork",
    "PoolReserve",
    "Protocol",
    "Repeated",
    "Row",
    "Seeds",
    "Sequence",
    "Shape",
    "Step",
    "String",
    "Token",
    "View",
    "hookimpl",
    "sql_case",
]
__all__ += [each.__name__ for each in _TYPES.values() if each.__name__ not in __all__]
