"""Parsers that can fit the same input of the same version."""

from dataclasses import dataclass
from itertools import combinations

from sidx.authoring.matching import required_steps
from sidx.chains.stellar.networks import PUBNET
from sidx.compiler.plan import Plan
from sidx.language.protocol import Protocol
from sidx.language.rows import Ignored
from sidx.language.steps import Parser, Step
from sidx_decoders.stellar.scval.base import Pattern
from sidx_decoders.stellar.scval.containers import Instance, Items, Map, Vec
from sidx_decoders.stellar.scval.patterns import ABSENT, Either, With


@dataclass(frozen=True)
class Overlap:
    first: Parser
    second: Parser
    is_fault: bool
    """False where one table has a row for each item, one parser ignores the input, or both read an instance."""


def find_overlaps(protocol: Protocol) -> list[Overlap]:
    plan = Plan(protocol, PUBNET)
    return [
        Overlap(first, second, first.table is second.table or not _divide_the_work(plan, first, second))
        for first, second in combinations(protocol.parsers, 2)
        if _overlap(plan, first, second) and not (first.table is second.table is Ignored.__table__)
    ]


def _overlap(plan: Plan, first: Parser, second: Parser) -> bool:
    """A longer sequence may come before its own fallback. It cannot come after it, where it would never be reached."""

    def is_within(one: Parser, other: Parser) -> bool:
        left = iter(required_steps(other))
        return all(any(_steps_overlap(plan, step, theirs) for theirs in left) for step in required_steps(one))

    is_contained = is_within(first, second) or (first.table is not second.table and is_within(second, first))
    return is_contained and _steps_overlap(plan, first.anchor, second.anchor)


def _divide_the_work(plan: Plan, first: Parser, second: Parser) -> bool:
    tables = first.table, second.table
    reads_settings = isinstance(first.anchor.data, Instance) and isinstance(second.anchor.data, Instance)
    return reads_settings or Ignored.__table__ in tables or any(plan.target(table).has_items for table in tables)


def _steps_overlap(plan: Plan, one: Step, other: Step) -> bool:
    shares_version = bool(plan.mask(one.emitters) & plan.mask(other.emitters))
    is_alike = one.input is other.input and _items_overlap(one.topics, other.topics)
    share_a_past = not (one.before and other.before) or _patterns_overlap(one.before, other.before)
    return shares_version and is_alike and share_a_past and _patterns_overlap(one.data, other.data)


def _patterns_overlap(one: Pattern, other: Pattern) -> bool:
    """`may_overlap` looks only at how values start."""
    match one, other:
        case Either() as either, _:
            return any(_patterns_overlap(arm, other) for arm in either.arms)
        case With() as wrapped, _:
            return _patterns_overlap(wrapped.pattern, other)
        case _, Either() | With():
            return _patterns_overlap(other, one)
        case Vec() as mine, Vec() as theirs:
            return _items_overlap(mine.items, theirs.items)
        case Map() as fields, Map() as their_fields:
            return _has_room_for(fields, their_fields) and _has_room_for(their_fields, fields)
    return one is other if ABSENT in (one, other) else one.may_overlap(other)


def _items_overlap(one: Items, other: Items) -> bool:
    def at(items: Items, place: int) -> Pattern:
        declared = items.fixed + items.optional
        return declared[place] if place < len(declared) or not items.rest else items.rest.parts[0]

    fewest = max(one.counts.start, other.counts.start)
    has_count = fewest in one.counts and fewest in other.counts
    return has_count and all(_patterns_overlap(at(one, place), at(other, place)) for place in range(fewest))


def _has_room_for(one: Map, other: Map) -> bool:
    """Whether `one` allows every field that `other` requires."""
    own = {key.xdr: pattern for key, pattern in one.entries.items()}
    return all(
        _patterns_overlap(own[key.xdr], pattern) if key.xdr in own else one.is_open
        for key, pattern in other.entries.items()
        if key not in other.optional
    )
