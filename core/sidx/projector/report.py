"""What a backfill decoded, and what its user must know of the rest."""

from dataclasses import dataclass, field

from sidx.compiler.plan import EntryTarget, Plan, Target
from sidx.lake.tables import partial_ledgers
from sidx.projector import absence, lookalikes
from sidx.projector.absence import LeftOut
from sidx.projector.completeness import completeness
from sidx.projector.job import Counts
from sidx.projector.lookalikes import Lookalike
from sidx.projector.pending import Work
from sidx.projector.state import State
from sidx.projector.unread import Unread, unread_entries
from sidx.ranges import LAST_LEDGER, Span, Spans


@dataclass
class BackfillReport:
    plugin: str
    ledgers: Spans = field(default_factory=Spans)
    """Those for which any table was decoded."""
    rows: dict[str, int] = field(default_factory=dict)
    """What each table was given."""
    failures: int = 0
    has_base: bool = False
    """Whether the base of state was decoded, for `Latest` views."""
    has_parsers: bool = True
    """A plugin of views alone decodes nothing. Its commits only record where the lake has what it needs."""
    is_shown: bool = True
    """False while a changed table has not caught up with the one that its view still shows."""
    left_out: list[LeftOut] = field(default_factory=list)
    """The tables that could not be decoded for want of a dataset."""
    refusal: str = ""
    """Why no table at all could be, in some ledgers."""
    not_in_source: Spans = field(default_factory=Spans)
    """The ledgers within the bounds whose source lacked a dataset that the plugin needs."""
    cut_short: Spans = field(default_factory=Spans)
    """Those of `ledgers` with a transaction whose calls were not all recorded, if the plugin reads calls."""
    incomplete: tuple[Spans, str] | None = None
    """The ledgers that `--only` loaded without all that the plugin needs, and what they lack."""
    not_in_lake: Spans = field(default_factory=Spans)
    """The ledgers that the bounds name, and that the lake does not hold."""
    lookalikes: list[Lookalike] = field(default_factory=list)
    """Contracts that the plugin does not watch, though they look like its own."""
    unread: list[Unread] = field(default_factory=list)
    """The current entries of storage that `Latest` views cannot read, whenever they were decoded."""

    def add_decoded(self, plan: Plan, work: Work, counts: Counts) -> None:
        self.ledgers |= Spans.union(work.values())
        for output in work:
            shown = sum(count.shown for (dataset, _), count in counts.items() if dataset == output.dataset)
            if not isinstance(output, Target):
                self.failures += shown
            elif output.table in plan.protocol.tables and not isinstance(output, EntryTarget):
                self.rows[output.name] = self.rows.get(output.name, 0) + shown

    def add_findings(self, state: State, bounds: Span | None) -> None:
        """From the state after the last commit."""
        lake, known = state.lake.headers, completeness(state)
        held = lake.complete | (known.selected & lake.spans)
        if incomplete := (held & known.selected & (Spans([bounds]) if bounds else held)) - known.whole:
            self.incomplete = incomplete, known.cause
        self.has_parsers = bool(state.plan.protocol.parsers)
        # An excerpt's commit also spans the ledgers between its events, of which the lake holds nothing.
        self.ledgers &= lake.complete | partial_ledgers(state.snapshot.db, lake.within(self.ledgers))
        self.not_in_lake, self.lookalikes = _named(bounds, lake.spans) - held, lookalikes.found(state)
        self.cut_short, self.unread = absence.cut_short(state, self.ledgers), unread_entries(state)


def _named(span: Span | None, held: Spans) -> Spans:
    """The ledgers that bounds ask for. An open end reaches as far as the lake does."""
    if span is None or span == Span(0, LAST_LEDGER) or not held:
        return Spans()
    last = max(span.first, held.last) if span.last == LAST_LEDGER else span.last
    return Spans.between(span.first or min(held.first, last), last)
