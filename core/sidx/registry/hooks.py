"""The hooks that a plugin may implement."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from sidx.language import Protocol

hookspec = pluggy.HookspecMarker("sidx")
hookimpl = pluggy.HookimplMarker("sidx")


@hookspec
def register_protocols() -> "Iterable[Protocol]":
    """Return the protocols that the plugin declares."""
    raise NotImplementedError


@hookspec
def register_sources() -> Iterable[Callable[..., object]]:
    """Return functions that each open one kind of SOURCE argument."""
    raise NotImplementedError


@hookspec
def after_commit(indexer: Any, plugin: str | None, first: int, last: int) -> None:
    """Called by `follow` once ledgers are visible in a plugin's tables, or in the lake if `plugin` is None.

    A range may be announced twice, or not at all. `Indexer.changes` gives each row once.
    """
