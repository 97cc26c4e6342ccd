"""One attempt for as long as a job can keep it, with commits that grow, so that the owner map stays short."""

from dataclasses import replace

from sidx.ranges.commits import Commit
from sidx.ranges.log import CommitLog
from sidx.ranges.ownership import Ownership
from sidx.ranges.spans import Span, Spans


class Attempt:
    """Not safe for threads: callers hold a lock."""

    def __init__(self, log: CommitLog) -> None:
        self._log = log
        self.id = log.new_attempt()
        self._claimed = Spans()
        self._commits: list[Commit] = []

    def claim(self, spans: Spans, owners: Ownership) -> bool:
        """An attempt writes a ledger at most once, and only where it would outrank the owner."""
        if self._claimed & spans or any(commit.attempt > self.id for _, commit in owners.within(spans).with_tombstones):
            return False
        self._claimed |= spans
        return True

    def commit(self, commits: list[Commit]) -> None:
        """Record the commits in one insert, each joined to those that it touches."""
        kept = self._commits
        for commit in commits:
            touching = [other for other in kept if _joins(commit, other)]
            kept = [other for other in kept if not _joins(commit, other)] + [_joined(commit, touching)]
        self._log.record(set(kept) - set(self._commits))
        self._commits = kept


def _joins(commit: Commit, other: Commit) -> bool:
    touches = other.span.last + 1 == commit.span.first or commit.span.last + 1 == other.span.first
    return touches and replace(other, span=commit.span, rows=commit.rows, tries=commit.tries) == commit


def _joined(commit: Commit, others: list[Commit]) -> Commit:
    group = [commit, *others]
    span = Span(min(each.span.first for each in group), max(each.span.last for each in group))
    return replace(commit, span=span, rows=sum(each.rows for each in group), tries=max(each.tries for each in group))
