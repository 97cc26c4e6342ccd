"""Storage parsers that never fit. A key that is spelt wrong gives no row, and no failure either."""

from collections.abc import Iterator
from dataclasses import dataclass

from sidx.authoring.differences import Closest, closest_of
from sidx.authoring.matching import Matcher
from sidx.authoring.shapes import Event
from sidx.authoring.shapes.events import PLACE, SOURCE_COLUMNS, events_at
from sidx.authoring.shapes.tree import key_of, parse, words_of
from sidx.compiler.inputs import POSSIBLE
from sidx.language.steps import BEFORE, BODY, Input, Step
from sidx_decoders.patterns import Pattern
from sidx_decoders.patterns.combinators import ABSENT
from sidx_decoders.sql.expr import TRUE, Expr, all_of, any_of, call, name
from sidx_decoders.sql.render import select
from sidx_decoders.stellar.scval.containers import Instance, Vec
from sidx_decoders.stellar.scval.wire import words


@dataclass(frozen=True)
class IdleParser:
    step: Step
    changes: int
    """Those that it seems to be meant for."""
    example: Event
    closest: Closest


def idle_parsers(matcher: Matcher) -> Iterator[IdleParser]:
    steps = [step for step in matcher.steps if step.input is Input.STORAGE]
    for step in steps:
        source = matcher.inputs({Input.STORAGE: matcher.scope.emitted_by(step.emitters.role_names)})
        is_meant = all_of(POSSIBLE.shares_bits(matcher.plan.mask(step.emitters)), _seems_meant(matcher, step, steps))
        judged = select({each: name(each) for each in SOURCE_COLUMNS} | {"_fits": step.fits}, source, is_meant)
        [(changes, fitting, last)] = matcher.db.rows(f"SELECT count(), countIf(_fits), max({PLACE}) FROM ({judged})")
        if changes and not fitting:
            example = events_at(matcher.db, source, [last])[last]
            yield IdleParser(step, changes, example, closest_of(matcher, example, [step]))


def _seems_meant(matcher: Matcher, step: Step, steps: list[Step]) -> Expr:
    """A member's instance, or an entry under the step's key, or one of that name which no other step is for."""
    has_past = BEFORE.ne("") if step.before and ABSENT not in step.before.alternatives else TRUE
    is_alike = all_of(BODY.eq("") if step.is_removal else BODY.ne(""), has_past)
    if isinstance(step.data, Instance):
        is_named = _holds_a_name(BODY, list(step.data.storage.entries))
        return all_of(is_alike, step.has_topics, any_of(matcher.scope.watched(step.emitters.role_names), is_named))
    is_claimed = any_of(*(other.has_topics for other in steps))
    is_near = all_of(_holds_a_name(name("topic_0_xdr"), step.topics.fixed), ~is_claimed)
    return all_of(is_alike, any_of(step.has_topics, is_near))


def _holds_a_name(column: Expr, keys: list[Pattern]) -> Expr:
    """As a Symbol or a String, which both have their length before them."""
    heads = [key.items.fixed[0] if isinstance(key, Vec) and key.items.fixed else key for key in keys]
    values = [value for head in heads for literal in head.literals or () if (value := parse(literal))]
    names = [word.encode() for value in values if key_of(value) for word in words_of(value)[:1]]
    return any_of(*(call("position", column, words(len(each)) + each) > 0 for each in names))
