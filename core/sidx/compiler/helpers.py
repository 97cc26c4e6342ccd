"""Functions for a plugin's own SQL. They are lambdas in a WITH clause, so the server needs nothing installed."""

import re
from collections.abc import Callable
from functools import cache
from inspect import signature

from sidx.compiler.exact import ARITHMETIC
from sidx_decoders.sql.expr import NULL, Expr, all_of, any_of, array_map, call, name, quote, when
from sidx_decoders.sql.render import expression
from sidx_decoders.stellar import addresses, strkey
from sidx_decoders.stellar.scval import columns
from sidx_decoders.stellar.scval.containers import Each, split_entries
from sidx_decoders.stellar.scval.wire import Cursor, Match, Tag, words
from sidx_templates import render

_SCALARS = "Bool U32 I32 U64 I64 Timepoint Duration U128 I128 U256 I256 Bytes String Symbol Address"


class _Parts:
    values = columns.Array(columns.Xdr())


def _scalar(column: columns.Column) -> Callable[[Expr], Expr]:
    def read(xdr: Expr) -> Expr:
        found, raw = column.read(Cursor(xdr))
        return when(found.fills_buffer, column.finish(raw), NULL)

    return read


def _items(xdr: Expr) -> Expr:
    found = Each(_Parts.values).match(Cursor(xdr))
    return when(found.fills_buffer, found.values[_Parts.values].expr, [])


def _field(xdr: Expr, key: Expr) -> Expr:
    header = Match(Cursor(xdr)).expecting(words(Tag.MAP, 1))
    found, keys, items = split_entries(header.end.only_if(header.fits))
    place = call("indexOf", array_map(_scalar(columns.Symbol()), keys), key)
    return when(all_of(header.then(found).fills_buffer, place > 0), items.at(place + 1), NULL)


def _functions(passphrase: str) -> dict[str, Callable[..., Expr]]:
    return {
        "contract_address": lambda deployer, salt: addresses.contract_address(deployer, salt, passphrase),
        "asset_contract": lambda asset: addresses.asset_contract(asset, passphrase),
        "scval_items": _items,
        "scval_field": _field,
        **{f"scval_{kind.lower()}": _scalar(getattr(columns, kind)()) for kind in _SCALARS.split()},
    }


@cache
def _definition(function_name: str, passphrase: str) -> str:
    function = _functions(passphrase)[function_name]
    parameters = [f"_argument_{number}" for number in range(len(signature(function).parameters))]
    value = function(*(call("CAST", call("ifNull", name(each), ""), "String") for each in parameters))
    if function is not _items:
        value = when(any_of(*(call("isNull", name(each)) for each in parameters)), NULL, value)
    return f"({', '.join(parameters)}) -> {expression(value)} AS {function_name}"


@cache
def _arithmetic(function_name: str) -> str:
    return render("statements/exact.sql.j2", name=function_name).strip()


def with_helpers(sql: str, passphrase: str) -> list[str]:
    """The definitions of the helpers that `sql` names."""
    words = set(re.findall(r"\w+", sql))
    definitions = [_definition(function, passphrase) for function in _functions(passphrase) if function in words]
    definitions += [_arithmetic(word) for word in sorted(words) if ARITHMETIC.fullmatch(word)]
    if "network_id" in words:
        definitions.append(f"{quote(strkey.network_id(passphrase))} AS network_id")
    return definitions
