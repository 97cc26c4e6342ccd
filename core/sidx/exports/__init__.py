"""The lake as Parquet files with a manifest: `sidx export` writes them, and `sidx ingest` reads them."""

MANIFEST = "sidx-export.json"
