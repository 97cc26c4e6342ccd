"""Lists and downloads the objects under one prefix of a bucket. Each failure is named, and none shows a credential."""

import asyncio
import logging
import re
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property, partial
from typing import Any, NamedTuple
from urllib.parse import quote

import boto3
import botocore.session
from botocore import UNSIGNED, exceptions
from botocore.config import Config
from obstore.store import HTTPStore, S3Store
from urllib3.exceptions import SSLError

from sidx.errors import SourceError, SourceUnavailableError
from sidx.sources.base import SourceOptions
from sidx.sources.retrying import Requester
from sidx.text import public_name, silence_wire_logs

BOTO3_CONNECTIONS = 16
_SIGNED_REGION = re.compile(rb"/\d{8}/([\w-]+)/s3/aws4_request")
_WRONG_CREDENTIALS = "the credentials are wrong"
_WRONG_REGION = "the bucket is in another region; set s3_region"
_CAUSES = {
    "NoSuchBucket": "the bucket does not exist",
    "InvalidAccessKeyId": _WRONG_CREDENTIALS,
    "SignatureDoesNotMatch": _WRONG_CREDENTIALS,
    "InvalidToken": _WRONG_CREDENTIALS,
    "InvalidTokenId": _WRONG_CREDENTIALS,
    "ExpiredToken": "the credentials have expired",
    "RequestTimeTooSkewed": "this machine's clock is wrong",
    "PermanentRedirect": _WRONG_REGION,
    "AuthorizationHeaderMalformed": _WRONG_REGION,
    "IllegalLocationConstraintException": _WRONG_REGION,
    "InvalidObjectState": "the object is archived, and must be restored first",
}
# botocore lets urllib3's SSLError through when TLS fails in the middle of a body.
_OUTAGES = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError, SSLError)
_PUBLIC_SETTINGS = {
    "profile": None,
    "ignore_configured_endpoint_urls": True,
    "use_fips_endpoint": False,
    "s3": {"addressing_style": "virtual"},
}

# boto3 renews credentials 10 minutes before they expire at the latest, and obstore asks 5 minutes before this.
_CREDENTIALS_LIFE = timedelta(minutes=9)

_log = logging.getLogger(__name__)


class DeniedError(SourceError):
    """Access is denied. S3 also answers so for a missing key, if listing is not allowed."""


class Address(NamedTuple):
    """Where the objects under the prefix are, after any redirect. Without a region, requests are not signed."""

    url: str
    region: str | None


class Bucket:
    """Makes single requests. Retries are left to the caller, whose waits can be interrupted."""

    def __init__(self, bucket: str, prefix: str, options: SourceOptions) -> None:
        silence_wire_logs()
        self.name = f"s3://{bucket}/{prefix}".rstrip("/")
        if bucket.endswith("--x-s3"):
            raise SourceError(f"{self.name}: a directory bucket lists its keys in no order, so it cannot be a source")
        self._bucket, self._prefix, self._options = bucket, f"{prefix}/" if prefix else "", options
        self._credentials: Any = None
        self._first_key = ""
        self.address: Address
        """Known once an object has been asked for, whether it is there or not."""

    def credentials(self) -> tuple[str, str, str | None]:
        current = self._credentials.get_frozen_credentials()
        return current.access_key, current.secret_key, current.token

    def get(self, key: str, limit: int) -> bytes | None:
        """None if there is no such object."""
        self._first_key = self._first_key or quote(key)
        with self._named_failures(f"{self.name}/{key}"):
            try:
                reply = self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)
            except self._client.exceptions.NoSuchKey:
                return None
            with closing(reply["Body"]) as body:
                if reply.get("ContentLength", 0) > limit:
                    raise SourceError(f"{self.name}/{key}: larger than the limit of {limit >> 20} MiB")
                return bytes(body.read())

    def keys_after(self, key: str, count: int) -> tuple[list[str], bool]:
        """At least `count` keys if there are as many, and whether more follow. S3 may send short or empty pages."""
        keys: list[str] = []
        request = {"Bucket": self._bucket, "Prefix": self._prefix, "StartAfter": self._prefix + key, "MaxKeys": count}
        with self._named_failures(self.name):
            for page in self._client.get_paginator("list_objects_v2").paginate(**request):
                # S3 may send status 200 with any body, and boto3 reads some of those as a page without keys.
                if "IsTruncated" not in page:
                    raise SourceUnavailableError(f"{self.name}: the reply to a listing is empty, or not S3's")
                keys += [item["Key"].removeprefix(self._prefix) for item in page.get("Contents", [])]
                if len(keys) >= count:
                    return keys, page["IsTruncated"]
        return keys, False

    @cached_property
    def _client(self) -> Any:
        options, session = self._options, self._session()
        self._credentials = None if options.s3_anonymous else session.get_credentials()
        config = Config(
            signature_version=None if self._credentials else UNSIGNED,
            connect_timeout=options.source_timeout,
            read_timeout=options.source_timeout,
            retries={"total_max_attempts": 1},
            max_pool_connections=BOTO3_CONNECTIONS,
            # The mode `auto` would ask the machine's metadata service for its region.
            defaults_mode="legacy",
        )
        client = session.client("s3", endpoint_url=options.s3_endpoint, config=config)
        client.meta.events.register("before-send.s3.GetObject", self._note_address)
        return client

    def _note_address(self, request: Any, **_: Any) -> None:
        if request.url.endswith(self._first_key):
            region = _SIGNED_REGION.search(request.headers.get("Authorization", b""))
            url = request.url.removesuffix(f"/{self._first_key}")
            self.address = Address(url, region[1].decode() if region else None)

    def _session(self) -> boto3.Session:
        return boto3.Session(region_name=self._options.s3_region)

    @contextmanager
    def _named_failures(self, name: str) -> Iterator[None]:
        try:
            yield
        except exceptions.ClientError as error:
            raise self._refusal(name, error.response) from None
        except _OUTAGES as error:
            endpoint = public_name(self._client.meta.endpoint_url)
            raise SourceUnavailableError(f"{name}: no answer from {endpoint} ({type(error).__name__})") from None
        except exceptions.FlexibleChecksumError:
            raise SourceUnavailableError(f"{name}: the download does not match its checksum") from None
        except (exceptions.BotoCoreError, ValueError) as error:
            raise SourceError(f"{name}: {_first_clause(error)}") from None

    def _refusal(self, name: str, reply: dict[str, Any]) -> SourceError:
        """The error for a refusal, without S3's own message, which may quote the access key or the token."""
        code, status = reply.get("Error", {}).get("Code", ""), reply["ResponseMetadata"]["HTTPStatusCode"]
        if status >= 500 or status in (408, 429) or code == "RequestTimeout":
            return SourceUnavailableError(f"{name}: the server is busy or down ({code})")
        if code == "AccessDenied":
            cause = "these credentials lack the right" if self._credentials else "no credentials were found or used"
            return DeniedError(f"{name}: access denied: {cause} ({code})")
        return SourceError(f"{name}: {_CAUSES.get(code, 'the request was refused')} ({code})")


class PublicBucket(Bucket):
    """A bucket at AWS that anyone may read. The user's AWS variables and files describe their own stores."""

    def __init__(self, bucket: str, prefix: str, region: str, options: SourceOptions) -> None:
        public = {"s3_anonymous": True, "s3_region": region, "s3_endpoint": None}
        super().__init__(bucket, prefix, options.model_copy(update=public))

    def _session(self) -> boto3.Session:
        # Each is a key in the config file, a variable, a default and a conversion: here only the default counts.
        fixed = {name: (None, None, value, None) for name, value in _PUBLIC_SETTINGS.items()}
        return boto3.Session(region_name=self._options.s3_region, botocore_session=botocore.session.Session(fixed))


def _first_clause(error: Exception) -> str:
    """The message up to a colon or a quote, after which boto3 repeats the value at fault, maybe a secret."""
    return re.split(r":|\sb?['\"]", str(error))[0]


class TooLargeToWaitError(Exception):
    """The object would take too much memory while it waits for its reader."""


class Downloads:
    """Downloads many objects at once.

    A GET costs boto3 about ten times the CPU that it costs obstore. So obstore tries each object once, at the address
    and with the credentials that boto3 has found. If that fails, boto3 takes over, with its retries and named failures.
    """

    def __init__(self, bucket: Bucket, requester: Requester, options: SourceOptions) -> None:
        self._bucket, self._requester, self._options = bucket, requester, options
        self._loop = _event_loop()
        self._slots = asyncio.Semaphore(options.s3_concurrency)
        self._boto3_slots = threading.Semaphore(min(options.s3_concurrency, BOTO3_CONNECTIONS))

    def start(self, key: str, room: int, limit: int) -> Future[bytes | None]:
        """Gives None if there is no such object. One of over `room` bytes is left for `start_with_boto3`."""
        self._requester.pause(0)
        return asyncio.run_coroutine_threadsafe(self._download(key, room, limit), self._loop)

    def start_with_boto3(self, key: str, limit: int) -> Future[bytes | None]:
        def download() -> bytes | None:
            with self._boto3_slots:
                return self._bucket.get(key, limit)

        return self._requester.start(download)

    async def _download(self, key: str, room: int, limit: int) -> bytes | None:
        async with self._slots:
            try:
                reply = await self._store.get_async(key)
                if reply.meta["size"] <= room:
                    return (await reply.bytes_async()).to_bytes()
            except Exception as error:
                # The message may quote the access key.
                _log.debug("%s/%s is left to boto3 after %s", self._bucket.name, key, type(error).__name__)
                return await asyncio.wrap_future(self.start_with_boto3(key, limit))
        raise TooLargeToWaitError

    @cached_property
    def _store(self) -> HTTPStore | S3Store:
        """obstore's client. Unsigned, it is plain HTTP, which no AWS variable sends elsewhere or after credentials."""
        address, timeout = self._bucket.address, timedelta(seconds=self._options.source_timeout)
        settings: dict[str, Any] = {
            "client_options": {"allow_http": True, "timeout": timeout, "connect_timeout": timeout},
            "retry_config": {"max_retries": 0},
        }
        if address.region is None:
            return HTTPStore(address.url, **settings)
        # With this style the endpoint is taken as it is, whether the bucket is in its host or in its path.
        return S3Store(
            "unused",
            endpoint=address.url,
            aws_endpoint_url_s3=address.url,
            virtual_hosted_style_request=True,
            region=address.region,
            credential_provider=partial(_credentials, self._bucket),
            **settings,
        )


def _credentials(bucket: Bucket) -> Any:
    access_key, secret_key, token = bucket.credentials()
    expiry = datetime.now(UTC) + _CREDENTIALS_LIFE
    return {"access_key_id": access_key, "secret_access_key": secret_key, "token": token, "expires_at": expiry}


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="sidx-downloads", daemon=True).start()
    return loop
