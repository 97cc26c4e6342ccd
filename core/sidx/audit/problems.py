"""What an audit can find."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from sidx.ranges import Span, Spans


class Kind(StrEnum):
    MISSING = "missing"
    PARTIAL = "partial"
    FAILED = "failed"
    STALE = "stale"
    UNREAD = "unread"
    UNSEARCHED = "unsearched"
    INCOMPLETE = "incomplete"
    NOT_IN_SOURCE = "not_in_source"
    BROKEN_CHAIN = "broken_chain"
    DUPLICATES = "duplicates"
    WRONG_COUNT = "wrong_count"
    CORRUPT = "corrupt"
    SCHEMA = "schema"
    DETACHED_PART = "detached_part"
    PLUGIN = "plugin"
    UNCHECKED = "unchecked"
    """A check could not run, so nothing is known of what it looks for."""


DAMAGE = frozenset({Kind.BROKEN_CHAIN, Kind.DUPLICATES, Kind.WRONG_COUNT})
"""The commit log takes these ledgers for done, so only a forced job redoes them."""


@dataclass(frozen=True)
class Problem:
    kind: Kind
    subject: str
    """`lake`, or the name of a plugin."""
    span: Span | None = None
    detail: str = ""
    is_for_repair: bool = True
    """False if `repair` cannot mend it. The detail then says what can."""

    def __str__(self) -> str:
        ledgers = f" {self.span.first}-{self.span.last}" if self.span else ""
        return f"{self.subject}: {self.kind.replace('_', ' ')}{ledgers}" + (f": {self.detail}" if self.detail else "")

    def as_json(self) -> dict[str, object]:
        return {"kind": self.kind, "subject": self.subject, **span_json(self.span), "detail": self.detail}


def problems_in(spans: Spans, kind: Kind, subject: str, detail: str = "") -> list[Problem]:
    return [Problem(kind, subject, span, detail) for span in spans]


def spans_of(problems: Iterable[Problem]) -> Spans:
    return Spans(problem.span for problem in problems if problem.span)


def span_json(span: Span | None) -> dict[str, int | None]:
    return {"first": span.first if span else None, "last": span.last if span else None}
