"""Runs a plugin's compiled statements over the lake, under the commit log."""

from sidx.projector.additions import extended_plugins, set_extended_plugins, set_operator_tokens
from sidx.projector.pending import TableState
from sidx.projector.releases import StoredTable, active_plugins, drop_plugin, stored_tables
from sidx.projector.run import BackfillReport, Projector, Round

__all__ = [
    "BackfillReport",
    "Projector",
    "Round",
    "StoredTable",
    "TableState",
    "active_plugins",
    "drop_plugin",
    "extended_plugins",
    "set_extended_plugins",
    "set_operator_tokens",
    "stored_tables",
]
