"""The protocols that a test names, with the contracts and hashes that it adds to their roles."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, TypeAlias

from sidx.errors import PluginError
from sidx.language import Protocol
from sidx.registry import Registry

Plugin: TypeAlias = str | Protocol

_installed = cache(Registry.load)


def chosen_protocols(plugins: Plugin | Iterable[Plugin], added: Mapping[str, Mapping[str, Any]]) -> list[Protocol]:
    """`added` holds `contracts` and `wasm`, each by role. Those that the plugins depend on come before them."""
    named = [plugins] if isinstance(plugins, str | Protocol) else plugins
    given = [_installed().get(plugin) if isinstance(plugin, str) else plugin for plugin in named]
    registry, names = Registry(), {protocol.name for protocol in given}
    lacking = [name for each in given for name in each.depends_on if name not in names and _installed().find(name)]
    for protocol in [
        *given,
        *(each for each in _installed().with_dependencies(lacking).values() if each.name not in names),
    ]:
        registry.add(protocol)
    protocols = registry.with_dependencies(sorted(names))
    additions: dict[str, dict[str, dict[str, Any]]] = {name: {} for name in protocols}
    for kind, by_role in added.items():
        for role, items in by_role.items():
            owner = _owner_of(role, protocols.values())
            additions[owner.name].setdefault(role.rpartition(".")[2], {})[kind] = items
    return [protocol.extended(additions[name]) for name, protocol in protocols.items()]


def _owner_of(role: str, protocols: Iterable[Protocol]) -> Protocol:
    owners = {f"{protocol.name}.{name}": protocol for protocol in protocols for name in protocol.roles}
    found = [protocol for name, protocol in owners.items() if role in (name, name.partition(".")[2])]
    if len(found) != 1:
        raise PluginError(f"expected one role among {', '.join(owners)}, found {role}")
    return found[0]
