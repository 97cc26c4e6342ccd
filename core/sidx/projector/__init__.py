"""Runs the plugins' compiled statements over the lake: `state` reads, `pending` compares, and `run` writes."""

from sidx.projector.releases import StoredTable, active_plugins, drop_plugin, stored_tables
from sidx.projector.report import BackfillReport
from sidx.projector.run import Projector, Round

__all__ = ["BackfillReport", "Projector", "Round", "StoredTable", "active_plugins", "drop_plugin", "stored_tables"]
