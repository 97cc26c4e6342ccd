import json
import logging
import os
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import pytest
from botocore.stub import Stubber
from urllib3.exceptions import SSLError

from sidx.chains.stellar.networks import PUBNET, TESTNET
from sidx.chains.stellar.sources import open_sources
from sidx.errors import SourceError, SourceUnavailableError
from sidx.ranges.spans import Span, Spans
from sidx.sources import SourceOptions
from sidx.sources.s3_bucket import Bucket, Downloads
from tests.support.minio import free_port
from tests.support.sep54 import batch, lake_objects, ledgers_read


def opened(url, **options):
    (source,) = open_sources([url], PUBNET, SourceOptions(**options))
    return source


def uploaded(minio, objects, prefix=""):
    minio.put(bucket := minio.new_bucket(), {prefix + key: content for key, content in objects.items()})
    return bucket


def allow_anyone(minio, bucket, actions):
    resources = [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"]
    statement = {"Effect": "Allow", "Principal": "*", "Action": actions, "Resource": resources}
    minio.client.put_bucket_policy(
        Bucket=bucket, Policy=json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    )


@pytest.fixture
def short_pages(monkeypatch):
    """Makes a small lake too large for one listing."""
    monkeypatch.setattr("sidx.chains.stellar.sources.s3._FULL_PAGE", 2)
    monkeypatch.setattr("sidx.chains.stellar.sources.s3._SHORT_PAGE", 1)
    monkeypatch.setattr("sidx.chains.stellar.sources.s3._SEARCH_PAGE", 1)


@pytest.mark.parametrize("layout", [(1, 4), (4, 1), (2, 3, "zstd", None)], ids=str)
def test_a_small_lake_is_read_around_its_holes(minio, layout):
    held = [*range(2, 12), *range(40, 44)]
    bucket = uploaded(minio, lake_objects(held, *layout) | {"README": b"", "A/notes": b""}, "v1/my lake/")
    lake = opened(f"s3://{bucket}/v1/my lake/")
    assert (lake.available(), lake.latest()) == (Spans.of(held), 43)
    assert ledgers_read(lake, 2, 11) + ledgers_read(lake, 40, 43) == held


@pytest.mark.usefixtures("short_pages")
@pytest.mark.parametrize("layout", [(1, 4), (2, 1)], ids=str)
def test_a_large_lakes_ends_are_found_and_a_hole_is_named(minio, layout):
    bucket = uploaded(minio, lake_objects([*range(70_002, 70_006), *range(70_008, 70_020)], *layout))
    lake = opened(f"s3://{bucket}")
    assert lake.available(Span(70_010, 70_012)) == Spans.between(70_010, 70_012)
    assert lake.available() == lake.available() == Spans.between(70_002, 70_019)
    with pytest.raises(SourceUnavailableError, match=r"--70006.*\.xdr\.zst: no such object, so the lake has a hole"):
        ledgers_read(lake, 70_002, 70_019)


@pytest.mark.usefixtures("short_pages")
def test_a_lake_that_starts_late_is_searched_from_its_newer_end(minio, monkeypatch):
    lake = opened(f"s3://{uploaded(minio, lake_objects(range(60_000_002, 60_000_020)))}")
    asked, keys_after = [], Bucket.keys_after
    monkeypatch.setattr(Bucket, "keys_after", lambda *arguments: asked.append(1) or keys_after(*arguments))
    assert lake.available() == Spans.between(60_000_002, 60_000_019)
    assert len(asked) < 14


@pytest.fixture
def downloaded(monkeypatch):
    """The keys that obstore was asked for, and the ledgers' keys that boto3 was asked for."""
    fast, slow, start, get = [], [], Downloads.start, Bucket.get
    monkeypatch.setattr(Downloads, "start", lambda self, key, *rest: fast.append(key) or start(self, key, *rest))
    monkeypatch.setattr(
        Bucket, "get", lambda self, key, limit: slow.extend([key] * ("xdr" in key)) or get(self, key, limit)
    )
    return fast, slow


@pytest.mark.parametrize("is_anonymous", [False, True])
def test_threads_download_each_object_once_and_list_nothing(minio, monkeypatch, downloaded, is_anonymous):
    bucket = uploaded(minio, lake_objects(range(2, 30)), "my lake+é/")
    if is_anonymous:
        allow_anyone(minio, bucket, ["s3:GetObject", "s3:ListBucket"])
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{free_port()}")
    lake = opened(f"s3://{bucket}/my lake+é", s3_concurrency=4, s3_anonymous=is_anonymous, s3_endpoint=minio.endpoint)
    lake.available()
    monkeypatch.delattr(Bucket, "keys_after")
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda each: each.read(), lake.objects(Span(5, 24)))) == list(map(batch, range(5, 25)))
    fast, slow = downloaded
    assert (len(fast), len(set(fast)), slow) == (20, 20, [])


@pytest.mark.parametrize(("batch_size", "ahead"), [(1, 16), (2, 8), (8, 4)])
def test_a_reader_is_only_so_many_ledgers_ahead(minio, downloaded, batch_size, ahead):
    lake = opened(f"s3://{uploaded(minio, lake_objects(range(8, 56), batch_size))}", s3_concurrency=16)
    next(lake.objects(Span(8, 55))).read()
    assert len(downloaded[0]) == ahead


def test_a_large_object_is_downloaded_only_when_it_is_read(minio, monkeypatch, downloaded):
    monkeypatch.setattr("sidx.chains.stellar.sources.s3._ROOM_PER_WAITING_LEDGER", 10)
    first, *_ = opened(f"s3://{uploaded(minio, lake_objects(range(2, 6)))}").objects(Span(2, 5))
    assert first.read() == batch(2)
    assert list(map(len, downloaded)) == [4, 1]


def test_a_download_that_fails_is_repeated_by_boto3(minio, monkeypatch, downloaded):
    lake = opened(f"s3://{uploaded(minio, lake_objects(range(2, 6)))}")
    monkeypatch.setattr(Bucket, "credentials", lambda _: ("wrong", "wrong", None))
    assert ledgers_read(lake, 2, 5) == [2, 3, 4, 5]
    assert list(map(len, downloaded)) == [4, 4]


def test_an_empty_bucket_grows(minio):
    lake = opened(f"s3://{(bucket := minio.new_bucket())}")
    assert (lake.latest(), lake.available()) == (None, Spans())
    minio.put(bucket, lake_objects([7]))
    assert (lake.latest(), ledgers_read(lake, 7, 7)) == (7, [7])


def test_without_credentials_requests_are_anonymous(minio, monkeypatch):
    bucket = uploaded(minio, lake_objects([5, 6]))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(SourceError, match="access denied: no credentials"):
        opened(f"s3://{bucket}").latest()
    allow_anyone(minio, bucket, ["s3:GetObject", "s3:ListBucket"])
    assert opened(f"s3://{bucket}").latest() == 6


def test_a_bounded_range_needs_no_right_to_list(minio, monkeypatch):
    allow_anyone(minio, bucket := uploaded(minio, lake_objects([5, 6])), ["s3:GetObject"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "unused")
    lake = opened(f"s3://{bucket}", s3_anonymous=True)
    assert (lake.available(Span(5, 6)), ledgers_read(lake, 5, 6)) == (Spans.between(5, 6), [5, 6])
    with pytest.raises(SourceError, match="access denied"):
        lake.available()


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("AWS_ACCESS_KEY_ID", "s3cr3t", "the credentials are wrong"),
        ("AWS_SECRET_ACCESS_KEY", "s3cr3t", "the credentials are wrong"),
        ("AWS_SESSION_TOKEN", "s3cr3t", "the credentials are wrong"),
        ("AWS_SESSION_TOKEN", "s3cr3t\nmore", "s3://"),
        ("AWS_SECRET_ACCESS_KEY", "", "Partial credentials"),
        ("AWS_ENDPOINT_URL", "user:s3cr3t@127.0.0.1", "Invalid endpoint"),
    ],
)
def test_wrong_credentials_are_named_and_never_shown(minio, monkeypatch, caplog, pauses, variable, value, cause):
    bucket = minio.new_bucket()
    monkeypatch.setenv(variable, value)
    caplog.set_level(logging.DEBUG)
    with pytest.raises(SourceError, match=cause) as caught:
        opened(f"s3://{bucket}").available()
    assert "s3cr3t" not in caplog.text + "".join(traceback.format_exception(caught.value))


def test_a_missing_bucket_is_named(minio):
    with pytest.raises(SourceError, match=r"s3://absent/lake.*: the bucket does not exist"):
        opened("s3://absent/lake").available()


def test_another_network_is_refused(minio):
    with pytest.raises(SourceError, match="another network: 'Test SDF"):
        opened(f"s3://{uploaded(minio, lake_objects([5], passphrase=TESTNET))}").latest()


def test_a_closed_port_is_an_outage(minio, pauses):
    endpoint = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(SourceUnavailableError, match=f"no answer from {endpoint}"):
        opened("s3://lake", s3_endpoint=endpoint, source_retries=2).latest()
    assert len(pauses) == 2


@pytest.fixture
def scripted():
    """A bucket whose replies the test gives, for what MinIO never does."""
    bucket = Bucket("lake", "", SourceOptions(s3_anonymous=True, s3_endpoint=f"http://127.0.0.1:{free_port()}"))
    with Stubber(bucket._client) as replies:
        yield bucket, replies


def test_an_empty_or_short_page_of_keys_is_not_the_end(scripted):
    bucket, replies = scripted
    for number, keys in enumerate([[], ["a"], ["b"]]):
        page = {"Contents": [{"Key": key} for key in keys], "IsTruncated": True, "NextContinuationToken": str(number)}
        replies.add_response("list_objects_v2", page)
    assert bucket.keys_after("0", 2) == (["a", "b"], True)


def test_throttling_and_a_tls_failure_within_a_body_are_outages(scripted):
    bucket, replies = scripted
    replies.add_client_error("get_object", "SlowDown", http_status_code=503)
    replies.add_response("get_object", {"Body": Mock(read=Mock(side_effect=SSLError("bad record mac")))})
    for cause in ("SlowDown", "SSLError"):
        with pytest.raises(SourceUnavailableError, match=cause):
            bucket.get("key", 1)


@pytest.mark.parametrize("body", [b"", b"<ListBucketResult><Contents><Key>a", b"<html><p>Wait</p></html>"])
def test_a_listing_with_status_200_and_no_whole_reply_is_an_outage(body):
    class Garbling(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Garbling) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        options = SourceOptions(s3_anonymous=True, s3_endpoint=f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(SourceUnavailableError):
            Bucket("lake", "", options).keys_after("0", 8)


def test_a_directory_bucket_is_refused():
    with pytest.raises(SourceError, match="directory bucket"):
        opened("s3://lake--use1-az4--x-s3/ledgers")


@pytest.fixture
def own_store(monkeypatch, tmp_path):
    """The AWS settings of a user who has a store of their own. Any request or search for credentials fails the test."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    endpoint = f"http://127.0.0.1:{free_port()}"
    (tmp_path / "config").write_text(f"[default]\nendpoint_url = {endpoint}\ns3 =\n  use_accelerate_endpoint = true\n")
    variables = {"CONFIG_FILE": tmp_path / "config", "SHARED_CREDENTIALS_FILE": os.devnull, "DEFAULTS_MODE": "auto"}
    dummies = {"EC2_METADATA_DISABLED": "true", "ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy"}
    for name, value in (variables | dummies).items():
        monkeypatch.setenv(f"AWS_{name}", str(value))
    for forbidden in (
        "httpsession.URLLib3Session.send",
        "credentials.CredentialResolver.load_credentials",
        "utils.IMDSRegionProvider.provide",
    ):
        monkeypatch.setattr(f"botocore.{forbidden}", lambda *_, name=forbidden: pytest.fail(name))
    return endpoint


@pytest.mark.parametrize("variable", ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_PROFILE", "AWS_REGION"])
def test_pubnet_is_the_public_bucket_whatever_store_is_configured(own_store, monkeypatch, variable):
    monkeypatch.setenv(variable, own_store)
    client = opened("pubnet", s3_endpoint=own_store, s3_region="eu-west-1")._bucket._client
    unsent = client.generate_presigned_url("get_object", {"Bucket": "aws-public-blockchain", "Key": "key"})
    assert unsent == "https://aws-public-blockchain.s3.us-east-2.amazonaws.com/key"


def test_anonymous_requests_look_for_no_credentials_or_region(own_store):
    assert opened("s3://lake", s3_anonymous=True)._bucket._client.meta.endpoint_url == own_store
