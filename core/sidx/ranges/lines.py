"""The entries of one line of the commit log, which says what one table holds."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from sidx.ranges.commits import OWNING, Commit
from sidx.ranges.ownership import Ownership
from sidx.ranges.packs import Pack
from sidx.ranges.spans import Span


class Line:
    """The latest entry under each attempt and first ledger. It is immutable."""

    def __init__(self, entries: Iterable[Commit | Pack] = ()) -> None:
        self._entries = list(entries)

    @cached_property
    def owners(self) -> Ownership:
        return Ownership.of(entry for entry in self._entries if entry.status in OWNING)

    @property
    def unfinished(self) -> Ownership:
        """The latest `processing` or `failed` entry of each ledger that is neither complete nor dropped."""
        news = Ownership.of(entry for entry in self._entries if entry.status not in OWNING)
        return news.within(~(self.owners.complete | self.owners.dropped))

    @property
    def spent(self) -> list[Commit]:
        """The entries that no longer say anything of any ledger. Whatever a tombstone hides is among them."""
        current = {entry for _, entry in self.unfinished}
        return [entry for entry in self.owners.without_owner(self._entries) if entry not in current]

    def entries(self, near: Span) -> list[Commit]:
        """Those that reach into `near`."""
        return [
            commit
            for entry in self._entries
            for commit in (entry.commits(near) if isinstance(entry, Pack) else [entry])
            if commit.span.first <= near.last and commit.span.last >= near.first
        ]

    def after(self, commits: Iterable[Commit]) -> "Line":
        """The line as it would be read once these are recorded."""
        news = [replace(commit, worker="") if commit.status in OWNING else commit for commit in commits]
        packs = [entry for entry in self._entries if isinstance(entry, Pack)]
        singles = [entry for entry in self._entries if isinstance(entry, Commit)]
        for commit in news:
            for pack in [pack for pack in packs if pack.holds(commit.attempt, commit.span.first)]:
                packs.remove(pack)
                parts = list(pack.split_at(commit.span.first))
                packs += [part for part in parts if isinstance(part, Pack)]
                singles += [part for part in parts if isinstance(part, Commit)]
        in_order = sorted([*singles, *news], key=lambda entry: entry.revision)
        return Line([*packs, *{(entry.attempt, entry.span.first): entry for entry in in_order}.values()])
