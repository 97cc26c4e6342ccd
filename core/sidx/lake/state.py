"""What the commit log says of the lake at one moment. It is the only way to the rows of a lake table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from sidx.database import Database
from sidx.lake.tables import KEPT, LAKE, kept_name
from sidx.ranges import CommitLog, Ownership, Spans


@dataclass(frozen=True)
class Lake:
    """Tables are named as they are stored, such as `_soroban_events`."""

    headers: Ownership
    """Who owns each ledger itself. Its `complete`, `spans` and `dropped` are the lake's."""
    _kept: Ownership
    _reads_kept: bool = False

    @classmethod
    def read(cls, db: Database) -> Self:
        return cls.of(CommitLog(db).read())

    @classmethod
    def of(cls, lines: Mapping[str, Ownership]) -> Self:
        return cls(lines[LAKE], lines[KEPT].within(lines[LAKE].dropped))

    @property
    def lines(self) -> list[str]:
        """The lake's lines in the log, without those of kept rows."""
        return [LAKE]

    def within(self, spans: Spans) -> Self:
        return replace(self, headers=self.headers.within(spans), _kept=self._kept.within(spans))

    def with_kept(self) -> Self:
        """The lake, and where `--keep` has dropped its ledgers, the rows that were kept of them."""
        return replace(self, _reads_kept=True)

    @property
    def kept(self) -> Ownership:
        """The dropped ledgers of which rows were kept. A commit's `parts` hold the marks that it was kept with."""
        return self._kept

    @cached_property
    def readable(self) -> Ownership:
        """Like `headers`, and after `with_kept` with the kept ledgers in the place of their tombstones."""
        if not (self._reads_kept and self._kept):
            return self.headers
        segments = [*self.headers.within(~self._kept.spans).with_tombstones, *self._kept]
        return Ownership(sorted(segments, key=lambda segment: segment[0]))

    def inputs(self, tables: Iterable[str]) -> Ownership:
        """What a reader of these tables gets, over all of `readable`.

        Each commit's `attempt` changes whenever the owner of one of the tables does, also when an absent one arrives,
        and is that owner's own where they all have the same. Its `parts` are the datasets that are there, and
        `not_in_source` tells those that the source lacked.
        """
        return self.readable

    def places(self, table: str) -> dict[str, str]:
        """Each table to read, with the condition that picks its committed rows."""
        whole = {table: self.headers.sql_filter()}
        # Rows may have been kept twice, by a retry or by two followers.
        return (
            whole | {f"{kept_name(table)} FINAL": self._kept.sql_filter()} if self._reads_kept and self._kept else whole
        )

    def select(self, table: str, columns: str, condition: str = "1") -> str:
        return " UNION ALL ".join(
            f"SELECT {columns} FROM {place} WHERE {owned} AND {condition}"
            for place, owned in self.places(table).items()
        )
