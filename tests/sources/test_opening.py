import pytest

from sidx.chains.stellar.networks import PUBNET
from sidx.chains.stellar.sources import open_sources
from sidx.errors import SourceError
from sidx.ranges.spans import Spans
from sidx.registry import hookimpl, plugin_manager
from sidx.sources import ALL_LEDGERS, LedgerSource


class Archive(LedgerSource):
    name = "archive"

    def available(self, within=ALL_LEDGERS):
        return Spans.between(5, 9) & Spans([within])

    def objects(self, span):
        yield from ()


class ArchivePlugin:
    @hookimpl
    def register_sources(self):
        return [lambda text, passphrase, options: [Archive()] if text.startswith("archive") else []]


def test_a_plugins_source_is_asked_before_the_built_in_ones(tmp_path):
    plugin_manager().register(plugin := ArchivePlugin())
    try:
        sources = open_sources(["archive://x", tmp_path, "archive"], PUBNET)
    finally:
        plugin_manager().unregister(plugin)
    assert [(source.name, source.latest()) for source in sources] == [
        ("archive", 9),
        (str(tmp_path), None),
        ("archive", 9),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("no/such/lake", "no/such/lake: No such file or directory"),
        ("", "not a path"),
        ("ftp://me:s3cr3t@127.0.0.1/s3cr3t", "ftp://127.0.0.1: not a path"),
        ("ftp://me:s3cr3t/s3cr3t@127.0.0.1", "not a path"),
        ("ftp://127.0.0.1/?user=a@b&key=s3cr3t", "not a path"),
        ("s3://key:s3cr3t@bucket/lake", "Credentials go in the AWS variables"),
        ("s3://bucket/lake?X-Amz-Signature=s3cr3t", "Credentials go in the AWS variables"),
    ],
)
def test_what_is_no_source_is_named_without_its_secrets(text, message):
    with pytest.raises(SourceError, match=message) as caught:
        open_sources([text], PUBNET)
    assert "s3cr3t" not in str(caught.value)
