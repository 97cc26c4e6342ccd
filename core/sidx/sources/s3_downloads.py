"""Downloads many objects of a bucket at once.

A GET costs boto3 about ten times the CPU that it costs obstore. So obstore tries each object once, at the address and
with the credentials that boto3 has found. If that fails, boto3 takes over, with its retries and its named failures.
"""

import asyncio
import logging
import threading
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property, partial
from typing import Any

from obstore.store import HTTPStore, S3Store

from sidx.sources.base import SourceOptions
from sidx.sources.retrying import Requester
from sidx.sources.s3_bucket import BOTO3_CONNECTIONS, Bucket

# boto3 renews credentials 10 minutes before they expire at the latest, and obstore asks 5 minutes before this.
_CREDENTIALS_LIFE = timedelta(minutes=9)

_log = logging.getLogger(__name__)


class TooLargeToWaitError(Exception):
    """The object would take too much memory while it waits for its reader."""


class Downloads:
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
        """An unsigned store knows nothing of AWS, so no variable can send it elsewhere or in search of credentials."""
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
