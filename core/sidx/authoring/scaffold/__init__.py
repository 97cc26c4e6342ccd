"""`sidx plugin new`: a plugin's project, from a contract's spec, from its events in the lake, or from a starter."""

from sidx.authoring.scaffold.blueprint import Blueprint
from sidx.authoring.scaffold.project import NewPlugin, check_destination, write_project

__all__ = ["Blueprint", "NewPlugin", "check_destination", "write_project"]
