"""`--only`: loads the events of some contracts, and of some plugins' members, as those are discovered."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from sidx.compiler.context import Context
from sidx.compiler.plan import Plan
from sidx.database import quote_all
from sidx.errors import PluginError, SourceError
from sidx.lake import IngestReport, tidy
from sidx.lake.bounds import Bound, Bounds, bounds_in_sources, parse_bound, window
from sidx.lake.coverage import Coverage
from sidx.lake.selections import Selector
from sidx.lake.state import Lake
from sidx.language import Protocol
from sidx.language.rows import table_of
from sidx.projector.completeness import completeness, unread_operations
from sidx.projector.run import MAX_GENERATIONS, Projector
from sidx.projector.state import State
from sidx.ranges import Span, Spans, finish_merges
from sidx.ranges.spans import Progress
from sidx.sources.base import LedgerGoneError, Oldest, Source
from sidx.store import Store
from sidx_decoders.sql.expr import identifier

SLIPPING_LEDGERS = 120
"""About so many leave a node's window during a long job."""
LONG_JOB_REQUESTS = 50

Needs = list[tuple[frozenset[str], Spans]]
"""Contracts, and ledgers that lack their events."""

log = logging.getLogger(__name__)


class Choice(NamedTuple):
    """What `--only` names."""

    protocols: Sequence[Protocol]
    contracts: frozenset[str]

    def listed(self, passphrase: str) -> frozenset[str]:
        """The contracts that are known without any ledger."""
        return self.contracts.union(*(Context.declared(each, passphrase).members for each in self.protocols))

    def served(self, protocols: Iterable[Protocol], passphrase: str) -> list[str]:
        """The names of those whose listed contracts are all among these."""
        members = {each.name: Context.declared(each, passphrase).members.keys() for each in protocols}
        return [name for name, listed in members.items() if listed and listed <= self.listed(passphrase)]


def require_selectable(protocol: Protocol, passphrase: str, datasets: frozenset[str]) -> None:
    """`datasets` are those that a node can pick by contract."""
    whole = "Load whole ledgers for it, without --only"
    if any(role.any_contract for role in protocol.roles.values()):
        raise PluginError(
            f"the plugin {protocol.name} watches every contract, so --only has none to pick. {whole}, "
            "or name the contracts that you want: --only CONTRACT,..."
        )
    needs = [Plan(protocol, passphrase).datasets_of(table) for table in protocol.tables] or [protocol.needs]
    if not any(each <= datasets for each in needs):
        lacking = ", ".join(sorted(min(needs, key=len) - datasets))
        raise PluginError(f"the plugin {protocol.name} needs {lacking}, and --only loads just events. {whole}")


class Selecting:
    """Keep one for a live run: it remembers the members, and what it has already looked into."""

    def __init__(
        self,
        db: Store,
        source: Source,
        choice: Choice,
        projectors: Iterable[Projector] | None = None,
        progress: Progress | None = None,
    ) -> None:
        assert db.chain.selector
        self._db, self._choice, self._progress = db, choice, progress
        self._selector: Selector = db.chain.selector(db, source)
        self.source = self._selector.source
        self._projectors = list(projectors or (Projector(db, protocol) for protocol in choice.protocols))
        self._states: list[State] = []
        self._lake = Lake.read(db).with_kept()
        """As it was at the start of this turn."""
        self._unsettled = Spans.between()
        """The ledgers whose events have not been looked through for members and upgrades."""
        self._examined: set[str] = set()
        self._done = 0
        self.oldest = 0
        """The node is known to have dropped all before this one."""
        self.loaded = Spans()

    @property
    def contracts(self) -> frozenset[str]:
        return self._choice.contracts.union(*(state.context.members for state in self._states))

    @property
    def requests_per_scan(self) -> int:
        return self._selector.requests_per_scan(len(self.contracts))

    def bounds(self, first: Bound, last: Bound) -> Bounds:
        """A start that is given as a time moves on with the node's window. One that names a ledger does not."""
        found = bounds_in_sources(self._db, [self.source], first, last)
        is_fixed = found.first is None or isinstance(parse_bound(first), int)
        return found if is_fixed else Bounds(Oldest(found.first or 0), found.last)

    def ingest(self, first: int | None = None, last: int | None = None, force: bool = False) -> IngestReport:
        """Refuses bounds that the node no longer reaches back to, before it loads anything."""
        offered = (retained := self.offered()) & Spans.between(first, last)
        named = None if isinstance(first, Oldest) else first
        start = named if named is not None or not offered else offered.first
        asked = window(first if start is None else start, last, offered, self._db.chain.first_ledger)
        self.require_reach(asked)
        self._read_members()
        self._fetch([(self.contracts, offered - Lake.read(self._db).headers.complete)] * force, force=True)
        self.load(asked - Spans.between(retained.last + 1), may_slip=named is None)
        held = self.held()
        if named is None and (expired := (asked - held) & Spans.between(last=self.oldest - 1)):
            log.warning("ledgers %s left their source before they could be read", expired)
            asked -= expired
        tidy(self._db)
        finish_merges(self._db)
        unavailable = asked - held
        return IngestReport(
            loaded=self.loaded,
            skipped=(asked & held) - self.loaded,
            unavailable=unavailable,
            events=self._selector.writer.events,
            reasons=(self.why_missing(unavailable),) if unavailable else (),
            contracts=len(self.contracts),
            incomplete=self.incomplete(asked & held),
        )

    def offered(self) -> Spans:
        retained = self._selector.window()
        self.oldest = max(self.oldest, retained.first)
        return Spans([retained])

    def held(self) -> Spans:
        """The ledgers that have the events of all the contracts that are known without any ledger."""
        lake = Lake.read(self._db)
        return lake.headers.complete | Coverage(self._db, lake).of_all(self._choice.listed(self._db.passphrase))

    def require_reach(self, asked: Spans) -> None:
        dropped = Lake.read(self._db).headers.dropped
        if gone := (asked & Spans.between(last=self.oldest - 1)) - self.held() - dropped:
            raise SourceError(self.absence(gone))

    def absence(self, spans: Spans) -> str:
        return f"--only cannot load ledgers {spans}: {self.why_missing(spans)}"

    def why_missing(self, spans: Spans) -> str:
        retained, name = self._selector.window(), self.source.name
        if spans.first in Lake.read(self._db).headers.dropped:
            return "--keep has dropped them, and only whole ledgers can take their place"
        if spans.first > retained.last:
            return f"{name} has not reached them yet; it holds {retained}"
        return (
            f"{name} has dropped their events; it holds {retained}. Start later, with --from, "
            "or load those ledgers whole from a lake, without --only"
        )

    def incomplete(self, within: Spans) -> dict[str, tuple[Spans, str]]:
        """By plugin, where it is not whole although its listed members are there, and why."""
        found = {}
        for projector in self._projectors:
            state = projector.tracker.read()
            known, own = completeness(state), self._reach(state, Coverage(self._db, state.lake))
            if spans := (known.selected - known.whole) & (within | own):
                found[state.plan.protocol.name] = spans, known.cause
        return found

    def reload(self, damaged: Spans) -> None:
        """Fetch these selections anew, for all the contracts that they name."""
        listed = Coverage(self._db, Lake.read(self._db)).listed(damaged)
        self._fetch(list(listed.items()), force=True)
        self._unsettled |= damaged
        self._selector.load_code(damaged, frozenset().union(*listed))

    def load(self, window: Spans, may_slip: bool = False) -> None:
        """Load what is missing in the window, and new members' events back to the start, as far as the node has them.

        With `may_slip`, the node's oldest ledgers go last, when the members are known. Some may be gone by then, but
        none is left without the events of a member that was discovered too late.
        """
        self._read_members()
        early = Spans.between(last=self.oldest + SLIPPING_LEDGERS - 1)
        if may_slip and self._projectors and window & early and (window - early).count > SLIPPING_LEDGERS:
            self._load(window - early)
        self._load(window)

    def _read_members(self) -> None:
        self._states = self._states or [projector.tracker.read() for projector in self._projectors]

    def _load(self, window: Spans) -> None:
        for _ in range(MAX_GENERATIONS):
            self._lake = Lake.read(self._db).with_kept()
            needs, before = self._needs(window), self.contracts
            has_fetched = self._fetch(needs)
            self._excuse(needs)
            while self._selector.writer.displaced:
                has_fetched |= self._fetch([self._selector.writer.displaced.pop()])
            if self._unsettled:
                self._settle()
            if self.contracts <= before:
                self._unsettled = Spans()
                # On a server, another writer may have hidden what was just committed.
                if not (has_fetched and self._db.engine.is_shared):
                    return
        raise PluginError(f"discovery has not settled after {MAX_GENERATIONS} turns")

    def _reach(self, state: State, coverage: Coverage) -> Spans:
        """The ledgers that were loaded for a plugin earlier."""
        return coverage.of_all(Context.declared(state.plan.protocol, self._db.passphrase).members)

    def _needs(self, window: Spans) -> Needs:
        coverage = Coverage(self._db, self._lake)
        wanted: list[tuple[Iterable[str], Spans]] = [(self._choice.contracts, window)]
        wanted += [(state.context.members, window | self._reach(state, coverage)) for state in self._states]
        return [
            (group, missing)
            for contracts, spans in wanted
            for covered, group in coverage.by_spans(contracts).items()
            if (missing := spans - covered)
        ]

    def _open(self) -> Spans:
        """The ledgers that the node may still have, and that the lake would take."""
        return Spans.between(self.oldest) - self._lake.headers.dropped

    def _fetch(self, needs: Needs, force: bool = False) -> bool:
        """The oldest first, since the node drops those first. Tells whether there was anything to fetch."""
        is_open, selector = self._open(), self._selector
        pieces = _scans([(contracts, spans & is_open) for contracts, spans in needs], selector.scan_ledgers)
        total, lead = self._done + sum(spans.count for _, spans in pieces), 0
        if (requests := sum(selector.requests_per_scan(len(each)) for each, _ in pieces)) >= LONG_JOB_REQUESTS:
            log.info("%s ledgers to look through, in %s requests or more", f"{total - self._done:,}", f"{requests:,}")
        for contracts, piece in pieces:
            while spans := piece & Spans.between(self.oldest):
                events = selector.writer.events
                try:
                    selector.load_events(spans, contracts, force)
                except LedgerGoneError as gone:
                    self.oldest, lead = gone.oldest + lead, 2 * lead or 1
                else:
                    self.loaded |= spans
                    self._unsettled |= spans if selector.writer.events > events else Spans()
                    break
            self._done += piece.count
            if self._progress:
                self._progress(self._done, total)
        return bool(pieces)

    def _settle(self) -> None:
        """Calls, storage and code come before discovery, which may rest on them."""
        spans = self._unsettled & self._open()
        for projector in self._projectors:
            for datasets, ledgers in unread_operations(projector.tracker.read(), spans).items():
                self._read(ledgers, datasets, frozenset())
        self._selector.load_code(self._unsettled, self.contracts)
        self._states = [projector.discover() for projector in self._projectors]

    def _read(self, ledgers: Spans, datasets: frozenset[str], contracts: frozenset[str]) -> None:
        while ledgers := ledgers & self._open():
            try:
                self._selector.load_operations(ledgers, datasets, contracts)
            except LedgerGoneError as gone:
                self.oldest = gone.oldest
            else:
                break

    def _excuse(self, needs: Needs) -> None:
        """A member is complete in ledgers that can no longer be had if it was made later, or never."""
        is_open, selected = self._open(), Coverage(self._db, self._lake).selections.spans
        lost = [(contracts, spans) for contracts, missing in needs if (spans := (missing - is_open) & selected)]
        doubted = frozenset().union(*(contracts for contracts, _ in lost)) - self._examined
        if not (doubted := doubted - self._choice.listed(self._db.passphrase)):
            return
        writer, unmade = self._selector.writer, self._selector.never_made(doubted)
        writer.note_silence(unmade, Spans.union(spans for _, spans in lost))
        if made := doubted - unmade:
            named = Spans.of(ledger for state in self._states for ledger in _first_named(state, made))
            self._read(named & selected, frozenset(), made)
            for contract, ledger in self._db.chain.code.births(self._db, Lake.read(self._db), made).items():
                writer.note_silence(frozenset([contract]), Spans.between(last=ledger - 1))
        self._examined |= doubted


def _scans(needs: Needs, size: int) -> Needs:
    """Ascending pieces that one scan covers, each with the contracts that lack all of it."""
    edges = sorted({edge for _, spans in needs for span in spans for edge in (span.first, span.last + 1)})
    alike: dict[tuple[int, ...], list[Span]] = defaultdict(list)
    for first, beyond in pairwise(edges):
        alike[tuple(at for at, (_, spans) in enumerate(needs) if first in spans)].append(Span(first, beyond - 1))
    pieces = []
    for places, parts in alike.items():
        contracts, left = frozenset().union(*(needs[at][0] for at in places)), Spans(parts)
        while contracts and left:
            pieces.append((contracts, piece := left & Spans.between(last=left.first + size - 1)))
            left -= piece
    return sorted(pieces, key=lambda piece: piece[1].first)


def _first_named(state: State, contracts: frozenset[str]) -> Iterable[int]:
    """The ledgers in which the plugin discovered them. A factory names a contract as it makes it."""
    for column in (column for role in state.plan.protocol.roles.values() for column in role.discovered_by):
        target, child = state.plan.target(table_of(column)), identifier(column.name)
        child = f"arrayJoin(arrayFlatten({child}))" if column.depth else child
        if state.owners[target].rows:
            rows = f"SELECT {child} AS _child, ledger FROM {target.storage} WHERE {state.owners[target].sql_filter()}"
            query = f"SELECT min(ledger) FROM ({rows}) WHERE _child IN {quote_all(sorted(contracts))} GROUP BY _child"
            yield from (ledger for (ledger,) in state.snapshot.db.rows(query))
