"""The raw lake: every ledger read once, into tables that know nothing of any protocol."""

from sidx.chain import LAKE
from sidx.lake.ingestion import ExcerptReport, IngestReport, ingest
from sidx.lake.tables import lake_owners, partial_ledgers, tidy
from sidx.lake.writer import LakeWriter

__all__ = ["LAKE", "ExcerptReport", "IngestReport", "LakeWriter", "ingest", "lake_owners", "partial_ledgers", "tidy"]
