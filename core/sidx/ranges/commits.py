"""One entry of the commit log."""

from dataclasses import dataclass
from enum import StrEnum

from sidx.ranges.spans import Span

COMPLETE = 1 << 63
"""Set in every attempt but an excerpt's, so that an excerpt never outranks a complete ledger."""


class Status(StrEnum):
    PROCESSING = "processing"
    FAILED = "failed"
    COMMITTED = "committed"
    DROPPED = "dropped"
    """A tombstone: it owns its span, and has no rows. Nobody wants those ledgers any more."""
    RETRACTED = "retracted"
    """A tombstone that leaves a gap: what stood there was wrong, and the ledgers are still wanted."""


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
    """Left empty, it is recorded as this process."""
    tries: int = 1
    error: str = ""
    error_code: str = ""
    """The `code` of the error, if it had one."""

    @property
    def is_excerpt(self) -> bool:
        return self.attempt < COMPLETE
