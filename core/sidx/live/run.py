"""What the threads of a follower share, and the two steps that both take: loading and decoding."""

import logging
import threading
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Self

from sidx.audit.coverage import unusable
from sidx.errors import DatabaseError, PluginError, SidxError
from sidx.lake import LakeWriter
from sidx.lake.rewinding import Rewinder
from sidx.language import Protocol
from sidx.live.monitoring import Monitor
from sidx.projector import Projector, Round, active_plugins, lookalikes
from sidx.projector.absence import cut_short
from sidx.projector.base import pending_base
from sidx.projector.pending import pending
from sidx.projector.selecting import Choice
from sidx.projector.state import Snapshot, State
from sidx.ranges import Ownership, Span, Spans
from sidx.registry import Registry
from sidx.sources import is_outage
from sidx.sources.base import LedgerSource
from sidx.store import Store

ROUND_LEDGERS = 100

AfterCommit = Callable[[str | None, int, int], object]
"""Takes the plugin, or None for the lake, and the first and last ledger that became visible."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    db: Store
    source: LedgerSource
    protocols: list[Protocol] = field(default_factory=list)
    first: int | None = None
    last: int | None = None
    keep: int | None = None
    force: bool = False
    """Whether `keep` may delete history that was loaded without it."""
    unfollowed: list[Protocol] = field(default_factory=list)
    """The other active plugins. `keep` must not forget what they rest on."""
    uninstalled: frozenset[str] = frozenset()
    follows_all: bool = False
    """Whether it also follows the plugins that become active while it runs."""
    datasets: frozenset[str] = frozenset()
    """If empty, those that the lake has."""
    only: Choice | None = None
    rate_limit: float = 10.0
    """The source's, in requests a second. With `only`, the rounds keep well below it."""
    listeners: Sequence[AfterCommit] = ()
    monitor: Monitor = field(default_factory=Monitor)
    stop: threading.Event = field(default_factory=threading.Event)
    faults: dict[str, SidxError] = field(default_factory=dict)
    """The plugins whose latest try failed. The tip leaves them out until one behind it succeeds."""
    decoded_to: dict[str, int] = field(default_factory=dict)
    """By plugin, the last ledger that the tip has decoded or left to the threads behind it."""
    _announcing: threading.Lock = field(default_factory=threading.Lock)

    def with_plugins(self, registry: Registry, named: list[str] | None) -> Self:
        """The run, following the named plugins or else all the active ones that are installed.

        With `only` it follows those that it names, and by default the active ones whose contracts it loads.
        """
        if self.only:
            active = filter(None, map(registry.find, active_plugins(self.db)))
            others = self.only.served(active, self.db.passphrase) if named is None else named
            named = [*(protocol.name for protocol in self.only.protocols), *others]
        protocols, uninstalled = dict[str, Protocol](), set()
        for name in dict.fromkeys([*(named or ()), *active_plugins(self.db)]):
            try:
                protocols |= registry.with_dependencies([name])
            except PluginError as error:
                uninstalled.add(name)
                if named is None:
                    self.monitor.failed(f"plugin {name}", unusable(name, error))
        followed = [protocols.pop(name) for name in registry.with_dependencies(protocols if named is None else named)]
        run = replace(self, protocols=followed, unfollowed=list(protocols.values()), follows_all=named is None)
        return replace(run, uninstalled=frozenset(uninstalled))

    def forget(self, plugin: str) -> None:
        """One that has been dropped."""
        self.faults.pop(plugin, None)
        self.monitor.succeeded(f"plugin {plugin}")
        self.monitor.decoded_ledger.remove(plugin)

    def passed_over(self, lake: Ownership) -> Spans:
        """The dropped ledgers, unless the bounds ask for them again."""
        return lake.dropped if self.keep or self.first is None else Spans()

    def announce(self, plugin: str | None, ledgers: Spans) -> None:
        """Listeners are called one at a time, and none can stop the run."""
        with self._announcing:
            for span, listener in ((span, listener) for span in ledgers for listener in self.listeners):
                try:
                    listener(plugin, span.first, span.last)
                except Exception as error:
                    self.monitor.errors.labels("hook").inc()
                    log.warning("an after_commit hook failed on %ss %s: %r", self.db.chain.unit, span, error)


class Worker:
    """A thread's own writers, so that each thread keeps one attempt and one growing commit."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._writer = LakeWriter(run.db, run.datasets or None, run.stop)
        self._told: set[object] = set()
        self._told_cut_short: dict[str, Spans] = {}
        self._rewinder = Rewinder(run.db, run.source)
        self.projectors = {protocol.name: Projector(run.db, protocol) for protocol in run.protocols}
        self.plans = [projector.plan for projector in self.projectors.values()]

    def take_up_plugins(self, busy: Container[str] = ()) -> None:
        """Follow the run's list, which changes as other processes activate and drop plugins."""
        protocols, kept = list(self._run.protocols), {}
        for name, projector in self.projectors.items():
            if name in busy or any(projector.plan.protocol is protocol for protocol in protocols):
                kept[name] = projector
        new = {each.name: Projector(self._run.db, each, is_active=True) for each in protocols if each.name not in kept}
        for name in self.projectors.keys() - kept.keys() - new.keys():
            self._run.forget(name)
        self.projectors = kept | new
        self.plans = [projector.plan for projector in self.projectors.values()]

    def adopt_plugins(self) -> None:
        """Make the plugins' tables. From now on, a switch to another definition of one pauses it."""
        for plugin, projector in self.projectors.items():
            with self._isolating(plugin):
                projector.adopt()

    def load(self, ledgers: Spans) -> None:
        before = self._writer.committed
        try:
            if ledgers:
                self._writer.write(self._run.source, ledgers)
        finally:
            committed = self._writer.committed - before
            self._run.monitor.ingested_ledgers.inc(committed.count)
            self._run.announce(None, committed)

    def rewind(self, top: int | None = None) -> Spans:
        """Take back what the source has replaced, in the lake and in every decoded table."""
        retracted = self._rewinder.rewind(top)
        self._run.monitor.retracted_ledgers.inc(retracted.count)
        return retracted

    def decode(self, plugin: str, within: Span, round: Round | None = None) -> Spans:
        """Returns the ledgers that it decoded, which are visible once the round has closed."""
        with self._isolating(plugin):
            report = self.projectors[plugin].catch_up(within, round=round)
            self._run.faults.pop(plugin, None)
            for each in report.left_out:
                if (each.tables, each.cause) not in self._told:
                    self._told.add((each.tables, each.cause))
                    log.warning("%s: %s", plugin, each.describe(self._run.db.chain.unit))
            if report.refusal:
                self._run.monitor.failed(f"plugin {plugin}", report.refusal)
            else:
                self._run.monitor.succeeded(f"plugin {plugin}")
            return report.ledgers
        return Spans()

    def decode_if_behind(self, plugin: str, snapshot: Snapshot, within: Span, is_thorough: bool) -> None:
        """Look first: decoding regardless would race the tip for discovery tables, and break up their commits."""
        projector = self.projectors[plugin]
        with self._isolating(plugin):
            state = None if plugin in self._run.faults else projector.tracker.read(snapshot)
            if state:
                state.restore_contexts()
            if not state or _is_behind(state, within):
                self._run.announce(plugin, self.decode(plugin, within))
            if is_thorough and plugin not in self._run.faults:
                lookalikes.seek(state := projector.tracker.read(), Spans([within]))
                self._tell_of_cut_short(plugin, state, Spans([within]))

    def _tell_of_cut_short(self, plugin: str, state: State, window: Spans) -> None:
        told = self._told_cut_short.get(plugin, Spans())
        if ledgers := cut_short(state, window - told):
            self._told_cut_short[plugin] = told | ledgers
            unit = self._run.db.chain.unit
            log.warning("%s: may lack rows of calls in %ss %s. `sidx status` says why", plugin, unit, ledgers)

    @contextmanager
    def _isolating(self, plugin: str) -> Iterator[None]:
        """A plugin's own fault is recorded, and stops neither the lake nor the other plugins."""
        try:
            yield
        except (PluginError, DatabaseError) as error:
            if is_outage(error) or self._run.stop.is_set():
                raise
            self._run.faults[plugin] = error
            self._run.monitor.failed(f"plugin {plugin}", str(error))


def _is_behind(state: State, within: Span) -> bool:
    plan = state.plan
    if not state.shown or state.shown.storages != {output.storage for output in plan.outputs}:
        return True
    return bool(
        pending(state, plan.context_targets, Spans.between(last=within.last))
        or pending(state, plan.outputs, Spans([within]))
        or pending_base(state)
    )
