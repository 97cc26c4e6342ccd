"""Turns SOURCE arguments into sources."""

from collections.abc import Iterable, Sequence
from os import PathLike, fspath

from sidx.errors import SourceError
from sidx.registry.manager import plugin_manager
from sidx.sources.base import Source, SourceOpener, SourceOptions
from sidx.text.redaction import public_name


def open_with(
    built_in: Sequence[SourceOpener],
    kinds: str,
    texts: Iterable[str | PathLike[str]],
    network: str,
    options: SourceOptions | None = None,
) -> list[Source]:
    """Ask the plugins' openers, and then a chain's own, whose `kinds` a refusal names.

    A remote source makes no request until it is used.
    """
    openers = [*(opener for openers in plugin_manager().hook.register_sources() for opener in openers), *built_in]

    def opened(text: str) -> Sequence[Source]:
        for opener in openers:
            if sources := opener(text, network, options or SourceOptions()):
                return sources
        raise SourceError(f"{public_name(text)}: not {kinds}, or a plugin's source")

    return [source for text in texts for source in opened(fspath(text))]


def is_http(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def is_path(text: str) -> bool:
    return bool(text) and "://" not in text
