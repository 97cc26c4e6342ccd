"""One entry of the commit log."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from sidx.ranges.spans import Span

COMPLETE = 1 << 63
"""Set in every attempt but an excerpt's, so that an excerpt never outranks a complete ledger."""

UNIQUE_BITS = 20
"""An attempt's random low bits. They leave the clock's milliseconds 43 bits: enough until the year 2248."""


class Status(StrEnum):
    PROCESSING = "processing"
    FAILED = "failed"
    COMMITTED = "committed"
    DROPPED = "dropped"
    """A tombstone: it owns its span, and has no rows. Nobody wants those ledgers any more."""
    RETRACTED = "retracted"
    """A tombstone that leaves a gap: what stood there was wrong, and the ledgers are still wanted."""


TOMBSTONES = (Status.DROPPED, Status.RETRACTED)
OWNING = (Status.COMMITTED, *TOMBSTONES)

SHARED_FIELDS = {"dataset", "status", "context", "parts", "worker", "tries", "error", "error_code", "is_excerpt"}
"""What the commits of one kind have in common."""

_RANKS = {str(status): rank for rank, status in enumerate(Status)}


@dataclass(frozen=True, slots=True)
class Commit:
    """What became of one attempt at one span of a dataset."""

    dataset: str
    attempt: int
    span: Span
    status: str = Status.COMMITTED
    rows: int = 0
    source_attempt: int = 0
    """The attempt that owned the input, for a dataset derived from another."""
    context: str = ""
    """Whatever else decided the rows, in the writer's own terms."""
    parts: frozenset[str] = frozenset()
    """The optional parts that were written. For a derived dataset, those of its input that the source lacked."""
    worker: str = ""
    """Left empty, it is recorded as this process. It is read back only of `processing` and `failed` entries."""
    tries: int = 1
    error: str = ""
    error_code: str = ""
    """The `code` of the error, if it had one."""

    @property
    def is_excerpt(self) -> bool:
        return self.attempt < COMPLETE

    @property
    def revision(self) -> int:
        """Of the entries with one dataset, attempt and first ledger, the log keeps the last with the highest."""
        return (_RANKS[self.status] << 32) + self.span.last


def latest(entries: Iterable[Commit]) -> list[Commit]:
    """Those of one line's entries that the log would keep, were they recorded in this order."""
    in_order = sorted(entries, key=lambda entry: entry.revision)
    return list({(entry.attempt, entry.span.first): entry for entry in in_order}.values())
