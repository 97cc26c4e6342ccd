"""Stellar's kinds of SOURCE argument. Each imports its libraries only when it is named."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from sidx.chains.stellar.networks import PUBNET
from sidx.sources.base import Source, SourceOptions, require_network
from sidx.sources.opening import bucket_at, is_http, is_path, open_with

_PUBLIC_LAKE = ("aws-public-blockchain", "v1.1/stellar/ledgers/pubnet", "us-east-2")


def open_pubnet(text: str, passphrase: str, options: SourceOptions) -> Sequence[Source]:
    if text != "pubnet":
        return []
    require_network(text, PUBNET, passphrase)
    from sidx.chains.stellar.sources.s3 import S3Lake
    from sidx.sources.s3_bucket import PublicBucket

    return [S3Lake(PublicBucket(*_PUBLIC_LAKE, options), passphrase, options)]


def open_s3(text: str, passphrase: str, options: SourceOptions) -> Sequence[Source]:
    if not (bucket := bucket_at(text, options)):
        return []
    from sidx.chains.stellar.sources.s3 import S3Lake

    return [S3Lake(bucket, passphrase, options)]


def open_rpc(text: str, passphrase: str, options: SourceOptions) -> Sequence[Source]:
    if not is_http(text):
        return []
    from sidx.chains.stellar.sources.rpc import RpcSource

    return [RpcSource(text, passphrase, options)]


def open_path(text: str, passphrase: str, options: SourceOptions) -> Sequence[Source]:
    if not is_path(text):
        return []
    from sidx.chains.stellar.sources.directory import sources_at

    return sources_at(Path(text), passphrase)


open_sources = partial(
    open_with, (open_pubnet, open_s3, open_rpc, open_path), "a path, `pubnet`, an s3:// or http(s):// URL"
)
