"""In which ledgers of `--only` a plugin has all that it needs: those with every event of every member."""

from collections.abc import Iterable
from typing import NamedTuple

from sidx.compiler.inputs import has_head
from sidx.compiler.plan import Plan
from sidx.database import quote_all
from sidx.lake.coverage import SOME, Coverage
from sidx.language.rows import table_of
from sidx.language.steps import Input, Parser
from sidx.projector.absence import wholly_left_out
from sidx.projector.state import State
from sidx.ranges import Spans
from sidx_decoders.sql.render import expression

_MOST_NAMED = 3


class Completeness(NamedTuple):
    selected: Spans = Spans()
    """The ledgers that `--only` has loaded, for whichever contracts."""
    whole: Spans = Spans()
    informed: Spans = Spans()
    """Those that have all that members and lookups are learnt from."""
    cause: str = ""
    """Why the others are not whole."""


def completeness(state: State) -> Completeness:
    coverage = coverage_of(state)
    if not coverage.selections:
        return Completeness()
    return state.snapshot.once((state.plan, state.context.digest), lambda: _work_out(state, coverage))


def coverage_of(state: State) -> Coverage:
    return state.snapshot.once("coverage", lambda: Coverage(state.snapshot.db, state.lake.with_kept()))


def blind_spot(plan: Plan) -> str:
    """Why no list of contracts' events can give all of the plugin's rows, if none can."""
    for role in plan.protocol.roles.values():
        if role.any_contract or role.members_by_wasm:
            return f"any contract{' that runs its code' * role.members_by_wasm} is its {role.name}"
        for parser in (each for column in role.discovered_by for each in plan.target(table_of(column)).parsers):
            if parser.anchor.input is not Input.EVENT:
                return f"its {role.name} may be found by {parser.anchor.label}, which is no event"
    return ""


def unread_operations(state: State, within: Spans) -> dict[frozenset[str], Spans]:
    """By the datasets that they lack, the ledgers in which an event alone does not tell whom it makes a member."""
    unread: dict[frozenset[str], Spans] = {}
    for parser in _parsers_beyond_events(state.plan):
        datasets = state.plan.protocol.language.datasets
        needed = frozenset(datasets[step.input] for step in parser.steps if step.input is not Input.EVENT)
        marks = {SOME + name for name in needed}
        spans = coverage_of(state).selections.where(lambda commit: not marks <= commit.parts).spans & within  # noqa: B023
        roles = parser.anchor.emitters.role_names
        emitters = sorted(key for key, member in state.context.members.items() if member.role in roles)
        if spans and emitters:
            is_anchor = f"contract_id IN {quote_all(emitters)} AND {expression(has_head([parser.anchor], 0))}"
            lake, events = state.lake.with_kept().within(spans), state.snapshot.db.chain.events.storage
            rows = state.snapshot.rows(lake.select(events, "DISTINCT ledger", is_anchor))
            unread[needed] = unread.get(needed, Spans()) | Spans.of(ledger for (ledger,) in rows)
    return {datasets: spans for datasets, spans in unread.items() if spans}


def _parsers_beyond_events(plan: Plan) -> set[Parser]:
    """Those that start with an event, and that cannot name a member without a call or storage."""
    return {
        parser
        for role in plan.protocol.roles.values()
        for column in role.discovered_by
        for parser in plan.target(table_of(column)).parsers
        for slot in parser.slots
        for step in slot.steps
        if parser.anchor.input is Input.EVENT and step.input is not Input.EVENT
        if not slot.is_optional or column.sql or column in step.columns
    }


def _work_out(state: State, coverage: Coverage) -> Completeness:
    selected, members = coverage.selections.spans, state.context.members
    if cause := blind_spot(state.plan):
        return Completeness(selected, cause=f"{cause}, so --only cannot know them all")
    lacking = _lacking(state, coverage)
    informants = frozenset().union(*(target.roles for target in state.plan.context_targets))
    unread = Spans.union(unread_operations(state, selected).values()) | wholly_left_out(state)
    uninformed = Spans.union({spans for contract, spans in lacking.items() if members[contract].role in informants})
    held = sorted(contract for contract, spans in lacking.items() if spans & state.lake.headers.spans)
    cause = f"--only has not loaded the events of {_some_of(held)}" if held else "--only has loaded no calls or storage"
    return Completeness(
        selected, selected - unread - Spans.union(set(lacking.values())), selected - unread - uninformed, cause
    )


def _lacking(state: State, coverage: Coverage) -> dict[str, Spans]:
    """The selections that lack each member. It has no events before a ledger that shows it being made."""
    selected, births = coverage.selections.spans, state.tracker.births
    groups = [(selected - spans, group) for spans, group in coverage.by_spans(state.context.members).items()]
    lacking = {contract: spans for spans, group in groups if spans for contract in group}
    if unknown := lacking.keys() - births.keys():
        births |= state.snapshot.db.chain.code.births(state.snapshot.db, state.lake, unknown)
    return {key: left for key, spans in lacking.items() if (left := spans & Spans.between(births.get(key)))}


def _some_of(contracts: Iterable[str]) -> str:
    listed = list(contracts)
    more = f" and {len(listed) - _MOST_NAMED:,} more" if len(listed) > _MOST_NAMED else ""
    return ", ".join(listed[:_MOST_NAMED]) + more
