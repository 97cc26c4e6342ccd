"""`validate`: every check, on a database that others may be writing."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from sidx.audit import files, integrity
from sidx.audit.base import base_damage, base_gaps, undecoded_base
from sidx.audit.coverage import LakeCoverage, PluginCoverage, extent, plugin_states
from sidx.audit.problems import DAMAGE, Kind, Problem, span_json, spans_of
from sidx.errors import DatabaseError, PluginError
from sidx.lake import LAKE
from sidx.lake.state import Lake
from sidx.projector import StoredTable, stored_tables
from sidx.projector.absence import LeftOut, cut_short
from sidx.projector.chunks import cut_into_chunks
from sidx.projector.job import miscounted
from sidx.projector.pending import pending
from sidx.projector.state import State
from sidx.ranges import CommitLog, Spans
from sidx.registry import Registry
from sidx.store import Store

DECODING_SECONDS = 2
"""How long a live writer is given to decode a ledger that it has just committed."""

_Read = Callable[[], State | PluginError]


@dataclass(frozen=True)
class Validation:
    ledgers: Spans
    plugins: list[str]
    problems: list[Problem]
    left_out: dict[str, list[LeftOut]] = field(default_factory=dict)
    """By plugin, the tables whose dataset was not loaded. They are not checked there, and are no problem."""
    selected: Spans = field(default_factory=Spans)
    """The ledgers that `--only` has loaded. They are checked for its contracts alone."""
    cut_short: dict[str, Spans] = field(default_factory=dict)
    """By plugin, where calls that it may read were not all recorded. No repair adds them, so they are no problem."""
    lost: Spans = field(default_factory=Spans)
    """The ledgers whose changes of state `--keep` passed by. After a snapshot they are a problem, and not here."""

    @property
    def ok(self) -> bool:
        return not self.problems

    def as_json(self) -> dict[str, object]:
        return {
            "ok": self.ok,
            **span_json(extent(self.ledgers)),
            "only": [span_json(span) for span in self.selected],
            "lost": [span_json(span) for span in self.lost],
            "plugins": self.plugins,
            "problems": [problem.as_json() for problem in self.problems],
            "left_out": {plugin: [each.as_json() for each in found] for plugin, found in self.left_out.items()},
            "cut_short": {plugin: [span_json(span) for span in spans] for plugin, spans in self.cut_short.items()},
        }


def validate(
    db: Store, registry: Registry, first: int | None = None, last: int | None = None, *, checksums: bool = True
) -> Validation:
    """A check that cannot run becomes a problem, and the others go on. An unreadable commit log is an error."""
    lake, tables = LakeCoverage.read(db, first, last), stored_tables(db)
    plugins = sorted({table.plugin for table in tables})
    empty = Problem(Kind.MISSING, LAKE, detail=f"there is no {db.chain.unit} to check")
    problems = lake.gaps() if lake.window or Lake.read(db).base else [empty]
    bounds, states = Spans.between(first, last), plugin_states(db, registry)
    kept = Lake.read(db).kept.within(bounds)
    problems += _checked(LAKE, "its tables and views", partial(files.absent_objects, db, bool(kept)))
    problems += _checked(LAKE, "checksums", partial(_corrupt, db, bounds)) if checksums else []
    problems += _checked(LAKE, "the hash chain", partial(integrity.broken_links, db, lake.owners, lake.window))
    problems += _checked(LAKE, "its rows", partial(integrity.lake_damage, db, lake.owners, lake.window))
    problems += _checked(LAKE, "the kept rows", partial(integrity.kept_damage, db, kept)) if kept else []
    gaps, lost = base_gaps(db, bounds)
    problems += _checked(LAKE, "the base of state", partial(base_damage, db)) + gaps
    problems += _checked(LAKE, "detached parts", partial(_detached, db))
    left_out: dict[str, list[LeftOut]] = {}
    cut: dict[str, Spans] = {}

    def undecoded(plugin: str) -> list[Problem]:
        coverage = _coverage(db, registry, plugin, states[plugin], lake.held, bounds)
        if unloaded := [each for each in coverage.left_out if not each.is_unsourced]:
            left_out[plugin] = unloaded
        if isinstance(state := states[plugin](), State) and (spans := cut_short(state, lake.complete)):
            cut[plugin] = spans
        return coverage.problems + undecoded_base(state)

    for plugin in states:
        problems += _checked(plugin, "its coverage", partial(undecoded, plugin))
    for table in tables:
        window = bounds if table.is_context or table.has_entries else lake.window
        problems += _checked(table.plugin, table.name, partial(_damage, db, table, window))
    # Where the lake is damaged, it is the decoding that comes out wrong. Last, so
    # that a commit which was seen only in part above is so here too.
    damaged = spans_of(problem for problem in problems if problem.subject == LAKE and problem.kind in DAMAGE)
    for plugin, read in plugin_states(db, registry).items() if db.engine.is_shared else states.items():
        problems += _checked(plugin, "its rows", partial(_miscounted, read, lake.window - damaged))
    return Validation(lake.window, plugins, problems, left_out, lake.selected, cut, lost)


def _checked(subject: str, what: str, check: Callable[[], list[Problem]]) -> list[Problem]:
    try:
        return check()
    except DatabaseError as error:
        return [Problem(Kind.UNCHECKED, subject, detail=f"could not check {what}: {error}")]


def _corrupt(db: Store, bounds: Spans) -> list[Problem]:
    return [Problem(Kind.CORRUPT, part.subject, part.ledgers, str(part)) for part in files.corrupt_parts(db, bounds)]


def _detached(db: Store) -> list[Problem]:
    return [
        Problem(Kind.DETACHED_PART, LAKE, detail=f"{part} of {table} ({reason or 'detached by a statement'})")
        for table, part, reason in files.detached_parts(db)
    ]


def _coverage(db: Store, registry: Registry, plugin: str, read: _Read, window: Spans, bounds: Spans) -> PluginCoverage:
    coverage = PluginCoverage.of(plugin, read(), window, bounds)
    ends = [each.span.last for each in coverage.problems if each.span]
    if window and window.last in ends and _is_being_followed(db):
        time.sleep(DECODING_SECONDS)
        return PluginCoverage.of(plugin, plugin_states(db, registry).get(plugin, read)(), window, bounds)
    return coverage


def _is_being_followed(db: Store) -> bool:
    """Only a shared database can have a writer in another process."""
    recent = f"dataset = '{LAKE}' AND recorded_at > now64(3) - {DECODING_SECONDS}"
    return db.engine.is_shared and bool(db.rows(f"SELECT 1 FROM _commits WHERE {recent} LIMIT 1"))


def _damage(db: Store, table: StoredTable, window: Spans) -> list[Problem]:
    return integrity.table_damage(db, table, CommitLog(db).owners([table.dataset])[table.dataset].within(window))


def _miscounted(read: _Read, window: Spans) -> list[Problem]:
    """Decodes again the ledgers of commits that are seen only in part, since no commit says how many rows they have."""
    if isinstance(state := read(), PluginError):
        return []
    cut = state.off_base({output: owned.within(window).partly_seen for output, owned in state.owners.items()})
    unsettled = Spans.union(pending(state, state.owners, window).values()) if cut else Spans()
    return [
        Problem(
            Kind.WRONG_COUNT,
            state.plan.protocol.name,
            span,
            f"{output.name} does not hold the rows that these {state.snapshot.db.chain.unit}s give",
        )
        for output, spans in cut.items()
        if (settled := (spans & state.usable(output).spans & state.lake.headers.spans) - unsettled)
        for span in Spans.union(miscounted(state, output, chunk) for chunk in cut_into_chunks(state, settled, [output]))
    ]
