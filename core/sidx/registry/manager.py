"""Finds the installed plugins, and keeps a broken one from stopping the others."""

from functools import cache
from importlib.metadata import entry_points

import pluggy

from sidx.errors import PluginError, SidxError
from sidx.registry import hooks
from sidx.text.spelling import did_you_mean


class PluginManager(pluggy.PluginManager):
    """pluggy's manager, with the reason for each entry point that did not load."""

    def __init__(self) -> None:
        super().__init__("sidx")
        self.add_hookspecs(hooks)
        self.broken: dict[str, str] = {}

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
        for entry_point in entry_points(group="sidx"):
            try:
                self.register(entry_point.load(), entry_point.name)
            except Exception as error:
                self.broken[entry_point.name] = explain(error)


def explain(error: Exception) -> str:
    return str(error) if isinstance(error, SidxError) else f"{type(error).__name__}: {error}"


@cache
def plugin_manager() -> PluginManager:
    manager = PluginManager()
    manager.load_installed()
    return manager
