"""Turns SOURCE arguments into sources. Each built-in one imports its libraries only when it is named."""

import re
from collections.abc import Iterable, Sequence
from os import PathLike, fspath
from pathlib import Path

from sidx.chains.stellar.networks import PUBNET
from sidx.errors import SourceError
from sidx.registry.manager import plugin_manager
from sidx.sources.base import Source, SourceOpener, SourceOptions, require_network
from sidx.text.redaction import public_name

_PUBLIC_LAKE = ("aws-public-blockchain", "v1.1/stellar/ledgers/pubnet", "us-east-2")
_S3_URL = re.compile(r"s3://(?P<bucket>[\w.-]+)(?P<prefix>(/[^?]*)?)", re.IGNORECASE)


def open_sources(
    texts: Iterable[str | PathLike[str]], passphrase: str, options: SourceOptions | None = None
) -> list[Source]:
    """Ask the plugins' openers, and then the built-in ones. A remote source makes no request until it is used."""
    openers = [opener for openers in plugin_manager().hook.register_sources() for opener in openers]
    openers += [open_pubnet, open_s3, open_rpc, open_path]
    return [source for text in texts for source in _open(fspath(text), openers, passphrase, options or SourceOptions())]


def _open(text: str, openers: list[SourceOpener], passphrase: str, options: SourceOptions) -> Sequence[Source]:
    for opener in openers:
        if sources := opener(text, passphrase, options):
            return sources
    raise SourceError(f"{public_name(text)}: not a path, `pubnet`, an s3:// or http(s):// URL, or a plugin's source")


def open_pubnet(text: str, passphrase: str, options: SourceOptions) -> Sequence[Source]:
    if text != "pubnet":
        return []
    require_network(text, PUBNET, passphrase)
    from sidx.chains.stellar.sources.s3 import S3Lake
    from sidx.sources.s3_bucket import PublicBucket

    return [S3Lake(PublicBucket(*_PUBLIC_LAKE, options), passphrase, options)]


def open_s3(text: str, passphrase: str, options: SourceOptions) -> Sequence[Source]:
    if not text.lower().startswith("s3://"):
        return []
    if not (url := _S3_URL.fullmatch(text)):
        raise SourceError("an S3 source is s3://BUCKET/PREFIX. Credentials go in the AWS variables, never in the URL")
    from sidx.chains.stellar.sources.s3 import S3Lake
    from sidx.sources.s3_bucket import Bucket

    return [S3Lake(Bucket(url["bucket"], url["prefix"].strip("/"), options), passphrase, options)]


def open_rpc(text: str, passphrase: str, options: SourceOptions) -> Sequence[Source]:
    if not text.lower().startswith(("http://", "https://")):
        return []
    from sidx.chains.stellar.sources.rpc import RpcSource

    return [RpcSource(text, passphrase, options)]


def open_path(text: str, passphrase: str, options: SourceOptions) -> Sequence[Source]:
    if not text or "://" in text:
        return []
    from sidx.chains.stellar.sources.directory import sources_at

    return sources_at(Path(text), passphrase)
