"""Finds the installed plugins and the protocols that they declare. A broken one does not stop the others."""

import logging
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from traceback import extract_tb
from typing import TYPE_CHECKING, Any, Self

import pluggy

from sidx.errors import PluginError, SettingsError, SidxError
from sidx.registry import hooks
from sidx.registry.hooks import hookimpl
from sidx.text import did_you_mean

__all__ = ["PluginManager", "Registry", "hookimpl", "plugin_manager"]

if TYPE_CHECKING:
    from sidx.language import Protocol

log = logging.getLogger(__name__)


class PluginManager(pluggy.PluginManager):
    """pluggy's manager, with the reason for each entry point that did not load."""

    def __init__(self) -> None:
        super().__init__("sidx")
        self.add_hookspecs(hooks)
        self.broken: dict[str, str] = {}
        self._seen: list[object] = []

    def register(self, plugin: object, name: str | None = None) -> str | None:
        """Refuses a plugin with a hook that would never be called, and keeps nothing of one that is refused."""
        self._check_hooks(plugin)
        was_registered = self.is_registered(plugin)
        try:
            return super().register(plugin, name)
        except Exception:
            if self.is_registered(plugin) and not was_registered:
                self.unregister(plugin)
            raise

    def _check_hooks(self, plugin: object) -> None:
        known = [name for name in vars(hooks) if self.parse_hookspec_opts(hooks, name) is not None]
        marked = {name: options for name in dir(plugin) if (options := self.parse_hookimpl_opts(plugin, name))}
        for name, options in marked.items():
            if (hook := options.get("specname") or name) not in known and not options.get("optionalhook"):
                hint = did_you_mean(hook, known) or f"the hooks are {', '.join(known)}"
                raise PluginError(f"there is no hook named {hook}; {hint}")
        for name in known:
            if callable(getattr(plugin, name, None)) and name not in marked:
                raise PluginError(f"{name} would never be called: put @sidx.hookimpl before it")
        if not marked:
            raise PluginError(f"it implements no hook: expected @sidx.hookimpl before one of {', '.join(known)}")

    def load_installed(self) -> None:
        """Those that an earlier call has not seen."""
        for entry_point in [each for each in entry_points(group="sidx") if each not in self._seen]:
            self._seen.append(entry_point)
            try:
                self.register(entry_point.load(), entry_point.name)
            except Exception as error:
                self.broken[entry_point.name] = explain(error)


def explain(error: Exception) -> str:
    if isinstance(error, SidxError):
        return str(error)
    *_, last = extract_tb(error.__traceback__)
    # A SyntaxError names its own place, and an import that fails ends in Python's machinery.
    place = "" if last.filename.startswith("<") else f" ({Path(last.filename).name}, line {last.lineno})"
    return f"{type(error).__name__}: {error}{place}"


@cache
def plugin_manager() -> PluginManager:
    manager = PluginManager()
    manager.load_installed()
    return manager


class Registry:
    """A declaration is checked before anything can use it, and no sooner: checking all would slow every job."""

    def __init__(self) -> None:
        self.modules: dict[str, Any] = {}
        """What registered each protocol: as a rule, its package."""
        self._unchecked: list[tuple[Protocol, str, object]] = []
        self._sound: dict[str, Protocol] = {}
        self._broken: dict[str, str] = {}
        self._reported: set[str] = set()
        self._checking = threading.Lock()

    @classmethod
    def load(
        cls, overrides: Mapping[str, Mapping[str, Any]] | None = None, manager: PluginManager | None = None
    ) -> Self:
        """`overrides` holds an operator's IDs and hashes, by plugin and role."""
        registry, manager = cls(), manager or plugin_manager()
        registry._broken |= manager.broken
        # One by one and not through the hook, which would stop at the first plugin that raises.
        for hook in manager.hook.register_protocols.get_hookimpls():
            try:
                registry._unchecked += [(each, hook.plugin_name, hook.plugin) for each in _declared(hook.function)]
            except Exception as error:
                registry._broken[hook.plugin_name] = explain(error)
        for name, additions in (overrides or {}).items():
            registry._extend(name, additions)
        return registry

    @property
    def protocols(self) -> dict[str, "Protocol"]:
        """All that can be used. Each plugin that is left out is reported, once."""
        for plugin in sorted(self.broken.keys() - self._reported):
            self._reported.add(plugin)
            log.warning("the plugin %s is broken, and left out: %s", plugin, self._broken[plugin])
        return dict(sorted(self._sound.items()))

    @property
    def broken(self) -> dict[str, str]:
        """Why each plugin that cannot be used cannot be."""
        self._check()
        for name in list(self._sound):
            self.find(name)
        return self._broken

    def find(self, name: str) -> "Protocol | None":
        if (protocol := self._find_alone(name)) and (fault := self._unmet(protocol, [name])):
            self._broken[name] = fault
            self._sound.pop(name, None)
        return self._sound.get(name)

    def get(self, name: str) -> "Protocol":
        if protocol := self.find(name):
            return protocol
        raise PluginError(
            f"the plugin {name} is broken: {self.broken[name]}" if name in self.broken else self._unknown(name)
        )

    def with_dependencies(self, names: Iterable[str]) -> dict[str, "Protocol"]:
        """The plugins and all that they depend on, each after its own dependencies."""
        ordered: dict[str, Protocol] = {}
        for protocol in map(self.get, names):
            ordered |= self.with_dependencies(protocol.depends_on) | {protocol.name: protocol}
        return ordered

    def add(self, protocol: "Protocol") -> None:
        from sidx.language.validation import validate

        validate(protocol)
        for other in self._sound.values():
            if shared := protocol.names & other.names:
                raise PluginError(f"plugin {protocol.name}: the name {min(shared)} belongs to the plugin {other.name}")
        self._sound[protocol.name] = protocol

    def _find_alone(self, name: str) -> "Protocol | None":
        # Tables start with their plugin's name, so only plugins with the same first word can claim the same one.
        self._check(prefix=name.partition("_")[0])
        return self._sound.get(name)

    def _unmet(self, protocol: "Protocol", path: list[str]) -> str | None:
        """What is wrong with the plugins that it depends on. `path` leads to it."""
        for name in protocol.depends_on:
            subject = f"{protocol.name} depends on the plugin {name}"
            if name in path:
                return f"`depends_on` forms a circle: {' -> '.join([*path[path.index(name) :], name])}"
            if not (other := self._find_alone(name)):
                return f"{subject}, which is {'broken' if name in self._broken else 'not installed'}"
            if other.language is not protocol.language:
                return f"{subject}, which is for another chain, {other.language.chain}"
            if fault := self._unmet(other, [*path, name]):
                return fault
        return None

    def _check(self, prefix: str = "") -> None:
        with self._checking:
            due = [entry for entry in self._unchecked if entry[0].name.startswith(prefix)]
            self._unchecked = [entry for entry in self._unchecked if not entry[0].name.startswith(prefix)]
            for protocol, plugin, module in due:
                try:
                    self.add(protocol)
                    self.modules[protocol.name] = module
                except Exception as error:
                    self._broken[plugin] = explain(error)

    def _extend(self, name: str, additions: Mapping[str, Any]) -> None:
        if protocol := self.find(name):
            self._sound[name] = protocol.extended(additions)
        elif name not in self.broken:
            raise SettingsError(f"[plugins.{name}]: {self._unknown(name)}")

    def _unknown(self, name: str) -> str:
        hint = did_you_mean(name, self.protocols) or f"installed: {', '.join(self.protocols)}"
        return f"there is no plugin named {name!r}; {hint}"


def _declared(register_protocols: Callable[[], object]) -> list["Protocol"]:
    from sidx.language import Protocol

    returned = register_protocols()
    if isinstance(returned, Protocol) or not isinstance(returned, Iterable):
        raise PluginError(f"expected register_protocols to return a list, found {type(returned).__name__}")
    protocols = list(returned)
    for protocol in protocols:
        if not isinstance(protocol, Protocol):
            raise PluginError(f"expected register_protocols to return Protocols, found {protocol!r}")
    return protocols
