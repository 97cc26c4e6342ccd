"""The hooks that a plugin may implement."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from sidx.indexer import Indexer
    from sidx.language import Protocol
    from sidx.sources.base import SourceOpener

hookspec = pluggy.HookspecMarker("sidx")
hookimpl = pluggy.HookimplMarker("sidx")


@hookspec
def register_protocols() -> "Iterable[Protocol]":
    """Return the protocols that the plugin declares."""
    raise NotImplementedError


@hookspec
def register_sources() -> "Iterable[SourceOpener]":
    """Return functions that each open one kind of SOURCE argument."""
    raise NotImplementedError


@hookspec
def after_commit(indexer: "Indexer", plugin: str | None, first: int, last: int) -> None:
    """Called by `follow` once ledgers are visible in a plugin's tables, or in the lake if `plugin` is None."""
