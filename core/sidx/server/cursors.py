"""Where a listing has got to. The client holds all of it, so a cursor outlives the server that gave it."""

import base64
import hashlib
from typing import Annotated, Self

import msgspec

from sidx.chain import LAKE
from sidx.ranges import LAST_LEDGER, Span, Spans
from sidx.server.catalogue import Snapshot
from sidx.server.errors import RequestError
from sidx.server.filters import Listing

Ledger = Annotated[int, msgspec.Meta(ge=0, le=LAST_LEDGER)]

_CHECK_BYTES = 4


class Cursor(msgspec.Struct, array_like=True, frozen=True):
    edition: str
    """The table's."""
    retraction: int
    """The attempt of the latest reorg before the listing began."""
    kept_from: int
    """The ledger after the last that `--keep` had dropped by then."""
    whole: tuple[Ledger, Ledger] | None
    """The ledgers that have been whole at every page. A gap that is filled behind the cursor is still a gap here."""
    key: tuple[bytes, ...] = ()
    """That of the last row as text, or its first columns."""
    sent: Annotated[int, msgspec.Meta(ge=0, le=1 << 31)] = 0
    """How many of the rows that share this key were sent. 0 if all were."""

    @classmethod
    def of(cls, listing: Listing, snapshot: Snapshot) -> Self:
        """Where this page starts. Raises if the listing cannot go on from there."""
        table, whole, lake = listing.table, snapshot.whole(listing.table), snapshot.owners[LAKE]
        if listing.after is None:
            latest = max((each.attempt for each in snapshot.retractions), default=0)
            kept_from = lake.dropped.last + 1 if lake.dropped else 0
            return cls(table.edition, latest, kept_from, (whole.first, whole.last) if whole else None)
        cursor = cls._parse(listing.after, listing)
        if cursor.edition != table.edition:
            raise _too_old(f"{table.name} has been rebuilt, or is now made from other tables")
        if not 0 < len(cursor.key) <= len(table.key) or (table.ledger and not _is_ledger(cursor.key[0])):
            raise bad_cursor()
        replaced = min((each.first for each in snapshot.retractions if each.attempt > cursor.retraction), default=None)
        if table.ledger:
            ledger = int(cursor.key[0])
            if replaced is not None and replaced <= ledger:
                raise _too_old("a reorg has replaced rows that it had reached")
            if not listing.is_descending and lake.dropped & Spans.between(max(ledger, cursor.kept_from)):
                raise _too_old("--keep has dropped rows that it had not reached yet")
        still = cursor._spans & Spans([whole] if whole else []) & Spans.between(last=replaced and replaced - 1)
        return msgspec.structs.replace(cursor, whole=(still.first, still.last) if still else None)

    @property
    def span(self) -> Span | None:
        return next(iter(self._spans), None)

    @property
    def _spans(self) -> Spans:
        return Spans.between(*self.whole) if self.whole else Spans()

    def moved(self, listing: Listing, key: tuple[bytes, ...], sent: int = 0) -> str:
        """The text of the cursor at another place."""
        packed = msgspec.msgpack.encode(msgspec.structs.replace(self, key=key, sent=sent))
        return base64.urlsafe_b64encode(_check(packed, listing) + packed).decode().rstrip("=")

    @classmethod
    def _parse(cls, text: str, listing: Listing) -> Self:
        try:
            data = base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)
            if data[:_CHECK_BYTES] == _check(data[_CHECK_BYTES:], listing):
                return msgspec.msgpack.decode(data[_CHECK_BYTES:], type=cls)
        except (ValueError, msgspec.DecodeError):
            pass
        raise bad_cursor()


def _check(packed: bytes, listing: Listing) -> bytes:
    """Catches mistakes, and need be no secret: whatever a cursor holds is only ever compared with a key."""
    subject = repr((listing.table.name, listing.arguments, listing.conditions, listing.is_descending))
    return hashlib.sha256(packed + subject.encode()).digest()[:_CHECK_BYTES]


def _is_ledger(text: bytes) -> bool:
    return text.isdigit() and len(text) <= 10 and int(text) <= LAST_LEDGER


def bad_cursor() -> RequestError:
    cause = "`after` is not the `next` of a page with this table, order and filters"
    return RequestError(400, "bad_cursor", f"{cause}. Start again without it")


def _too_old(cause: str) -> RequestError:
    return RequestError(410, "cursor_too_old", f"the cursor is too old: {cause}. Start again without `after`")
