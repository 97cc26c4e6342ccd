"""Plugins: the hooks, their discovery, and the protocols that they declare."""

from sidx.registry.hooks import hookimpl
from sidx.registry.manager import PluginManager, plugin_manager
from sidx.registry.protocols import Registry

__all__ = ["PluginManager", "Registry", "hookimpl", "plugin_manager"]
