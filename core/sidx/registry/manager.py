"""Finds the installed plugins, and keeps a broken one from stopping the others."""

from functools import cache
from importlib.metadata import entry_points

import pluggy

from sidx.errors import SidxError
from sidx.registry import hooks


class PluginManager(pluggy.PluginManager):
    """pluggy's manager, with the reason for each entry point that did not load."""

    def __init__(self) -> None:
        super().__init__("sidx")
        self.add_hookspecs(hooks)
        self.broken: dict[str, str] = {}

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
