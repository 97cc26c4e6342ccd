"""A plugin from a contract's spec, from its events in the lake, or from a starter."""

from sidx.authoring.scaffold.declarations import protocol_from_spec
from sidx.authoring.scaffold.project import NewPlugin, new_plugin

__all__ = ["NewPlugin", "new_plugin", "protocol_from_spec"]
