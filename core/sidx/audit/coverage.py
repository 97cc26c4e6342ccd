"""What the commit log says of the lake and of each plugin. It counts no rows, so it is quick on any lake."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial, reduce
from operator import and_
from typing import Self

from sidx.audit.problems import Kind, Problem, problems_in, spans_of
from sidx.compiler.plan import Plan
from sidx.compiler.schema import FAILURES
from sidx.errors import OTHER_NETWORK, PluginError
from sidx.lake import LAKE, lake_owners, partial_ledgers
from sidx.lake.bounds import window
from sidx.lake.coverage import is_selection
from sidx.lake.tables import by_dataset, holding, not_in_source
from sidx.projector import keeping, lookalikes
from sidx.projector.absence import LeftOut, left_out, wholly_left_out
from sidx.projector.completeness import completeness
from sidx.projector.lookalikes import Lookalike
from sidx.projector.pending import TableState, table_states
from sidx.projector.releases import active_releases, plan_for
from sidx.projector.searching import unsearched
from sidx.projector.state import Snapshot, State, Tracker
from sidx.ranges import CommitLog, Ownership, Span, Spans, Status
from sidx.registry import Registry
from sidx.store import Store

CAUSES = {
    Kind.UNREAD: "--keep passed them by before they were read for new contracts, upgrades and lookups",
    Kind.UNSEARCHED: "the lake lacks them, so contracts made in them are not watched. A repair from a node finds those",
    Kind.INCOMPLETE: "--only has not loaded all that it needs",
    Kind.NOT_IN_SOURCE: "their meta has no classic or fee events. Repair from a lake exported with them (CAP-67)",
}
_NO_DIAGNOSTICS = "their meta has no diagnostics, and so no invocations. Repair from a lake exported with them"


@dataclass(frozen=True)
class LakeCoverage:
    owners: Ownership
    window: Spans
    """The ledgers that ought to be complete."""
    partial: Spans
    selected: Spans
    """Those that `--only` has loaded. They are complete for some contracts, and so are no gap."""
    failures: Ownership
    without: dict[str, Spans]
    """By dataset, the complete ledgers that lack it, where others have it."""
    unloaded: tuple[str, ...]
    """The datasets that a new database would get, and that no complete ledger has."""

    @classmethod
    def read(cls, db: Store, first: int | None = None, last: int | None = None) -> Self:
        """An open end reaches to the furthest ledger that any job has begun."""
        log, owners = CommitLog(db), lake_owners(db)
        failures = log.unfinished(LAKE, Status.FAILED)
        # Nothing could clear the failure of a mistaken source, whose ledgers may lie millions away from the lake's.
        ours = failures.where(lambda entry: entry.error_code != OTHER_NETWORK)
        begun = owners.spans | ours.spans | log.unfinished(LAKE, Status.PROCESSING).spans
        # What `--keep` has dropped is no gap, unless the bounds ask for it.
        wanted = window(first, last, begun, db.chain.first_ledger) - (owners.dropped if first is None else Spans())
        loaded = by_dataset(db, owners)
        without = {name: (owners.complete & wanted) - held for name, held in loaded.items()}
        unloaded = tuple(
            each.name for each in db.chain.datasets if loaded and each.is_default and each.name not in loaded
        )
        selected = owners.where(is_selection).spans & wanted
        files = partial_ledgers(db, owners.within(wanted - selected))
        without = {name: each for name, each in without.items() if each}
        return cls(owners, wanted, files, selected, failures.within(wanted - selected), without, unloaded)

    @property
    def complete(self) -> Spans:
        return self.owners.complete & self.window

    @property
    def held(self) -> Spans:
        """The ledgers of which anything is stored."""
        return self.complete | self.partial | self.selected

    @property
    def missing(self) -> Spans:
        return self.window - self.held - self.failures.spans

    @property
    def lacking(self) -> dict[Kind, Spans]:
        gaps = {Kind.MISSING: self.missing, Kind.PARTIAL: self.partial, Kind.FAILED: self.failures.spans}
        return gaps | {Kind.NOT_IN_SOURCE: Spans.union(self.unsourced.values())}

    @property
    def unsourced(self) -> dict[str, Spans]:
        """The ledgers whose source lacked a dataset, by the cause."""
        calls = self.owners.where(lambda commit: "invocations" in not_in_source(commit))
        events = self.owners.where(lambda commit: bool(not_in_source(commit) - {"invocations"}))
        return {CAUSES[Kind.NOT_IN_SOURCE]: events.spans & self.window, _NO_DIAGNOSTICS: calls.spans & self.window}

    def gaps(self) -> list[Problem]:
        return [
            *problems_in(self.missing - self.owners.dropped, Kind.MISSING, LAKE),
            *problems_in(self.missing & self.owners.dropped, Kind.MISSING, LAKE, "older than what --keep has kept"),
            *problems_in(self.partial, Kind.PARTIAL, LAKE, "only events from an event file are stored"),
            *(
                each
                for name in self.without
                for each in problems_in(self.holes(name), Kind.MISSING, LAKE, f"in {name}")
            ),
            *failure_problems(self.failures, LAKE),
        ]

    def holes(self, dataset: str) -> Spans:
        """What a dataset lacks between its first and last ledger. It may begin late or end early, as jobs choose."""
        held = holding(self.owners, frozenset([dataset]))
        return self.without[dataset] & Spans.between(held.first, held.last) if dataset in self.without else Spans()


@dataclass(frozen=True)
class PluginCoverage:
    """A ledger is done when every table that is not left out there has it, as it now follows from the lake."""

    name: str
    done: Spans = field(default_factory=Spans)
    by_table: dict[Kind, dict[str, Spans]] = field(default_factory=dict)
    """What is missing or stale, where no failure explains it."""
    faults: list[Problem] = field(default_factory=list)
    """The problems that have a cause to tell."""
    without_input: dict[Kind, Spans] = field(default_factory=dict)
    """Where the lake lacks something that this plugin needs."""
    known_from: int | None = None
    lookalikes: list[Lookalike] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    causes: Mapping[Kind, str] = field(default_factory=CAUSES.copy)

    @classmethod
    def of(cls, name: str, state: State | PluginError, window: Spans, bounds: Spans | None = None) -> Self:
        if isinstance(state, PluginError):
            return cls(name, faults=[Problem(Kind.PLUGIN, name, detail=unusable(name, state))])
        db, tables, (unread, known_from) = state.snapshot.db, table_states(state), keeping.unread(state)
        failures = _decoding_failures(db, tables, window)
        unfailed, faults = window - failures.spans, failure_problems(failures, name)
        absences, idle = left_out(state, window), wholly_left_out(state)
        # A table that was loaded without is a choice. A plugin that decodes nothing at all is not.
        unloaded = idle & Spans.union(each.ledgers for each in absences if not (each.is_unsourced or each.is_selected))
        by_table = {
            Kind.MISSING: {each.table.name: (each.missing | unloaded) & unfailed for each in tables},
            Kind.STALE: {each.table.name: each.stale & unfailed for each in tables},
        }
        if changed := [_shown_name(state, each.table.name) for each in tables if not each.is_shown]:
            detail = f"the installed version defines {', '.join(changed)} otherwise than the views show them"
            faults.append(Problem(Kind.PLUGIN, name, detail=f"{detail}. Run `sidx plugin backfill {name}`"))
        unread = unread if bounds is None else unread & bounds
        without_input = {Kind.UNREAD: unread, Kind.NOT_IN_SOURCE: state.not_in_source & window}
        without_input[Kind.UNSEARCHED] = unsearched(db, state.lake, state.plan)
        known = completeness(state)
        incomplete = without_input[Kind.INCOMPLETE] = (known.selected - known.whole) & window
        done = reduce(and_, (each.done | each.left_out for each in tables), window - idle - incomplete)
        causes = CAUSES | {Kind.INCOMPLETE: known.cause}
        return cls(name, done, by_table, faults, without_input, known_from, lookalikes.found(state), absences, causes)

    @property
    def lacking(self) -> dict[Kind, Spans]:
        undecoded = {
            kind: Spans.union(set(self.by_table.get(kind, {}).values())) for kind in (Kind.MISSING, Kind.STALE)
        }
        return undecoded | {Kind.FAILED: spans_of(self.faults)} | dict.fromkeys(CAUSES, Spans()) | self.without_input

    @property
    def problems(self) -> list[Problem]:
        undecoded = [problem for kind, tables in self.by_table.items() for problem in _by_span(self.name, kind, tables)]
        unfed = [
            each
            for kind, spans in self.without_input.items()
            for each in problems_in(spans, kind, self.name, self.causes[kind])
        ]
        unsourced = [
            Problem(Kind.NOT_IN_SOURCE, self.name, span, f"in {', '.join(each.tables)}: {each.cause}")
            for each in self.left_out
            for span in (each.ledgers if each.is_unsourced else ())
        ]
        return undecoded + unfed + unsourced + self.faults


def _shown_name(state: State, table: str) -> str:
    return FAILURES if table == state.plan.failures.name else table


def plugin_states(db: Store, registry: Registry) -> dict[str, Callable[[], State | PluginError]]:
    """For each active plugin, how to read its state from one snapshot of the log, or why it has none."""
    plans: dict[str, Plan | PluginError] = {}
    for name in (releases := active_releases(db)):
        try:
            plans[name] = plan_for(db, registry.get(name), releases)
        except PluginError as error:
            plans[name] = error
    snapshot = Snapshot(db, [plan for plan in plans.values() if isinstance(plan, Plan)])

    def read(plan: Plan | PluginError) -> State | PluginError:
        return Tracker(db, plan).read(snapshot) if isinstance(plan, Plan) else plan

    return {name: cache(partial(read, plan)) for name, plan in plans.items()}


def unusable(plugin: str, error: PluginError) -> str:
    cause = str(error).rstrip(".")
    return (
        f"it is active in this database, but {cause}{'' if cause.endswith('?') else '.'} "
        f"Install it, or delete its tables with `sidx plugin drop {plugin}`"
    )


def _decoding_failures(db: Store, tables: list[TableState], window: Spans) -> Ownership:
    """The latest failure of each ledger that a table still lacks."""
    lacking = {each.table.dataset: (each.missing | each.stale) & window for each in tables}
    entries = CommitLog(db).entries(lacking) if any(lacking.values()) else []
    return Ownership.of(
        replace(entry, span=span)
        for entry in entries
        if entry.status == Status.FAILED
        for span in lacking[entry.dataset].clip(entry.span)
    )


def _by_span(plugin: str, kind: Kind, tables: dict[str, Spans]) -> list[Problem]:
    """One problem for a span, however many tables have it."""
    affected: dict[Span, list[str]] = defaultdict(list)
    for table, spans in tables.items():
        for span in spans:
            affected[span].append(table)
    return [
        Problem(kind, plugin, span, "" if len(names) == len(tables) else f"in {', '.join(names)}")
        for span, names in sorted(affected.items())
    ]


def failure_problems(failures: Ownership, subject: str) -> list[Problem]:
    return [
        Problem(Kind.FAILED, subject, span, f"{entry.error} (try {entry.tries}, by {entry.worker})")
        for span, entry in failures
    ]


def extent(spans: Spans) -> Span | None:
    return Span(spans.first, spans.last) if spans else None
