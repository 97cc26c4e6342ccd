"""The protocols of the installed plugins."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self, cast

from sidx.errors import PluginError, SettingsError
from sidx.registry.manager import PluginManager, explain, plugin_manager
from sidx.spelling import did_you_mean

if TYPE_CHECKING:
    from sidx.language import Protocol


@dataclass
class Registry:
    protocols: dict[str, "Protocol"] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)
    """Why each plugin that cannot be used cannot be."""
    modules: dict[str, Any] = field(default_factory=dict)
    """What registered each protocol: as a rule, its package."""

    @classmethod
    def load(
        cls, overrides: Mapping[str, Mapping[str, Any]] | None = None, manager: PluginManager | None = None
    ) -> Self:
        """`overrides` holds an operator's IDs and hashes, by plugin and role."""
        manager = manager or plugin_manager()
        registry = cls(broken=dict(manager.broken))
        # One by one and not through the hook, which would stop at the first plugin that raises.
        for implementation in manager.hook.register_protocols.get_hookimpls():
            try:
                for protocol in cast("Iterable[Protocol]", implementation.function()):
                    registry.add(protocol)
                    registry.modules[protocol.name] = implementation.plugin
            except Exception as error:
                registry.broken[implementation.plugin_name] = explain(error)
        for name, additions in (overrides or {}).items():
            if name in registry.protocols:
                registry.protocols[name] = registry.protocols[name].extended(additions)
            elif name not in registry.broken:
                raise SettingsError(f"[plugins.{name}]: {registry._unknown(name)}")
        registry.protocols = dict(sorted(registry.protocols.items()))
        return registry

    def add(self, protocol: "Protocol") -> None:
        from sidx.language import Protocol
        from sidx.language.validation import validate

        if not isinstance(protocol, Protocol):
            raise PluginError(f"expected register_protocols to return Protocols, found {protocol!r}")
        validate(protocol)
        for other in self.protocols.values():
            if shared := _names(protocol) & _names(other):
                raise PluginError(f"plugin {protocol.name}: the name {min(shared)} belongs to the plugin {other.name}")
        self.protocols[protocol.name] = protocol

    def get(self, name: str) -> "Protocol":
        if name in self.protocols:
            return self.protocols[name]
        raise PluginError(
            f"the plugin {name} is broken: {self.broken[name]}" if name in self.broken else self._unknown(name)
        )

    def _unknown(self, name: str) -> str:
        hint = did_you_mean(name, self.protocols) or f"installed: {', '.join(self.protocols)}"
        return f"there is no plugin named {name!r}; {hint}"


def _names(protocol: "Protocol") -> set[str]:
    from sidx.language import View

    views = [view.name for view in protocol.views if isinstance(view, View)]
    return {protocol.name, *(table.name for table in protocol.tables), *views}
