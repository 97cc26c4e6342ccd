"""Ledgers from a Stellar RPC node, through getLedgers."""

import binascii
import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from time import monotonic

from pydantic import BaseModel, Field

from sidx.chains.evm.chain_id import ChainId
from sidx.chains.stellar.sources import batches
from sidx.errors import OTHER_NETWORK, SourceError, SourceUnavailableError
from sidx.ranges.spans import Span, Spans
from sidx.sources.base import ALL_LEDGERS, LedgerGoneError, LedgerObject, SourceOptions, require_network
from sidx.sources.rhythm import PolledSource
from sidx.sources.rpc_client import NoMethodError, RefusedError, RpcClient

LARGEST_PAGE = re.compile(r"limit must not exceed ([1-9]\d*)")
TOO_SLOW = "exceeded processing limit"

_BOUNDS = re.compile(r"oldest ledger: (\d+) and the latest ledger: (\d+)")
_BEHIND = re.compile(r"latency.*too high")
_NOT_IN_LAKE = re.compile(r"ledger object containing sequence \d+ is missing")
_STALLED_SECONDS = 30
_ABSENCE_KEPT_SECONDS = 600


class _Network(BaseModel):
    passphrase: str


class _Window(BaseModel):
    oldest: int = Field(alias="oldestLedger")
    latest: int = Field(alias="latestLedger")


class _Ledger(BaseModel):
    sequence: int
    meta: bytes = Field(alias="metadataXdr")
    close_time: int | None = Field(None, alias="ledgerCloseTime")


class _Page(BaseModel):
    ledgers: list[_Ledger] = Field(min_length=1)


class _NotInLakeError(SourceError):
    """A node that is backed by a lake claims every ledger from 2 on, whatever the lake holds."""


class RpcSource(PolledSource):
    def __init__(self, url: str, passphrase: str, options: SourceOptions) -> None:
        super().__init__()
        self.client = RpcClient(url, "a Stellar RPC", options)
        self.name = self.client.name
        self._passphrase, self._is_proven = passphrase, False
        self._page_size = options.rpc_page_size
        self._reserved: dict[int, _Ledger] = {}
        self._absent, self._absent_until = Spans(), 0.0
        self._lag: RefusedError | None = None
        self.reads_lake = True
        """Whether it also offers what only a lake behind the node holds. That has ledgers, and no getEvents."""

    def ask_latest(self) -> int:
        """A node that is behind is followed for as long as it moves. One that stands still is an outage."""
        self._prove_network()
        lag, self._lag = self._lag, None
        if lag is None:
            try:
                return self._health().latest
            except RefusedError as refusal:
                lag = refusal
        latest = self._latest_despite(lag)
        if latest == self._rhythm.newest:
            if self._is_followed and monotonic() - self._rhythm.seen_at > _STALLED_SECONDS:
                raise SourceUnavailableError(str(lag))
            self._lag = lag
        return latest

    def available(self, within: Span = ALL_LEDGERS) -> Spans:
        """The retention window. A node backed by a lake serves more than it reports, if the bounds ask for that."""
        if not Spans([within]) - self._known_absent():
            return Spans()
        window = self._window()
        has_open_start = within.first == ALL_LEDGERS.first and window.oldest <= within.last
        asks_lake = self.reads_lake and not has_open_start
        oldest = self._oldest_served(within.first, window.oldest) if asks_lake else window.oldest
        return Spans.between(max(oldest, within.first), min(window.latest, within.last))

    def reserve(self, ledgers: Spans) -> Spans:
        """The window lets a ledger go whenever one closes. With the first page in hand, a reader stays ahead of it."""
        self._prove_network()
        lead = 0
        while ledgers:
            try:
                page = self._page(ledgers.first, next(iter(ledgers)).count)
            except LedgerGoneError as gone:
                ledgers &= Spans.between(gone.oldest + lead)
                lead = 2 * lead or 1
            except _NotInLakeError:
                break
            else:
                self._reserved |= {ledger.sequence: ledger for ledger in page if ledger.sequence in ledgers}
                break
        return ledgers

    def objects(self, span: Span) -> Iterator[LedgerObject]:
        for page in Spans([span]).chunks(self._page_size):
            yield LedgerObject(f"{self.name}, ledgers {page}", page, partial(self._read, page))

    def why_missing(self, span: Span) -> str:
        window = self._window()
        return self._outside(span.first, self._oldest_served(span.first, window.oldest), window.latest)

    def told_close_time(self, ledger: int) -> int | None:
        self._prove_network()
        if (item := self._page(ledger, 1)[0]).sequence != ledger:
            return None
        self._reserved |= {} if item.close_time else {ledger: item}
        return item.close_time

    def retained(self) -> Span:
        """The ledgers of which the node has events. A lake behind it adds none."""
        window = self._window()
        return Span(window.oldest, window.latest)

    def _outside(self, ledger: int, oldest: int, latest: int) -> str:
        cause = "is outside the RPC's retention window" if ledger < oldest else "has not reached the RPC yet"
        return f"{self.name}: ledger {ledger} {cause}; it holds {oldest}-{latest}"

    def _prove_network(self) -> None:
        if self._is_proven:
            return
        try:
            require_network(self.name, self.client.call("getNetwork", _Network).passphrase, self._passphrase)
        except NoMethodError:
            if self.client.has("eth_chainId"):
                chain_id = self.client.call("eth_chainId", ChainId, [])
                raise SourceError(
                    f"{self.name} is an EVM node, and {self._passphrase!r} is taken for a Stellar network. "
                    f"Give --network {chain_id.network}, with the node's own chain ID, and a database of its own",
                    OTHER_NETWORK,
                ) from None
            raise
        self._is_proven = True

    def _health(self) -> _Window:
        """getLatestLedger would send the whole ledger each time."""
        return self.client.call("getHealth", _Window, is_answer=_BEHIND.search)

    def _window(self) -> _Window:
        self._prove_network()
        try:
            return self._health()
        except RefusedError as refusal:
            return self.client.call("getLedgers", _Window, _page_request(self._latest_despite(refusal), 1))

    def _latest_despite(self, refusal: RefusedError) -> int:
        """Without getHealth, the newest ledger is read from the refusal of one that is far ahead."""
        try:
            self.client.call("getLedgers", _Window, _page_request(ALL_LEDGERS.last, 1))
        except RefusedError as error:
            if bounds := _BOUNDS.search(str(error)):
                return int(bounds[2])
        raise SourceUnavailableError(str(refusal)) if _BEHIND.search(str(refusal)) else refusal

    def _known_absent(self) -> Spans:
        """Remembered for a while, since a follower asks about its gaps every few seconds."""
        return self._absent if monotonic() < self._absent_until else Spans()

    def _note_absent(self, span: Span) -> None:
        self._absent, self._absent_until = self._known_absent() | Spans([span]), monotonic() + _ABSENCE_KEPT_SECONDS

    def _oldest_served(self, wanted: int, retained: int) -> int:
        """The first ledger from `wanted` on that the node has, in its lake or else in its window."""
        wanted = (Spans.between(max(wanted, ALL_LEDGERS.first)) - self._known_absent()).first
        if wanted >= retained:
            return retained
        try:
            self._page(wanted, 1)
        except LedgerGoneError as gone:
            self._note_absent(Span(0, gone.oldest - 1))
            return self._oldest_served(gone.oldest, retained) if gone.oldest < retained else gone.oldest
        except _NotInLakeError:
            served = wanted + bisect_left(range(wanted, retained), True, lo=1, key=self._serves)
            self._note_absent(Span(wanted, served - 1))
            return served
        return wanted

    def _serves(self, ledger: int) -> bool:
        try:
            self._page(ledger, 1)
        except (LedgerGoneError, _NotInLakeError):
            return False
        return True

    def _read(self, span: Span) -> bytes:
        """A page may be shorter or longer than was asked, so only the sequences in it say how far it goes."""
        self._prove_network()
        metas: list[bytes] = []
        while missing := span.count - len(metas):
            start = span.first + len(metas)
            reserved = self._reserved.pop(start, None)
            ledgers = [reserved] if reserved else self._page(start, missing)[:missing]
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
        """A node gives a request 10 s, which may be too little for a page that it must fetch from its lake."""
        limit = min(limit, self._page_size)

        def is_answer(message: str) -> bool:
            return bool(_NOT_IN_LAKE.search(message)) or (TOO_SLOW in message and limit > 1)

        try:
            return self.client.call("getLedgers", _Page, _page_request(start, limit), is_answer).ledgers
        except RefusedError as refusal:
            if TOO_SLOW in str(refusal) and limit > 1:
                return self._page(start, limit // 2)
            if (largest := LARGEST_PAGE.search(str(refusal))) and int(largest[1]) < limit:
                self._page_size = int(largest[1])
                return self._page(start, limit)
            raise self._explained(start, refusal) from None

    def _explained(self, start: int, refusal: RefusedError) -> SourceError:
        """Too old and too new are one error. Its bounds are trusted first: behind a balancer, nodes differ."""
        if _NOT_IN_LAKE.search(str(refusal)):
            return _NotInLakeError(str(refusal))
        if bounds := _BOUNDS.search(str(refusal)):
            oldest, latest = map(int, bounds.groups())
        else:
            oldest, latest = (window := self._window()).oldest, window.latest
        if oldest <= start <= latest:
            return refusal
        message = self._outside(start, oldest, latest)
        return LedgerGoneError(message, oldest) if start < oldest else SourceUnavailableError(message)


def _page_request(start: int, limit: int) -> dict[str, object]:
    return {"startLedger": start, "pagination": {"limit": limit}}
