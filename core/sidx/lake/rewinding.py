"""Reorgs: takes back the stored ledgers that a source has replaced by those of another fork."""

import logging
import time
from bisect import bisect_left

from sidx.chain import LAKE, LEDGERS
from sidx.errors import SourceUnavailableError
from sidx.lake.hash_chain import BrokenChainError
from sidx.lake.tables import lake_owners
from sidx.ranges import Commit, CommitLog, Ownership, Span, Spans, Status
from sidx.sources import LedgerSource
from sidx.store import Store

ORIGIN = "origin"
"""In the commit log, its latest entry has the hash of the chain's first ledger, which a late lake does not hold."""

_QUIET_SECONDS = 60

log = logging.getLogger(__name__)


class Rewinder:
    """With a source whose ledgers are final, it does nothing and asks nothing."""

    def __init__(self, db: Store, source: LedgerSource) -> None:
        self._db, self._source = db, source
        self._agreed: tuple[int, bytes | None] | None = None
        self._quiet_until = 0.0

    def rewind(self, top: int | None = None) -> Spans:
        """Compare the newest stored ledgers up to `top`, or the source's latest, and return those that it retracts.

        Ledgers beyond the source's latest stay unless one before them goes, since the source may only be lagging.
        """
        source = self._source
        if not source.reorg_depth or (top := source.latest() if top is None else top) is None:
            return Spans()
        if (seen := (top, source.hash_of(top))) == self._agreed:
            return Spans()
        lake = lake_owners(self._db)
        # A chain that was started anew may have a head below all that the lake holds.
        if not (self._agreed and self._agreed[0] < top):
            self._require_same_origin(bool(lake))
        orphans = Spans.union(self._orphans(lake, run) for run in self._newest(lake.complete, top))
        self._warn_if_behind(lake.complete - orphans, top)
        for span in orphans and orphans | self._begun_in_vain():
            CommitLog(self._db).retract(span)
        if retracted := orphans & (lake.complete | lake.dropped):
            log.info("%s has changed to another fork: taking back %ss %s", source.name, self._db.chain.unit, retracted)
        # Only of a stored ledger: until one is loaded at this height, it may still come from another fork.
        self._agreed = seen if top in lake.complete - orphans else None
        return retracted

    def _require_same_origin(self, has_ledgers: bool) -> None:
        first, commits = self._db.chain.first_ledger, CommitLog(self._db)
        known = [entry for entry in commits.entries([ORIGIN]) if entry.status == Status.COMMITTED]
        ours = max(known, key=lambda entry: entry.attempt).context if known else None
        if (theirs := self._source.hash_of(first)) is None or theirs.hex() == ours:
            return
        if ours and has_ledgers:
            raise BrokenChainError(
                f"{self._source.name} has another {self._named(first)} than the lake was loaded with, so it is of "
                "another chain with the same ID, as a development node is after a restart. Use a new database"
            )
        commits.record([Commit(ORIGIN, commits.new_attempt(), Span(first, first), context=theirs.hex())])

    def _warn_if_behind(self, stored: Spans, top: int) -> None:
        ahead, now = stored & Spans.between(top + 1), time.monotonic()
        if ahead and now >= self._quiet_until and self._source.hash_of(ahead.last) is None:
            self._quiet_until = now + _QUIET_SECONDS
            log.warning(
                "%s does not have %s, which the lake has. It lags, or was rolled back. Nothing is taken back until it "
                "has another at a height that the lake has",
                self._source.name,
                self._named(ahead.last),
            )

    def _begun_in_vain(self) -> Spans:
        """The heights that a job has begun, and that a shorter fork does not have."""
        unfinished = CommitLog(self._db).lines([LAKE])[LAKE].unfinished
        return unfinished.spans & Spans.between((self._source.latest() or 0) + 1)

    def _newest(self, stored: Spans, top: int) -> list[Span]:
        """The last two runs of linked ledgers. One that is older was checked when the next was begun."""
        return list(stored & Spans.between(last=top))[-2:]

    def _orphans(self, lake: Ownership, run: Span) -> Spans:
        """Each ledger of a run names the one before it, so those of another fork are its last few."""
        depth, source = self._source.reorg_depth, self._source
        if (newest := source.hash_of(run.last)) is None:
            return Spans()
        recent = lake.within(Spans.between(max(run.first, run.last - depth), run.last))
        stored = dict(
            self._db.rows(f"SELECT ledger, hash_bytes FROM {LEDGERS} WHERE {recent.sql_filter()}", binary=True)
        )
        if stored.get(run.last, newest) == newest:
            return Spans()
        self._require_same_origin(has_ledgers=True)

        def is_orphan(ledger: int) -> bool:
            if (theirs := source.hash_of(ledger)) is None:
                raise SourceUnavailableError(f"{source.name} has changed forks, and lacks {self._named(ledger)}")
            return bool(theirs != stored[ledger])

        ledgers = sorted(stored)
        fork = ledgers[bisect_left(ledgers, True, hi=len(ledgers) - 1, key=is_orphan)]
        last = (lake.complete.around(run.last) or run).last
        self._require_within_reach(fork, last)
        # With no ledger before it to compare, the fork may lie further back, among those of which rows were kept.
        return Spans.between(last - depth + 1 if fork == run.first else fork, last) - (
            lake.complete & Spans.between(last=fork - 1)
        )

    def _require_within_reach(self, fork: int, last: int) -> None:
        name, depth = self._source.name, self._source.reorg_depth
        if last - fork >= depth:
            raise BrokenChainError(
                f"{name} is on another fork than the lake since {self._named(fork)} or earlier: a reorg deeper than "
                f"the limit of {depth}. Nothing was changed. If the node is right, raise the setting reorg_depth"
            )

    def _named(self, ledger: int) -> str:
        return f"{self._db.chain.unit} {ledger}"
