"""The raw lake: every ledger read once, into tables that know nothing of any protocol."""

from sidx.lake.excerpts import ExcerptReport
from sidx.lake.ingestion import IngestReport, ingest
from sidx.lake.tables import COUNT_COLUMNS, LAKE, STORAGE, lake_owners, partial_ledgers, tidy
from sidx.lake.writer import LakeWriter

__all__ = [
    "COUNT_COLUMNS",
    "LAKE",
    "STORAGE",
    "ExcerptReport",
    "IngestReport",
    "LakeWriter",
    "ingest",
    "lake_owners",
    "partial_ledgers",
    "tidy",
]
