"""Turns SOURCE arguments into sources."""

import re
from collections.abc import Iterable, Sequence
from os import PathLike, fspath
from os.path import lexists
from typing import TYPE_CHECKING

from sidx.errors import SourceError
from sidx.registry import plugin_manager
from sidx.sources.base import Source, SourceOpener, SourceOptions
from sidx.text import public_name

if TYPE_CHECKING:
    from sidx.sources.s3_bucket import Bucket

_S3_URL = re.compile(r"s3://(?P<bucket>[\w.-]+)(?P<prefix>(/[^?]*)?)", re.IGNORECASE)
_STARTS_WITH_HOST = re.compile(r"(?!\.)([^/]*[:@]|localhost\b|[^/]*\.[^/]*[/?#])", re.IGNORECASE)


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
        if _lacks_scheme(text):
            host = public_name(f"http://{text}").removeprefix("http://")
            shown = host if host == text else f"{host}/…"
            raise SourceError(f"{shown}: no such file or folder. If it is a URL, start it with http:// or https://")
        raise SourceError(f"{public_name(text)}: not {kinds}, or a plugin's source")

    return [source for text in texts for source in opened(fspath(text))]


def bucket_at(text: str, options: SourceOptions) -> "Bucket | None":
    if not text.lower().startswith("s3://"):
        return None
    if not (url := _S3_URL.fullmatch(text)):
        raise SourceError("an S3 source is s3://BUCKET/PREFIX. Credentials go in the AWS variables, never in the URL")
    from sidx.sources.s3_bucket import Bucket

    return Bucket(url["bucket"], url["prefix"].strip("/"), options)


def is_http(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def is_path(text: str) -> bool:
    return bool(text) and "://" not in text and not _lacks_scheme(text)


def _lacks_scheme(text: str) -> bool:
    """Whether it is more likely a URL, which may hold a key, than a path."""
    return "://" not in text and bool(_STARTS_WITH_HOST.match(text)) and not lexists(text.partition("/")[0])
