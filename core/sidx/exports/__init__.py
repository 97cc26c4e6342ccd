"""The lake as Parquet files with a manifest: `sidx export` writes them, and `sidx ingest` reads them."""

from collections.abc import Callable

MANIFEST = "sidx-export.json"

Fetch = Callable[[str, int], bytes | None]
"""Takes a path within the export and its greatest size. Gives None if there is no such file."""
