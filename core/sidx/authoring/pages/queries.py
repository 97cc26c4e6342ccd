"""Holds the examples in a plugin's `queries=` against its real tables."""

import re

from sidx.database import Database, quote
from sidx.errors import PluginError, SidxError
from sidx.language import Protocol
from sidx.registry import Registry
from sidx.results.statement import PLACEHOLDER, Statement
from sidx.testing import Decoded, builders, decode


def check_queries(protocol: Protocol, decoded: Decoded | None) -> None:
    """Raises for the first one that does not run. `decoded` is a database that has the plugin's tables."""
    if not protocol.queries:
        return
    fault = _first_fault(protocol, decode(protocol, builders.Chain().add()) if decoded is None else decoded)
    if fault and (others := _others_named(protocol)):
        fault = _first_fault(protocol, decode([protocol, *others], builders.Chain().add()))
    if fault:
        raise PluginError(f"plugin {protocol.name}: {fault}")


def _first_fault(protocol: Protocol, decoded: Decoded) -> str | None:
    with Database.open(decoded.location, None) as db:
        for title, sql in protocol.queries.items():
            try:
                _ = Statement.prepare(db, PLACEHOLDER.sub(_default_value, sql), {}).columns
            except SidxError as error:
                cause = " ".join(str(error).removeprefix(f"{db.name}: ").split())
                return f"the query {title!r} does not run: {cause}"
    return None


def _default_value(found: re.Match[str]) -> str:
    return f"defaultValueOfTypeName({quote(found[2])})" if found[1] else found[0]


def _others_named(protocol: Protocol) -> list[Protocol]:
    words = set(re.findall(r"\w+", " ".join(protocol.queries.values())))
    installed = Registry.load().protocols.values()
    return [other for other in installed if other.name != protocol.name and words & (other.names - {other.name})]
