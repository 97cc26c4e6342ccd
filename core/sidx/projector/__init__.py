"""Runs a plugin's compiled statements over the lake, under the commit log."""

from sidx.projector.additions import extended_plugins, set_extended_plugins, set_operator_tokens
from sidx.projector.projector import BackfillReport, Projector, TableState
from sidx.projector.releases import StoredTable, active_plugins, stored_tables

__all__ = [
    "BackfillReport",
    "Projector",
    "StoredTable",
    "TableState",
    "active_plugins",
    "extended_plugins",
    "set_extended_plugins",
    "set_operator_tokens",
    "stored_tables",
]
