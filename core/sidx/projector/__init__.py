"""Runs a plugin's compiled statements over the lake, under the commit log."""

from sidx.projector.projector import BackfillReport, Projector, TableState
from sidx.projector.releases import StoredTable, active_plugins, set_operator_tokens, stored_tables

__all__ = [
    "BackfillReport",
    "Projector",
    "StoredTable",
    "TableState",
    "active_plugins",
    "set_operator_tokens",
    "stored_tables",
]
