"""Whether the lake knows every entry of the state, and if not, what it lacks for that."""

from dataclasses import dataclass
from typing import Self

from sidx.audit.problems import span_json
from sidx.lake.base import known_state, lost_changes, state_tables
from sidx.lake.snapshots import snapshot_of
from sidx.lake.state import Lake
from sidx.ranges import Spans
from sidx.store import Store


@dataclass(frozen=True)
class StateCoverage:
    snapshot: int | None
    """The ledger of the snapshot, if one was loaded."""
    whole_through: int | None
    """The last ledger at which every entry is known, if there is one."""
    is_whole: bool
    """Whether the lake holds nothing after that ledger."""
    missing: Spans
    """The ledgers after it whose changes are not all known."""
    datasets: tuple[str, ...]
    """Those that tell of state, and that whole ledgers among the missing were loaded without."""
    lost: Spans
    """The ledgers that `--keep` has passed by without their changes. Only a later snapshot makes up for them."""

    @classmethod
    def read(cls, db: Store) -> Self | None:
        """None on a chain whose lake holds no state."""
        if not (tables := state_tables(db)):
            return None
        lake = Lake.read(db)
        known, snapshot = known_state(db, lake), snapshot_of(lake.base)
        wanted = Spans() if known.is_whole or not lake.headers else Spans.between(last=lake.headers.spans.last)
        wanted &= Spans.between((known.whole_through or 0) + 1) & lake.beyond_base
        lacking = {table: wanted - lake.known_state(table.storage) for table in tables if db.chain.datasets_of(table)}
        without = (db.chain.datasets_of(table) for table, spans in lacking.items() if spans & lake.headers.complete)
        return cls(
            snapshot.ledger if snapshot else None,
            known.whole_through,
            known.is_whole,
            Spans.union(lacking.values()),
            tuple(sorted(frozenset[str]().union(*without))),
            lost_changes(db, lake),
        )

    def as_json(self) -> dict[str, object]:
        return {
            "snapshot": self.snapshot,
            "whole_through": self.whole_through,
            "is_whole": self.is_whole,
            "missing": [span_json(span) for span in self.missing],
            "lost": [span_json(span) for span in self.lost],
            "without": list(self.datasets),
        }
