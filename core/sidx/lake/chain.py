"""Keeps the lake to one history: every ledger names the hash of the one before it."""

from collections.abc import Sequence
from typing import NamedTuple

from sidx.database import Database
from sidx.errors import SourceError
from sidx.lake.scanning import WrittenLedger
from sidx.lake.tables import LEDGERS
from sidx.ranges import LAST_LEDGER, Ownership, Span, Spans


class BrokenChainError(SourceError):
    """A ledger is of another history than its neighbour, as after a testnet reset."""


class Link(NamedTuple):
    hash: bytes
    previous_hash: bytes


def with_neighbours(spans: Spans) -> Spans:
    return Spans(Span(max(span.first - 1, 0), min(span.last + 1, LAST_LEDGER)) for span in spans)


def stored_links(db: Database, owners: Ownership) -> dict[int, Link]:
    if not owners:
        return {}
    rows = db.rows(f"SELECT ledger, hash_bytes, previous_hash_bytes FROM {LEDGERS} WHERE {owners.sql_filter()}")
    return {ledger: Link(*hashes) for ledger, *hashes in rows}


def sound_prefix(
    ledgers: Sequence[WrittenLedger], stored: dict[int, Link]
) -> tuple[Sequence[WrittenLedger], BrokenChainError | None]:
    """The ledgers that may be committed, and why the next one may not."""
    run_start = 0
    for index, ledger in enumerate(ledgers):
        if index == 0 or ledgers[index - 1].sequence != ledger.sequence - 1:
            run_start = index
        elif ledgers[index - 1].hash != ledger.previous_hash:
            return ledgers[:index], _refusal(ledger, f"ledger {ledger.sequence - 1} of {ledgers[index - 1].origin}")
        if (contradicted := _contradicted(ledger, stored)) is not None:
            # The ledgers chained to this one are of its history, and go with it.
            return ledgers[:run_start], _refusal(ledger, f"the stored ledger {contradicted}")
    return ledgers, None


def _contradicted(ledger: WrittenLedger, stored: dict[int, Link]) -> int | None:
    before, same, after = (stored.get(ledger.sequence + step) for step in (-1, 0, 1))
    if before and before.hash != ledger.previous_hash:
        return ledger.sequence - 1
    if same and same.hash != ledger.hash:
        return ledger.sequence
    if after and after.previous_hash != ledger.hash:
        return ledger.sequence + 1
    return None


def _refusal(ledger: WrittenLedger, other: str) -> BrokenChainError:
    return BrokenChainError(
        f"{ledger.origin}: the hash chain is broken: ledger {ledger.sequence} contradicts {other}. "
        "They are of different histories; after a network reset, use a new database"
    )
