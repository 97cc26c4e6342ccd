"""Some contracts' events and entries from a Stellar RPC node, through getEvents and getLedgerEntries."""

import base64
import re
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from more_itertools import chunked
from pydantic import Base64Bytes, BaseModel, Field

from sidx.chains.stellar.sources.event_files import rows_of_reply
from sidx.chains.stellar.sources.rpc import LARGEST_PAGE, TOO_SLOW
from sidx.errors import SourceError, SourceUnavailableError
from sidx.ranges import Span
from sidx.ranges.positions import ledger_of
from sidx.sources.base import LedgerGoneError
from sidx.sources.rpc_client import NoMethodError, RefusedError, RpcClient

SCAN_LEDGERS = 10_000
EVENTS_PER_PAGE = 10_000
CONTRACTS_PER_FILTER, CONTRACTS_PER_REQUEST = 5, 25
KEYS_PER_REQUEST = 200
REQUESTS_AT_ONCE = 4

_RANGE = re.compile(r"within the ledger range: (\d+) - (\d+)")
_INVALID_REQUEST = "(code -32600)"


class _Page(BaseModel):
    events: list[dict[str, Any]]
    cursor: str = Field(pattern=r"^\d{19}-\d{10}$")
    latest: int = Field(alias="latestLedger")
    latest_close_time: int | None = Field(None, alias="latestLedgerCloseTime", ge=0, lt=2**32)


class _Entry(BaseModel):
    key: Base64Bytes
    xdr: Base64Bytes
    modified: int = Field(alias="lastModifiedLedgerSeq")


class _Entries(BaseModel):
    entries: list[_Entry] | None = None
    latest: int = Field(alias="latestLedger")


class Entry(NamedTuple):
    data: bytes
    """Its LedgerEntryData."""
    unchanged: Span
    """The ledgers that are known to have left it so."""


class NodeContracts:
    def __init__(self, client: RpcClient) -> None:
        self._client, self.name = client, client.name
        self._page_size, self._scan_ledgers = EVENTS_PER_PAGE, SCAN_LEDGERS
        self.newest: tuple[int, int] | None = None
        """The newest ledger that a reply has named, and when it closed."""

    def events(self, span: Span, contracts: Collection[str], kind: str = "") -> Iterator[pa.Table]:
        """All that the contracts emitted in the span, in the stored columns. `kind` may narrow it to one type."""
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            for groups in chunked(chunked(sorted(contracts), CONTRACTS_PER_REQUEST), REQUESTS_AT_ONCE):
                scans = [self._scan(span, group, kind) for group in groups]
                while scans:
                    pages = list(pool.map(lambda scan: next(scan, None), scans))
                    scans = [scan for scan, page in zip(scans, pages, strict=True) if page is not None]
                    yield from filter(None, pages)

    def entries(self, keys: Collection[bytes], per_request: int = KEYS_PER_REQUEST) -> dict[bytes, Entry]:
        """Those that exist, archived ones too, by their LedgerKey."""
        found: dict[bytes, Entry] = {}
        for group in chunked(sorted(keys), per_request):
            params = {"keys": [base64.b64encode(key).decode() for key in group]}
            reply = self._client.call("getLedgerEntries", _Entries, params)
            found |= {
                entry.key: Entry(entry.xdr, Span(entry.modified, max(entry.modified, reply.latest)))
                for entry in reply.entries or ()
            }
        return found

    def _scan(self, span: Span, contracts: list[str], kind: str) -> Iterator[pa.Table]:
        """Only the cursor says how far a page goes: a short or an empty one may end anywhere."""
        filters = [
            {"contractIds": group} | ({"type": kind} if kind else {})
            for group in chunked(contracts, CONTRACTS_PER_FILTER)
        ]
        start, cursor, reached = span.first, "", ""
        while start <= span.last:
            page = self._client.retried(partial(self._page, Span(start, span.last), cursor, filters))
            ids = [reached, *(str(event.get("id")) for event in page.events)]
            if (
                any(before >= after for before, after in pairwise(ids))
                or page.cursor <= reached
                or page.cursor < ids[-1]
            ):
                raise SourceUnavailableError(f"{self.name}: the pages of getEvents do not follow one another")
            if page.events:
                rows = rows_of_reply(self.name, page.events)
                is_within = (pc.field("ledger") >= span.first) & (pc.field("ledger") <= span.last)
                yield rows.filter(is_within & pc.field("contract_id").isin(contracts))
            toid, reached = int(page.cursor.partition("-")[0]), page.cursor
            is_at_end = ledger_of(toid + 1) > ledger_of(toid)
            start, cursor = ledger_of(toid + 1), "" if is_at_end else page.cursor

    def _page(self, span: Span, cursor: str, filters: list[dict[str, Any]]) -> _Page:
        """A cursor admits no end, so such a page may reach beyond the span."""
        size, ledgers = self._page_size, min(span.count, self._scan_ledgers)
        bounds = {} if cursor else {"startLedger": span.first, "endLedger": span.first + ledgers}
        paging = {"limit": size} | ({"cursor": cursor} if cursor else {})
        params, may_shrink = bounds | {"filters": filters, "pagination": paging}, size > 100
        try:
            page = self._client.call("getEvents", _Page, params, lambda message: may_shrink and TOO_SLOW in message)
        except NoMethodError as error:
            raise SourceError(
                f"{error}. --only needs a node that serves getEvents; leave it out for this one"
            ) from None
        except RefusedError as refusal:
            if may_shrink and TOO_SLOW in str(refusal):
                self._page_size, self._scan_ledgers = size // 2, max(self._scan_ledgers // 2, 100)
            elif (largest := LARGEST_PAGE.search(str(refusal))) and int(largest[1]) < size:
                self._page_size = int(largest[1])
            else:
                raise self._explained(span.first, refusal) from None
            return self._page(span, cursor, filters)
        if page.latest_close_time:
            self.newest = max(self.newest or (0, 0), (page.latest, page.latest_close_time))
        return page

    def _explained(self, start: int, refusal: RefusedError) -> SourceError:
        """Too old, too new and a failing database have one code. A request that is wrong has another."""
        if bounds := _RANGE.search(str(refusal)):
            oldest, latest = map(int, bounds.groups())
            if start < oldest:
                return LedgerGoneError(f"{self.name} has dropped ledger {start}; it holds {oldest}-{latest}", oldest)
            return SourceUnavailableError(f"{self.name}: ledger {start} has not reached the RPC yet")
        return SourceUnavailableError(str(refusal)) if str(refusal).endswith(_INVALID_REQUEST) else refusal
