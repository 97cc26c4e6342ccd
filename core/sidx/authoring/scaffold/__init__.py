"""A new plugin's project, on any chain. What goes in it comes from the chain's blueprint."""

from sidx.authoring.scaffold.project import NewPlugin, new_plugin

__all__ = ["NewPlugin", "new_plugin"]
