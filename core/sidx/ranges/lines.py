"""The entries of one line of the commit log, which says what one table holds."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from sidx.ranges.commits import OWNING, Commit, latest
from sidx.ranges.ownership import Ownership
from sidx.ranges.packs import Pack
from sidx.ranges.spans import Span


class Line:
    """The latest entry under each attempt and first ledger. It is immutable."""

    def __init__(self, entries: Iterable[Commit | Pack] = ()) -> None:
        self._entries = list(entries)
        self._singles = [entry for entry in self._entries if isinstance(entry, Commit)]
        self.packs = [entry for entry in self._entries if isinstance(entry, Pack)]

    @cached_property
    def owners(self) -> Ownership:
        return Ownership.of(entry for entry in self._entries if entry.status in OWNING)

    @property
    def unfinished(self) -> Ownership:
        """The latest `processing` or `failed` entry of each ledger that is neither complete nor dropped."""
        news = Ownership.of(entry for entry in self._singles if entry.status not in OWNING)
        return news.within(~(self.owners.complete | self.owners.dropped))

    @property
    def spent(self) -> list[Commit]:
        """The entries that no longer say anything of any ledger. A tombstone is one only under a higher attempt."""
        current = {entry for _, entry in self.unfinished}
        stored = [pack.entry for pack in self.packs if pack.entry and not self.owners.owns_any(pack)]
        loose = [pack for pack in self.packs if not (pack.entry or self.owners.is_intact(pack))]
        doubted = [commit for pack in loose for commit in pack.commits(pack.extent)]
        return stored + [
            entry for entry in [*self._singles, *doubted] if entry not in current and not self.owners.owns_any(entry)
        ]

    def entries(self, near: Span) -> list[Commit]:
        """Those that reach into `near`."""
        singles = (each for each in self._singles if each.span.first <= near.last and each.span.last >= near.first)
        return latest([*(commit for pack in self.packs for commit in pack.commits(near)), *singles])

    def after(self, commits: Iterable[Commit]) -> "Line":
        """The line as it would be read once these are recorded."""
        news = (replace(commit, worker="") if commit.status in OWNING else commit for commit in commits)
        return Line([*self.packs, *latest([*self._singles, *news])])
