"""Turns SOURCE arguments into sources, by asking every plugin's openers."""

from collections.abc import Iterable, Sequence
from os import PathLike, fspath

from sidx.chains.stellar.sources import builtin
from sidx.errors import SourceError
from sidx.registry.manager import plugin_manager
from sidx.sources.base import Source, SourceOpener, SourceOptions
from sidx.text.redaction import public_name


def open_sources(
    texts: Iterable[str | PathLike[str]], passphrase: str, options: SourceOptions | None = None
) -> list[Source]:
    """Opening makes no request: a remote source proves its network when it is first used."""
    openers, options = _openers(), options or SourceOptions()
    return [source for text in texts for source in _open(fspath(text), openers, passphrase, options)]


def _openers() -> list[SourceOpener]:
    manager = plugin_manager()
    if not manager.is_registered(builtin):
        manager.register(builtin)
    return [opener for openers in manager.hook.register_sources() for opener in openers]


def _open(text: str, openers: list[SourceOpener], passphrase: str, options: SourceOptions) -> Sequence[Source]:
    for opener in openers:
        if sources := opener(text, passphrase, options):
            return sources
    raise SourceError(f"{public_name(text)}: not a path, `pubnet`, an s3:// or http(s):// URL, or a plugin's source")
