"""Keeps the lake to one history: every ledger names the hash of the one before it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sidx.errors import SourceError
from sidx.lake.batches import Header
from sidx.ranges import LAST_LEDGER, Span, Spans

SNAPSHOT = 0
"""In the place of an attempt, for the header that proved a snapshot."""


class BrokenChainError(SourceError):
    """A ledger is of another history than its neighbour, as after a testnet reset."""


class Link(NamedTuple):
    """A stored header."""

    ledger: int
    attempt: int
    hash: bytes
    previous_hash: bytes


def with_neighbours(spans: Spans) -> Spans:
    return Spans(Span(max(span.first - 1, 0), min(span.last + 1, LAST_LEDGER)) for span in spans)


def sound_prefix(
    headers: Sequence[Header], links: Iterable[Link], unit: str
) -> tuple[Sequence[Header], BrokenChainError | None]:
    """The ledgers that may be committed, and why the next one may not."""
    stored: dict[int, list[Link]] = {}
    for link in links:
        stored.setdefault(link.ledger, []).append(link)
    run_start = 0
    for index, header in enumerate(headers):
        if index == 0 or headers[index - 1].ledger != header.ledger - 1:
            run_start = index
        elif headers[index - 1].hash != header.previous_hash:
            return headers[:index], _refusal(header, f"{unit} {header.ledger - 1} of {headers[index - 1].origin}", unit)
        if other := _contradicted(header, stored):
            whose = "the snapshot's" if other.attempt == SNAPSHOT else "the stored"
            # The ledgers chained to this one are of its history, and go with it.
            return headers[:run_start], _refusal(header, f"{whose} {unit} {other.ledger}", unit)
    return headers, None


def _contradicted(header: Header, stored: Mapping[int, list[Link]]) -> Link | None:
    before, same, after = (stored.get(header.ledger + step, ()) for step in (-1, 0, 1))
    others = [link for link in before if link.hash != header.previous_hash]
    others += [link for link in same if link.hash != header.hash]
    others += [link for link in after if link.previous_hash != header.hash]
    return others[0] if others else None


def _refusal(header: Header, other: str, unit: str) -> BrokenChainError:
    return BrokenChainError(
        f"{header.origin}: the hash chain is broken: {unit} {header.ledger} contradicts {other}. "
        "They are of different histories; after a network reset, use a new database"
    )
