"""Moved to `sidx.lake.bounds`."""

from types import SimpleNamespace
from typing import Any

from sidx.lake import bounds
from sidx.lake.bounds import Bound, bounds_in_lake

__all__ = ["Bound", "bounds_in_lake", "bounds_in_sources"]


def bounds_in_sources(sources: Any, passphrase: str, first: Bound, last: Bound) -> bounds.Bounds:
    from sidx.chains.stellar.chain import STELLAR

    db: Any = SimpleNamespace(chain=STELLAR, passphrase=passphrase)
    return bounds.bounds_in_sources(db, sources, first, last)
