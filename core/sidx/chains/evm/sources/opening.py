"""An EVM chain's kinds of SOURCE argument."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from sidx.chains.evm.sources.recordings import Recordings
from sidx.sources.base import Source, SourceOptions
from sidx.sources.opening import is_http, is_path, open_with


def open_sources(
    texts: Iterable[str | PathLike[str]], network: str, options: SourceOptions | None = None
) -> list[Source]:
    """Loose files make one source together, since a block has several."""
    sources = open_with((open_node, open_path), "a path, a node's http(s):// URL", texts, network, options)
    loose = [source for source in sources if isinstance(source, Recordings) and source.paths[0].is_file()]
    for source in loose[1:]:
        loose[0].paths += source.paths
        sources.remove(source)
    return sources


def open_node(text: str, network: str, options: SourceOptions) -> Sequence[Source]:
    if not is_http(text):
        return []
    from sidx.chains.evm.sources.node import Node

    return [Node(text, network, options)]


def open_path(text: str, network: str, options: SourceOptions) -> Sequence[Source]:
    return [Recordings(Path(text), network, options)] if is_path(text) else []
