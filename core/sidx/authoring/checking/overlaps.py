"""Parsers that can fit the same input of the same version."""

from dataclasses import dataclass
from itertools import combinations

from sidx.authoring.matching import required_steps
from sidx.compiler.plan import Plan
from sidx.language.protocol import Protocol
from sidx.language.rows import Ignored
from sidx.language.steps import Parser, Step
from sidx_decoders.patterns.forms import canonical


@dataclass(frozen=True)
class Overlap:
    first: Parser
    second: Parser
    is_fault: bool
    """False where one table has a row for each item, one parser ignores the input, or both read an instance: into
    two tables, or by different keys."""


def find_overlaps(protocol: Protocol) -> list[Overlap]:
    plan = Plan(protocol, protocol.language.networks[0])
    return [
        Overlap(first, second, not _divide_the_work(plan, first, second))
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
    reads_settings = all(each.anchor.heads(0) == plan.protocol.language.instance_keys for each in (first, second))
    if first.table is second.table:
        holder = plan.protocol.language.key_holder
        keys = {str(canonical(holder(each.anchor.data))) for each in (first, second)}
        return reads_settings and len(keys) == 2
    return reads_settings or Ignored.__table__ in tables or any(plan.target(table).has_items for table in tables)


def _steps_overlap(plan: Plan, one: Step, other: Step) -> bool:
    return bool(plan.mask(one.emitters) & plan.mask(other.emitters)) and one.may_overlap(other)
