"""Plugins: the hooks, their discovery, and the protocols that they declare."""

from sidx.registry.hooks import hookimpl
from sidx.registry.manager import PluginManager, plugin_manager

__all__ = ["PluginManager", "hookimpl", "plugin_manager"]
