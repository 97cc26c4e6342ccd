"""Ledgers from a Stellar RPC node, through getLedgers."""

import binascii
import re
from collections.abc import Iterator
from functools import partial

from pydantic import BaseModel, Field

from sidx.errors import SourceError, SourceUnavailableError
from sidx.ranges.spans import Span, Spans
from sidx.sources import batches
from sidx.sources.base import ALL_LEDGERS, LedgerObject, LedgerSource, SourceOptions, require_network
from sidx.sources.rpc_client import RefusedError, RpcClient

_BOUNDS = re.compile(r"oldest ledger: (\d+) and the latest ledger: (\d+)")
_LARGEST_PAGE = re.compile(r"limit must not exceed ([1-9]\d*)")


class _Network(BaseModel):
    passphrase: str


class _Health(BaseModel):
    oldest: int = Field(alias="oldestLedger")
    latest: int = Field(alias="latestLedger")


class _Ledger(BaseModel):
    sequence: int
    meta: bytes = Field(alias="metadataXdr")


class _Page(BaseModel):
    ledgers: list[_Ledger] = Field(min_length=1)


class _TooOldError(SourceError):
    def __init__(self, message: str, oldest: int) -> None:
        super().__init__(message)
        self.oldest = oldest


class RpcSource(LedgerSource):
    def __init__(self, url: str, passphrase: str, options: SourceOptions) -> None:
        self._client = RpcClient(url, options)
        self.name = self._client.name
        self._passphrase, self._is_proven = passphrase, False
        self._page_size = options.rpc_page_size

    def latest(self) -> int:
        return self._health().latest

    def available(self, within: Span = ALL_LEDGERS) -> Spans:
        """The retention window. A node backed by a lake serves more than it reports, so older ledgers are tried."""
        health = self._health()
        is_before_window = ALL_LEDGERS.first < within.first < health.oldest
        oldest = self._oldest_served(within.first) if is_before_window else health.oldest
        return Spans.between(max(oldest, within.first), min(health.latest, within.last))

    def objects(self, span: Span) -> Iterator[LedgerObject]:
        for page in Spans([span]).chunks(self._page_size):
            yield LedgerObject(f"{self.name}, ledgers {page}", page, partial(self._read, page))

    def why_missing(self, span: Span) -> str:
        health = self._health()
        return self._outside(span.first, health.oldest, health.latest)

    def _outside(self, ledger: int, oldest: int, latest: int) -> str:
        cause = "is outside the RPC's retention window" if ledger < oldest else "has not reached the RPC yet"
        return f"{self.name}: ledger {ledger} {cause}; it holds {oldest}-{latest}"

    def _prove_network(self) -> None:
        if not self._is_proven:
            require_network(self.name, self._client.call("getNetwork", _Network).passphrase, self._passphrase)
            self._is_proven = True

    def _health(self) -> _Health:
        """getLatestLedger would send the whole ledger each time."""
        self._prove_network()
        return self._client.call("getHealth", _Health)

    def _oldest_served(self, wanted: int) -> int:
        try:
            self._page(wanted, 1)
        except _TooOldError as error:
            return error.oldest
        return wanted

    def _read(self, span: Span) -> bytes:
        """A page may be shorter or longer than was asked, so only the sequences in it say how far it goes."""
        self._prove_network()
        metas: list[bytes] = []
        while missing := span.count - len(metas):
            start = span.first + len(metas)
            ledgers = self._page(start, missing)[:missing]
            metas += [self._meta(ledger, expected) for expected, ledger in enumerate(ledgers, start)]
        return b"".join([batches.HEADER.pack(span.first, span.last, span.count), *metas])

    def _meta(self, ledger: _Ledger, expected: int) -> bytes:
        if ledger.sequence != expected:
            raise SourceUnavailableError(f"{self.name}: sent ledger {ledger.sequence} where {expected} was due")
        try:
            meta = binascii.a2b_base64(ledger.meta, strict_mode=True)
        except binascii.Error:
            raise SourceError(f"{self.name}: ledger {expected} is damaged: `metadataXdr` is not base64") from None
        if len(meta) > batches.LEDGER_LIMIT:
            raise batches.too_large(f"{self.name}, ledger {expected}", Span(expected, expected))
        return meta

    def _page(self, start: int, limit: int) -> list[_Ledger]:
        limit = min(limit, self._page_size)
        params = {"startLedger": start, "pagination": {"limit": limit}}
        try:
            return self._client.call("getLedgers", _Page, params).ledgers
        except RefusedError as refusal:
            if (largest := _LARGEST_PAGE.search(str(refusal))) and int(largest[1]) < limit:
                self._page_size = int(largest[1])
                return self._page(start, limit)
            raise self._explained(start, refusal) from None

    def _explained(self, start: int, refusal: RefusedError) -> SourceError:
        """Too old and too new are one error. Its bounds are trusted first: behind a balancer, nodes differ."""
        if bounds := _BOUNDS.search(str(refusal)):
            oldest, latest = map(int, bounds.groups())
        else:
            oldest, latest = (health := self._health()).oldest, health.latest
        if oldest <= start <= latest:
            return refusal
        message = self._outside(start, oldest, latest)
        return _TooOldError(message, oldest) if start < oldest else SourceUnavailableError(message)
