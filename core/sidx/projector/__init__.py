"""Runs a plugin's compiled statements over the lake, under the commit log."""

from sidx.projector.additions import extended_plugins, set_extended_plugins, set_operator_tokens
from sidx.projector.projector import BackfillReport, Projector, TableState
from sidx.projector.releases import StoredTable, active_plugins, drop_plugin, stored_tables

__all__ = [
    "BackfillReport",
    "Projector",
    "StoredTable",
    "TableState",
    "active_plugins",
    "drop_plugin",
    "extended_plugins",
    "set_extended_plugins",
    "set_operator_tokens",
    "stored_tables",
]
