"""The first step of a pass: reads the log and the releases once for all plugins, and each plugin's context."""

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, TypeVar, cast

from sidx.compiler.context import Context
from sidx.compiler.inputs import Scope
from sidx.compiler.plan import EntryTarget, Output, Plan, Target
from sidx.lake.coverage import is_selection
from sidx.lake.state import Lake
from sidx.lake.tables import not_in_source
from sidx.language.rows import table_of
from sidx.language.steps import Input
from sidx.projector.context import Contexts, Resolver
from sidx.projector.releases import Release, active_releases
from sidx.ranges import Commit, CommitLog, Ownership, Spans
from sidx.ranges.positions import toid_of
from sidx.store import Store

Value = TypeVar("Value")


class Snapshot:
    """The database at one moment, as all the plugins of a pass see it. Threads may share one."""

    def __init__(self, db: Store, plans: Sequence[Plan]) -> None:
        self.db, self.plans = db, plans
        self.lines = CommitLog(db).read()
        self.lake = Lake(self.lines)
        self._values: dict[Hashable, object] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    @property
    def releases(self) -> dict[str, Release]:
        return self.once("releases", lambda: active_releases(self.db))

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.once(sql, lambda: self.db.rows(sql))

    def once(self, key: Hashable, read: Callable[[], Value]) -> Value:
        """What several plugins need is worked out by the first that asks."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = read()
        return cast("Value", self._values[key])


@dataclass(frozen=True)
class Needs:
    """What an output reads of the lake."""

    tables: tuple[str, ...]
    datasets: frozenset[str]
    """Those without which rows would be lost. An optional step only gives NULL."""
    reads_kept: bool
    """Whether others rest on it, so that it is also decoded from what `--keep` has kept."""
    named: frozenset[str] = frozenset()
    """The protocol's `needs`. They only add events, so a table is decoded even if the source lacked them."""
    discovers: bool = False
    """Whether events in it name members. `--only` then reads whatever else those events' operations did."""

    @classmethod
    def of(cls, plan: Plan, output: Output) -> "Needs":
        """What is ignored, and what fails, is worked out wherever any table can be decoded."""
        if isinstance(output, EntryTarget):
            kind = Input.STORAGE
            return cls((plan.vocabulary.inputs[kind].table,), frozenset([plan.protocol.language.datasets[kind]]), False)
        kinds, shown = plan.inputs, plan.protocol.tables
        if isinstance(output, Target):
            kinds = {step.input for parser in output.parsers for step in parser.steps}
            shown = [output.table] if output.table in shown else shown
        required = [plan.datasets_of(table) for table in shown]
        datasets = frozenset.intersection(*required) if required else plan.protocol.needs
        tables = tuple(plan.vocabulary.inputs[kind].table for kind in sorted(kinds))
        naming = {table_of(column) for role in plan.protocol.roles.values() for column in role.discovered_by}
        is_naming = isinstance(output, Target) and output.table in naming and Input.EVENT in kinds
        return cls(tables, datasets, output in plan.context_targets, plan.protocol.needs, is_naming)

    def absent(self, commit: Commit) -> frozenset[str]:
        """The datasets that the lake's commit lacks. An event file is taken for what it is."""
        if commit.is_excerpt and (self.discovers or not is_selection(commit)):
            return frozenset()
        return self.datasets - (commit.parts - (not_in_source(commit) - self.named))


class Tracker:
    """One plugin's memory between passes: what has been read of its context, and found unaffected by its changes."""

    def __init__(self, db: Store, plan: Plan, may_write: bool = False) -> None:
        self.db, self.plan, self.may_write = db, plan, may_write
        self.needs = {output: Needs.of(plan, output) for output in plan.outputs}
        self.contexts = Contexts(db)
        self.unaffected: tuple[str, dict[tuple[str, str], Ownership]] = ("", {})
        """A context's digest, and by dataset and older digest, the commits that give the same rows under it."""
        self.births: dict[str, int] = {}
        """The ledgers that made members, where that has been looked up."""
        self.awaits_members = False
        """Set while `--only` discovers members. Until their events are in, no commit is stale for lacking those."""
        self._resolver = Resolver(db, plan)

    def read(self, snapshot: Snapshot | None = None, lines: Mapping[str, Ownership] | None = None) -> "State":
        """`lines` is a later reading of the log, for the plugin's own tables. The lake stays as the snapshot has it."""
        snapshot = snapshot or Snapshot(self.db, [self.plan])
        owners = {output: (lines or snapshot.lines)[output.dataset] for output in self.plan.outputs}
        lake = snapshot.once("kept", snapshot.lake.with_kept)
        return State(self, snapshot, self._resolver.resolve(lake, owners, snapshot.rows), owners)


@dataclass(frozen=True)
class State:
    """What one plugin's rows follow from, read before its statements start."""

    tracker: Tracker
    snapshot: Snapshot
    context: Context
    owners: Mapping[Output, Ownership] = field(repr=False)
    reads_base: bool = False
    """Whether its scopes read the base of state, which only the tables under `Latest` views may."""

    @property
    def plan(self) -> Plan:
        return self.tracker.plan

    @property
    def lake(self) -> Lake:
        return self.snapshot.lake

    @property
    def shown(self) -> Release | None:
        return self.snapshot.releases.get(self.plan.protocol.name)

    def inputs(self, output: Output) -> Ownership:
        """The ledgers that the output should have, each with the owner of what it reads there."""
        needs = self.tracker.needs[output]
        if isinstance(output, EntryTarget):
            return self.snapshot.once(("state", needs.tables), lambda: self.lake.state_inputs(*needs.tables))
        lake = self.lake.with_kept() if needs.reads_kept else self.lake
        return self.snapshot.once((needs.tables, needs.reads_kept), lambda: lake.inputs(needs.tables))

    def usable(self, output: Output) -> Ownership:
        """Those of `inputs` that have the datasets that it needs."""
        needs, inputs = self.tracker.needs[output], self.inputs(output)
        key = needs, isinstance(output, EntryTarget)
        return self.snapshot.once(key, lambda: inputs.where(lambda commit: not needs.absent(commit)))

    def off_base(self, work: Mapping[Output, Spans]) -> dict[Output, Spans]:
        """The work, without what is to be decoded from the base."""
        beyond = self.lake.beyond_base
        cut = {output: spans & beyond if isinstance(output, EntryTarget) else spans for output, spans in work.items()}
        return {output: spans for output, spans in cut.items() if spans}

    def lacking(self, output: Output) -> Spans:
        """The other ledgers of `inputs`, in which it is left out."""
        return self.inputs(output).spans - self.usable(output).spans

    @cached_property
    def not_in_source(self) -> Spans:
        """The ledgers whose source lacked a dataset that the plugin needs."""
        needed = self.plan.protocol.needs
        return (
            self.inputs(self.plan.failures).where(lambda commit: bool(needed & not_in_source(commit))).spans
            if needed
            else Spans()
        )

    def restore_contexts(self) -> None:
        """See that the earlier contexts which its commits name are stored. Most often there is none."""
        earlier = (owners.by_context(other_than=self.context.digest) for owners in self.owners.values())
        self.tracker.contexts.restore(set().union(*earlier))

    def scope(self, spans: Spans, context: Context | None = None) -> Scope:
        lists = partial(self.tracker.contexts.store_list, self.context) if self.tracker.may_write else None
        lake = self.lake.with_base() if self.reads_base else self.lake.with_kept()
        return Scope(self.plan, self.seen(context or self.context), lake.within(spans), lists)

    def seen(self, context: Context) -> Context:
        """An entry of a snapshot is read by the code that its contract runs there, since no earlier one is known."""
        tables = self.snapshot.db.chain.code.tables
        if not (self.reads_base and tables and (snapshot := self.lake.base_owners(tables[0]))):
            return context
        return context.since((toid_of(snapshot.spans.last + 1), 0))


def read_state(db: Store, plans: Iterable[Plan]) -> list[State]:
    snapshot = Snapshot(db, list(plans))
    return [Tracker(db, plan).read(snapshot) for plan in snapshot.plans]
