"""The tables that cannot be decoded somewhere, because the lake lacks a dataset that they need there."""

from collections import defaultdict
from dataclasses import dataclass
from functools import reduce
from operator import and_

from sidx.compiler.plan import Output, Plan
from sidx.lake.coverage import SOME, is_selection
from sidx.language.steps import Input, Step
from sidx.projector.state import State
from sidx.ranges import Spans


@dataclass(frozen=True)
class LeftOut:
    tables: tuple[str, ...]
    dataset: str
    ledgers: Spans
    is_unsourced: bool
    """Whether the dataset was asked for, and the source did not hold it."""
    is_selected: bool = False
    """Whether `--only` loaded the ledgers."""

    @property
    def cause(self) -> str:
        if self.is_unsourced:
            return f"the dataset {self.dataset} is not in this source. Repair from one that has it"
        if self.is_selected:
            return f"--only does not load the dataset {self.dataset}. Ingest whole ledgers for it"
        return f"the dataset {self.dataset} was not loaded. Ingest again with it among --datasets"

    def describe(self, unit: str) -> str:
        return f"left out {', '.join(self.tables)} in {unit}s {self.ledgers}: {self.cause}"

    def as_json(self) -> dict[str, object]:
        ranges = [{"first": span.first, "last": span.last} for span in self.ledgers]
        return {"tables": self.tables, "dataset": self.dataset, "not_in_source": self.is_unsourced, "ranges": ranges}


def left_out(state: State, window: Spans) -> list[LeftOut]:
    window -= state.lake.headers.dropped
    tables: dict[tuple[str, Spans, bool, bool], list[str]] = defaultdict(list)
    for label, target in _shown(state.plan).items():
        if not (lacking := state.lacking(target) & window):
            continue
        inputs, needs = state.inputs(target).within(lacking), state.tracker.needs[target]
        for dataset in sorted(needs.datasets):
            absent = inputs.where(lambda commit: dataset in needs.absent(commit))  # noqa: B023
            unsourced = absent.where(lambda commit: dataset in commit.parts).spans  # noqa: B023
            selected = absent.where(is_selection).spans
            tables[dataset, unsourced, True, False].append(label)
            tables[dataset, selected, False, True].append(label)
            tables[dataset, absent.spans - unsourced - selected, False, False].append(label)
    return [LeftOut(tuple(names), *cause) for cause, names in tables.items() if cause[1]]


def cut_short(state: State, window: Spans) -> Spans:
    """The ledgers in which the plugin may lack rows, because a transaction's calls were not all recorded."""
    read = {state.plan.vocabulary.inputs[kind].table for kind in state.plan.inputs}
    return Spans.of(
        ledger
        for table in state.snapshot.db.chain.tables
        if window and table.cut_short and table.storage in read
        for (ledger,) in state.snapshot.rows(
            state.lake.within(window).select(table.storage, "DISTINCT ledger", table.cut_short)
        )
    )


def wholly_left_out(state: State) -> Spans:
    """The ledgers in which none of the plugin's tables can be decoded."""
    return reduce(and_, map(state.lacking, _shown(state.plan).values())) - state.lake.headers.dropped


def _shown(plan: Plan) -> dict[str, Output]:
    """A plugin of views alone has only its failures' line to say where the lake has what it needs."""
    shown: dict[str, Output] = {table.name: plan.target(table) for table in plan.protocol.tables}
    shown |= {each.name: each for each in plan.entry_targets if each.table in plan.protocol.unstored}
    return shown or {"its views": plan.failures}


def refusal(state: State, absences: list[LeftOut]) -> str:
    """Why the plugin can decode nothing in some of these ledgers, if that is for how they were loaded."""
    idle = wholly_left_out(state) if absences else Spans()
    if not (
        causes := [each for each in absences if not (each.is_unsourced or each.is_selected) and each.ledgers & idle]
    ):
        return ""
    datasets, ledgers = sorted({each.dataset for each in causes}), Spans.union(each.ledgers for each in causes) & idle
    return (
        f"the plugin {state.plan.protocol.name} needs the datasets {','.join(datasets)}, which "
        f"{state.snapshot.db.chain.unit}s {ledgers} were loaded without. Ingest them again with these among --datasets"
    )


def excused(state: State, spans: Spans) -> dict[Step, Spans]:
    """The steps of tables that are left out, where the lake may hold their inputs, which are then no failures."""
    steps: dict[Step, Spans] = {}
    for target in state.plan.targets:
        if not (lacking := state.lacking(target) & spans):
            continue
        for step in (step for parser in target.parsers for step in parser.steps):
            dataset = state.plan.protocol.language.datasets[step.input]
            marks = {dataset, SOME + dataset}
            held = state.inputs(target).within(lacking).where(lambda commit: bool(marks & commit.parts))  # noqa: B023
            # Other datasets fill the table of events too.
            if found := lacking if step.input is Input.EVENT else held.spans:
                steps[step] = steps.get(step, Spans()) | found
    return steps
