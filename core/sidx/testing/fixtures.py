"""Turns what a test hands to `decode` into sources to ingest."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from sidx.chains.choosing import network_name, parse_network
from sidx.errors import PluginError
from sidx.language import Protocol
from sidx.testing.kits import Kit, kit_of

if TYPE_CHECKING:
    from sidx.testing import builders, evm

Built: TypeAlias = (
    "builders.Ledger | builders.Transaction | builders.Operation | builders.Effect"
    " | evm.Block | evm.Transaction | evm.Effect"
)
Fixture: TypeAlias = "str | os.PathLike[str] | Built | Iterable[Fixture]"


def write_fixtures(
    protocols: Sequence[Protocol], fixtures: Iterable[Fixture], folder: Path, network: str | None
) -> tuple[list[Path], str]:
    """The sources, with built ledgers written under `folder`, and their network."""
    parts, likely = list(_flattened(fixtures)), network_for(protocols, network)
    paths = [Path(part) for part in parts if _is_path(part)]
    if not (built := [part for part in parts if not _is_path(part)]):
        return paths, likely
    kit = kit_of(protocols[0].language.chain)
    if others := [part for part in built if not isinstance(part, kit.ledger | kit.parts)]:
        raise TypeError(f"expected paths, or parts from {kit.builders.__name__}, found {type(others[0]).__name__}")
    ledgers = [part for part in built if isinstance(part, kit.ledger)]
    network = kit.network_of(ledgers[0]) if ledgers and not network else likely
    if loose := [part for part in built if not isinstance(part, kit.ledger)]:
        ledgers.append(kit.new_chain(network).add(*loose))
    return [*paths, _write(kit, ledgers, folder / "ledgers")], network


def network_for(protocols: Sequence[Protocol], named: str | None = None) -> str:
    """The ID of the one that is named, or else of the first on which a protocol has members."""
    usable = [network for protocol in protocols for network in protocol.networks]
    network = parse_network(named) if named else [*usable, *protocols[0].language.networks][0]
    for protocol in protocols:
        require_chain(protocol, network)
    return network


def require_chain(protocol: Protocol, network: str) -> None:
    if not protocol.language.has_network(network):
        chain = protocol.language.chain
        raise PluginError(f"the plugin {protocol.name} is for {chain}, and {network_name(network)} is of another chain")


def _write(kit: Kit, ledgers: list[Any], folder: Path) -> Path:
    if len(set(map(kit.number_of, ledgers))) < len(ledgers):
        raise ValueError("two built ledgers have the same sequence: give each Chain its own `first`")
    return kit.write(folder, sorted(ledgers, key=kit.number_of))


def _flattened(fixtures: Iterable[Any]) -> Iterator[Any]:
    for fixture in fixtures:
        if isinstance(fixture, Iterable) and not _is_path(fixture):
            yield from _flattened(fixture)
        else:
            yield fixture


def _is_path(fixture: object) -> bool:
    return isinstance(fixture, str | os.PathLike)
