"""Counts the inputs to decode. That sizes the chunks, and spares the statements that would find nothing."""

from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import replace
from functools import lru_cache
from math import ceil
from typing import NamedTuple, TypeVar

from sidx.compiler.context import Context, lookup_name
from sidx.compiler.inputs import Scope
from sidx.compiler.lists import mapped
from sidx.compiler.plan import Group, Output, Plan, Target
from sidx.language.steps import Input, Select, Step
from sidx.projector.state import Snapshot, State
from sidx.ranges import Spans
from sidx_decoders.patterns import SMALL
from sidx_decoders.sql.expr import FALSE, TRUE, any_of, call, choose, name, when
from sidx_decoders.sql.render import expression

CHUNK_INPUTS = 2_000_000
"""A commit for about so many inputs. Finding the failures among them takes memory for each."""

_PASSING_INPUTS = 4
"""So many count as one if no statement holds them in memory: a stranger's, in a plugin without sequences or SQL."""

BULK_INPUTS = 1_000_000
"""From so many on, compiling a statement's arithmetic to machine code saves more time than it takes."""

FEW_LEDGERS = 100
"""On no more, a statement's time goes into planning it, so one count serves all plugins and narrows what they plan."""

_BUCKETS = 2000
_LARGEST_BUCKET = 1000
"""In ledgers. A chunk holds whole buckets, so on a long range they must not grow with it."""

_IS_LARGE = (
    "greatest(length(body_xdr), length(before_xdr), length(topic_0_xdr) + length(topic_1_xdr) + length(topic_2_xdr) "
    f"+ length(topic_3_xdr) + length(later_topics_xdr)) > {SMALL}"
)

_NO_CALLER = b""

Value = TypeVar("Value")
Heads = tuple[bytes | None, ...]
"""The first two topics, where a parser lists them. For storage, the second is the longest listed start of the key."""


class InputClass(NamedTuple):
    input: int
    is_watched: bool
    possible: int
    heads: Heads
    may_be_large: bool


class Chunk(NamedTuple):
    spans: Spans
    counts: Counter[InputClass]
    context: Context
    """On a few ledgers, without the members that have nothing in them. It gives the same rows there."""

    def targets_with_input(self, plan: Plan) -> dict[Target, list[Group]]:
        """The tables that may get a row, and their groups that may find one."""
        if not self.counts:
            return {}
        is_small = not any(kind.may_be_large for kind in self.counts)

        def is_present(step: Step) -> bool:
            return any(_may_fit(plan, step, kind) for kind in self.counts)

        def narrowed(target: Target) -> list[Group]:
            return [each for group in target.groups if (each := group.narrowed(is_present, is_small))]

        return {target: groups for target in plan.targets if (groups := narrowed(target))}

    def entry_targets_with_input(self, plan: Plan) -> dict[Target, list[Group]]:
        """Whatever its contract's version, an entry may end a row."""
        is_small = not any(kind.may_be_large for kind in self.counts)
        return {
            target: [replace(group, is_small=is_small) for group in target.groups]
            for target in plan.entry_targets
            if any(_has_heads(parser.anchor, kind) for parser in target.parsers for kind in self.counts)
        }

    def is_bulk(self, plan: Plan, groups: list[Group]) -> bool:
        """Whether the groups may find `BULK_INPUTS` or more."""
        anchors = [step for group in groups for step in group.anchors]
        fitting = (count for kind, count in self.counts.items() if any(_may_fit(plan, step, kind) for step in anchors))
        return self.counts.total() >= BULK_INPUTS and sum(fitting) >= BULK_INPUTS

    def watched(self, plan: Plan) -> int:
        """How many inputs are failures unless a table accounts for them, at most."""
        inputs = {Input.EVENT} | {step.input for step in plan.anchors}

        def is_meant(kind: InputClass) -> bool:
            if kind.input == Input.STORAGE:
                return any(_has_heads(step, kind) for step in plan.anchors)
            return kind.input in inputs

        return sum(count for kind, count in self.counts.items() if kind.is_watched and is_meant(kind))


def cut_into_chunks(state: State, spans: Spans, due: Container[Output]) -> list[Chunk]:
    """Counts what the outputs' steps may fit and, for the failures, every event of a member."""
    plan, with_watched = state.plan, state.plan.failures in due
    targets = [target for target in plan.targets if with_watched or target in due]
    targets += [target for target in plan.entry_targets if target in due]
    steps = [step for target in targets for group in target.groups for step in group.steps]
    if not state.context.members and not plan.strangers:
        return [Chunk(spans, Counter(), state.context)]
    if spans.count <= FEW_LEDGERS and not state.reads_base:
        return [_short_chunk(state, spans, steps, with_watched)]
    return _long_chunks(state, spans, steps, with_watched)


def _may_fit(plan: Plan, step: Step, kind: InputClass) -> bool:
    return _has_heads(step, kind) and bool(plan.mask(step.emitters) & kind.possible)


def _has_heads(step: Step, kind: InputClass) -> bool:
    if step.input != kind.input or (step.is_inner and kind.heads[1] == _NO_CALLER):
        return False
    if step.input is Input.STORAGE:
        return (kind.heads[1] or b"").startswith(_key_starts(step))
    return all(head in (step.heads(position) or [head]) for position, head in enumerate(kind.heads))


@lru_cache(1024)
def _key_starts(step: Step) -> tuple[bytes, ...]:
    """Most keys hold an address or a number after their name, so no parser can list them whole."""
    return tuple(sorted(step.topics.fixed[0].prefixes())) if step.input is Input.STORAGE else ()


class _HeadNumbers:
    """Numbers the topics that some steps list, so that a count groups by small numbers."""

    def __init__(self, steps: Iterable[Step]) -> None:
        steps = list(steps)
        listed = [dict.fromkeys(head for step in steps for head in step.heads(at) or ()) for at in (0, 1)]
        listed[1] |= {_NO_CALLER: None} if any(step.is_inner for step in steps) else {}
        first, second = (
            mapped(name(f"topic_{at}_xdr"), {head: number for number, head in enumerate(heads, 1)})
            for at, heads in enumerate(listed)
        )
        starts = sorted({start for step in steps for start in _key_starts(step) if start}, reverse=True)
        key, numbered = name("topic_0_xdr"), enumerate(starts, len(listed[1]) + 1)
        if starts:
            by_start = choose([(call("startsWith", key, start), number) for number, start in numbered], 0)
            second = when(name("_input").eq(Input.STORAGE.value), by_start, second)
        self._listed = [[None, *listed[0]], [None, *listed[1], *starts]]
        # Without names, the topics' bytes would be in the columns' names, which must be UTF-8.
        self.sql = f"{expression(first)} AS _head_0, {expression(second)} AS _head_1"

    def heads(self, first: int, second: int) -> Heads:
        return self._listed[0][first], self._listed[1][second]


def _short_chunk(state: State, spans: Spans, steps: list[Step], with_watched: bool) -> Chunk:
    plan, members = state.plan, state.context.members
    everyone = state.snapshot.once(spans, lambda: _count_for_all(state.snapshot, spans))
    found: Counter[InputClass] = Counter()
    for contract in everyone if plan.strangers else filter(members.__contains__, everyone):
        member = members.get(contract)
        possible = plan.role_mask(member.role) if member else plan.strangers
        for kind, heads, is_large, count in everyone[contract]:
            found[InputClass(kind, bool(member), possible, heads, is_large)] += count
    counts = {
        kind: count
        for kind, count in found.items()
        if (with_watched and kind.is_watched and kind.input == Input.EVENT)
        or any(_may_fit(plan, step, kind) for step in steps)
    }
    return Chunk(spans, Counter(counts), _abridged(state, sorted(everyone)) if counts else state.context)


def _abridged(state: State, present: list[str]) -> Context:
    """Without the other members, and without what they would find by their own ID."""
    lookups = [lookup for table in state.plan.protocol.tables for lookup in table.lookups]
    own_id = [state.plan.naming.name("contract_id")]
    by_other_keys = {lookup_name(lookup) for lookup in lookups if list(lookup.keys.values()) != own_id}

    def among(entries: dict[str, Value]) -> dict[str, Value]:
        return {contract: entries[contract] for contract in present if contract in entries}

    answers = {name: each if name in by_other_keys else among(each) for name, each in state.context.lookups.items()}
    return Context(among(state.context.members), answers)


@lru_cache(4)
def _all_head_numbers(plans: tuple[Plan, ...]) -> _HeadNumbers:
    return _HeadNumbers(step for plan in plans for parser in plan.parsers for step in parser.steps)


def _count_for_all(snapshot: Snapshot, spans: Spans) -> dict[str, list[tuple[int, Heads, bool, int]]]:
    """Each contract's inputs, by kind, first topics and size."""
    numbers = _all_head_numbers(tuple(snapshot.plans))
    kinds = sorted({kind for plan in snapshot.plans for kind in plan.inputs})
    inputs = Scope(snapshot.plans[0], Context(), snapshot.lake.with_kept().within(spans)).source(
        dict.fromkeys(kinds, TRUE)
    )
    counts: dict[str, list[tuple[int, Heads, bool, int]]] = {}
    for contract, kind, first, second, is_large, count in snapshot.db.rows(
        f"SELECT contract_id, _input, {numbers.sql}, max({_IS_LARGE}), count() FROM ({inputs}) GROUP BY 1, 2, 3, 4"
    ):
        counts.setdefault(contract, []).append((kind, numbers.heads(first, second), bool(is_large), count))
    return counts


def _long_chunks(state: State, spans: Spans, steps: list[Step], with_watched: bool) -> list[Chunk]:
    plan, scope, numbers = state.plan, state.scope(spans), _HeadNumbers(steps)
    conditions, watched = scope.may_fit(steps, leading=1), scope.watched(plan.protocol.roles)
    if with_watched:
        conditions[Input.EVENT] = any_of(watched, conditions.get(Input.EVENT, FALSE) if plan.strangers else FALSE)
    is_member = expression(watched) if plan.strangers else "true"
    size = min(1 + (spans.last - spans.first) // _BUCKETS, _LARGEST_BUCKET)
    buckets: dict[int, Counter[InputClass]] = {}
    for bucket, kind, is_watched, possible, first, second, count in state.snapshot.db.rows(
        f"SELECT intDiv(ledger, {size}) AS _bucket, _input, {is_member} AS _is_watched, _possible, {numbers.sql}, "
        f"count() FROM ({scope.source(conditions)}) GROUP BY ALL ORDER BY _bucket"
    ):
        found = InputClass(kind, bool(is_watched), possible, numbers.heads(first, second), may_be_large=True)
        buckets.setdefault(bucket * size, Counter())[found] += count
    gathers = any(len(parser.slots) > 1 or isinstance(parser, Select) for parser in plan.protocol.parsers)

    def weight(counts: Counter[InputClass]) -> int:
        held = sum(count for kind, count in counts.items() if kind.is_watched or gathers)
        return held + ceil((counts.total() - held) / _PASSING_INPUTS)

    batches = spans.batches({first: weight(counts) for first, counts in buckets.items()}, CHUNK_INPUTS)
    return [
        Chunk(piece, sum(map(buckets.__getitem__, firsts), Counter[InputClass]()), state.context)
        for piece, firsts in batches
    ]
