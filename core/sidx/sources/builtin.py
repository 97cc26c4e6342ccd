"""The built-in sources, registered as a third party's are. Each imports its libraries only when it is named."""

from collections.abc import Sequence
from pathlib import Path

from sidx.registry.hooks import hookimpl
from sidx.sources.base import Source, SourceOpener, SourceOptions


@hookimpl(trylast=True)
def register_sources() -> list[SourceOpener]:
    return [open_path]


def open_path(text: str, passphrase: str, options: SourceOptions) -> Sequence[Source]:
    if not text or "://" in text:
        return []
    from sidx.sources.paths import sources_at

    return sources_at(Path(text), passphrase)
