"""`--keep`: drops the ledgers that leave the window, once what later rows rest on has been kept."""

from dataclasses import replace

from sidx.compiler.latest import reads_base
from sidx.errors import DatabaseError, PluginError, SettingsError
from sidx.lake.base import create_base
from sidx.lake.folding import fold
from sidx.lake.keeping import create_tables, keep
from sidx.lake.state import Lake
from sidx.lake.tables import lake_owners, partial_ledgers
from sidx.live.run import Run
from sidx.projector import Projector, keeping, stored_tables
from sidx.projector.releases import plan_for
from sidx.projector.searching import search_marks
from sidx.projector.state import Snapshot, Tracker
from sidx.ranges import LAST_LEDGER, Commit, CommitLog, Ownership, Span, Spans, Status
from sidx.sources import is_outage
from sidx.store.schema import table_names

CONSENT = "keep"
"""In the commit log, its latest entry says which ledgers `--keep` may delete, and its `rows` how many it keeps."""

SLICE_LEDGERS = 50_000


def require_consent(run: Run, ledgers: int, first: int, tip: int) -> None:
    """Refuse to delete history that was not loaded under `--keep`, or under a longer one, unless forced."""
    log, lake = CommitLog(run.db), lake_owners(run.db)
    earlier = max(
        (each for each in log.entries([CONSENT]) if each.status == Status.COMMITTED),
        key=lambda entry: entry.attempt,
        default=None,
    )
    if earlier:
        agreed = Spans([earlier.span]) if earlier.rows <= ledgers else Spans()
    else:
        agreed = Spans.between(lake.dropped.first) if lake.dropped else Spans()
    held = lake.complete | partial_ledgers(run.db, lake)
    doomed = (held & Spans.between(last=max(tip, held.last) - ledgers)) - agreed if held else held
    if doomed and not run.force:
        raise SettingsError(
            f"--keep {ledgers} would delete {doomed.count:,} of the lake's {held.count:,} {run.db.chain.unit}s, "
            f"{doomed.first} to {doomed.last}, and the rows decoded from them. Add --force to do so"
        )
    start = min([first, *(spans.first for spans in (held, agreed) if spans)])
    if not earlier or (earlier.span.first, earlier.rows) != (start, ledgers):
        log.record([Commit(CONSENT, log.new_attempt(), Span(start, LAST_LEDGER), rows=ledgers)])


class Retention:
    def __init__(self, run: Run, ledgers: int) -> None:
        self._db, self._keep, self._log = run.db, ledgers, CommitLog(run.db)
        self._trackers = [Tracker(run.db, plan_for(run.db, protocol)) for protocol in (*run.protocols, *run.unfollowed)]
        self._plans = [tracker.plan for tracker in self._trackers]
        self._reads_history = any(map(keeping.rests_on_history, self._plans))
        self._is_searched = all(search_marks(run.db, plan) for plan in filter(keeping.rests_on_history, self._plans))
        self._has_tables = False
        self._reads_state = any(plan.protocol.latest or reads_base(plan) for plan in self._plans)
        self._projectors = [
            Projector(run.db, plan.protocol)
            for plan in self._plans[: len(run.protocols)]
            if keeping.latest_event_tables(plan)
        ]

    def oldest(self, reached: int) -> int:
        """The first ledger of the window."""
        return reached - self._keep + 1

    def spared(self, lake: Lake, reached: int) -> Spans:
        """The ledgers that need not be loaded. Those of a pause must be, if a plugin or the state rests on them."""
        return self._spared_by_plugins(lake, reached) - self._unfolded(lake)

    def _unfolded(self, lake: Lake) -> Spans:
        """The ledgers that the state still lacks, if a plugin reads it or a snapshot has begun it."""
        is_wanted = self._reads_state or any(commit.context for _, commit in lake.base)
        return lake.beyond_base - lake.headers.dropped if is_wanted else Spans()

    def _spared_by_plugins(self, lake: Lake, reached: int) -> Spans:
        read, dropped = lake.kept.complete, lake.headers.dropped
        if not self._reads_history:
            return Spans.between(last=self.oldest(reached) - 1) | dropped
        # A search stands in for reading only before the window, and only for the plugins that it serves.
        read &= dropped | Spans.between(last=self.oldest(reached) - 1) if self._is_searched else dropped
        return read | (dropped & Spans.between(last=read.first if read else None))

    def expire(self, reached: int, is_final: bool, awaited: Spans) -> None:
        """In steps of a tenth, so that the log does not get a tombstone for each ledger.

        The state takes ledgers in order, so those after a gap that is `awaited` stay until it has been filled.
        """
        stored = Lake.read(self._db)
        lake, awaited = stored.headers, awaited & self._unfolded(stored)
        # Only ledgers that are there can displace older ones.
        old = lake.spans and lake.spans & Spans.between(last=self.oldest(min(reached, lake.spans.last)) - 1)
        old -= Spans.between(awaited.first) if awaited else Spans()
        if old.count > (0 if is_final else self._keep // 10):
            for piece, _ in old.batches({span.first: span.count for span in old.chunks(SLICE_LEDGERS)}, SLICE_LEDGERS):
                self._drop(piece)
        elif lake.dropped:
            self._drop_strays(lake.dropped)

    def _drop(self, spans: Spans) -> None:
        if not self._has_tables:
            create_tables(self._db)
            create_base(self._db)
            self._has_tables = True
        self._decode_latest_events(spans)
        # Taken first, so that a ledger which is loaded again meanwhile outranks its tombstone.
        attempt, snapshot = self._log.new_attempt(), Snapshot(self._db, self._plans)
        states = [tracker.read(snapshot) for tracker in self._trackers if tracker.plan.context_targets]
        operations = {toid for state in states for toid in keeping.operations_to_keep(state, spans)}
        marks = keeping.marks(self._plans).union(*(search_marks(self._db, plan) for plan in self._plans))
        kept, lake = keep(self._db, snapshot.lake, spans, operations, marks), snapshot.lake.headers
        # From the first ledger ever dropped, so that each tombstone replaces the one before.
        span = Span((lake.dropped | spans).first, max(spans.last, _last_before(lake, spans.last)))
        tombstones = [Commit(line, attempt, span, Status.DROPPED) for line in [*snapshot.lake.lines, *self._decoded()]]
        self._log.record([*kept, *self._folded(snapshot, spans, tombstones[0]), *tombstones])

    def _decode_latest_events(self, spans: Spans) -> None:
        """Ledgers of a pause leave the window before anything else decodes them. A failure only leaves a gap."""
        for projector in self._projectors:
            try:
                projector.catch_up(Span(spans.first, spans.last))
            except (PluginError, DatabaseError) as error:
                if is_outage(error):
                    raise

    def _folded(self, snapshot: Snapshot, spans: Spans, tombstone: Commit) -> list[Commit]:
        """What `Latest` views keep of these ledgers: layers of the base, and the last rows of tables of events."""
        existing = table_names(self._db)
        entries = {table.storage for table in stored_tables(self._db) if table.has_entries}
        entries |= {target.storage for plan in self._plans for target in plan.entry_targets}
        commits = fold(self._db, snapshot.lake, spans, sorted(entries & existing))
        for plan in self._plans:
            for target, views in keeping.latest_event_tables(plan).items():
                if target.storage in existing:
                    own = replace(tombstone, dataset=target.dataset)
                    commits += keeping.fold_rows(self._db, target, views, snapshot.lines[target.dataset], own)
        return commits

    def _drop_strays(self, dropped: Spans) -> None:
        """Rows that were decoded while their ledgers were being dropped, or whose table no longer makes a context."""
        for dataset, owners in self._log.owners(self._decoded()).items():
            for span in (span for span in dropped if any(owners.spans.clip(span))):
                self._log.drop([dataset], span)

    def _decoded(self) -> list[str]:
        """The tables whose rows go with their ledgers. Those that others depend on are kept whole, or folded."""
        stays = {table.dataset: table.is_context or table.has_entries for table in stored_tables(self._db)}
        for plan in self._plans:
            staying = [*plan.context_targets, *plan.entry_targets, *keeping.latest_event_tables(plan)]
            stays |= {output.dataset: output in staying for output in plan.outputs}
        return [dataset for dataset, is_kept in stays.items() if not is_kept]


def _last_before(lake: Ownership, ledger: int) -> int:
    """The last dropped ledger before the next one that the lake holds."""
    later = lake.spans & Spans.between(ledger + 1)
    dropped = lake.dropped & Spans.between(last=later.first if later else None)
    return dropped.last if dropped else 0
