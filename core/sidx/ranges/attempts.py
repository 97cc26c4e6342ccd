"""One attempt for as long as a job can keep it, with commits that grow, so that the owner map stays short."""

from collections.abc import Iterable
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
        self._claimed: dict[str, Spans] = {}
        self._commits: list[Commit] = []

    def claim(self, spans: Spans, owners: Ownership, dataset: str = "") -> bool:
        """An attempt writes a ledger at most once, and only where it would outrank the owner."""
        claimed = self._claimed.get(dataset, Spans())
        if claimed & spans or any(commit.attempt > self.id for _, commit in owners.within(spans).with_tombstones):
            return False
        self._claimed[dataset] = claimed | spans
        return True

    def commit(self, commits: list[Commit]) -> None:
        """Record the commits in one insert, each joined to those that it touches."""
        self._log.record(self.stage(commits))

    def stage(self, commits: list[Commit]) -> set[Commit]:
        """What to record for these commits. The caller records it, or else gives this attempt up."""
        before, self._commits = self._commits, _joined_up([*self._commits, *commits])
        return set(self._commits) - set(before)

    def restamped(self, commits: Iterable[Commit], context: str) -> None:
        """Follow the log, so that the next commit under this context still joins them."""
        keys = {(commit.dataset, commit.attempt, commit.span) for commit in commits}
        self._commits = [
            replace(own, context=context) if (own.dataset, own.attempt, own.span) in keys else own
            for own in self._commits
        ]


def grown(recorded: list[Commit], commits: Iterable[Commit]) -> set[Commit]:
    """What to record so that the commits join those that they touch, whichever process recorded them."""
    recorded = [replace(commit, worker="") for commit in recorded]
    return set(_joined_up([*recorded, *commits])) - set(recorded)


def _joined_up(commits: list[Commit]) -> list[Commit]:
    kept: list[Commit] = []
    for commit in sorted(commits, key=lambda commit: (commit.dataset, commit.attempt, commit.span)):
        kept.append(_joined(kept.pop(), commit) if kept and _continues(kept[-1], commit) else commit)
    return kept


def _continues(before: Commit, commit: Commit) -> bool:
    is_alike = replace(before, span=commit.span, rows=commit.rows, tries=commit.tries) == commit
    return is_alike and before.span.last + 1 == commit.span.first


def _joined(before: Commit, commit: Commit) -> Commit:
    span = Span(before.span.first, commit.span.last)
    return replace(commit, span=span, rows=before.rows + commit.rows, tries=max(before.tries, commit.tries))
