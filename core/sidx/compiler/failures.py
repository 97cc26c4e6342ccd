"""The statement that fills `decode_failures`: the watched inputs, less those that the plugin's tables account for."""

from collections.abc import Mapping
from typing import NamedTuple

from sidx.compiler.inputs import POSITION, POSSIBLE, Scope, has_head
from sidx.compiler.plan import Plan, Target
from sidx.compiler.reading import OUTCOME, Outcome, step_fits
from sidx.language.rows import Ignored, is_computed
from sidx.language.steps import BEFORE, BODY, Input, Language, Select, Step
from sidx.ranges import Spans
from sidx.ranges.positions import TOID
from sidx_decoders.patterns import Cursor, Pattern
from sidx_decoders.sql import query
from sidx_decoders.sql.expr import FALSE, TRUE, Expr, all_of, any_of, call, choose, lift, name, when
from sidx_decoders.sql.query import Insert, Raw, Table, passed_on, union_all
from sidx_decoders.sql.render import compact

_IS_STORAGE = name("_input").eq(Input.STORAGE.value)
_REFUSALS = [outcome for outcome in Outcome if outcome > Outcome.NO_ROW]


def failures_insert(scope: Scope, attempt: int, decoded: Mapping[Target, str], excused: Mapping[Step, Spans]) -> str:
    return compact(failures_statement(scope, attempt, decoded, excused))


def failures_select(scope: Scope, decoded: Mapping[Target, str], excused: Mapping[Step, Spans]) -> str:
    return compact(failures_statement(scope, 0, decoded, excused).rows)


def failures_statement(
    scope: Scope, attempt: int, decoded: Mapping[Target, str], excused: Mapping[Step, Spans] = {}
) -> Insert:
    """`decoded` holds, for each table that may have rows, the condition that picks those made from the same scope.

    `excused` holds the ledgers in which a step's table is left out, so that what fits it has not failed.
    """
    plan, language = scope.plan, scope.plan.protocol.language
    settings = [_Setting.of(plan, step, keys) for step in plan.anchors if (keys := language.key_holder(step.data))]
    reads_storage = any(step.input is Input.STORAGE for step in plan.anchors)
    is_removal = all_of(_IS_STORAGE, BODY.eq("")) if reads_storage else FALSE
    is_decoded = any_of(
        _is_claimed("decoded", decoded, min(_REFUSALS).value > OUTCOME),
        *(
            all_of(Raw(spans.sql_filter()), name("_input").eq(step.input.value), step_fits(plan, step))
            for step, spans in excused.items()
        ),
    )

    def is_refused(label: str, outcomes: list[Outcome]) -> Expr:
        refusing = {
            target: rows for target, rows in decoded.items() if any(_can_give(target, each) for each in outcomes)
        }
        return _is_claimed(label, refusing, OUTCOME.is_in(each.value for each in outcomes))

    # One instance serves many tables, so a row in one says nothing of the keys of another.
    has_instance_key = name("topic_0_xdr").is_in(language.instance_keys)
    is_instance = all_of(_IS_STORAGE, has_instance_key, POSSIBLE.ne(0)) if settings else FALSE
    is_unread = any_of(*(setting.is_unread for setting in settings))
    is_failure = any_of(is_unread, all_of(~is_instance, ~is_decoded), is_refused("refused", _REFUSALS))
    columns = passed_on(*POSITION) | {
        "input": lift([kind.name.lower() for kind in Input if kind <= max(language.datasets)]).at(name("_input") + 1),
        "reason": choose(
            [(is_refused(each.name.lower(), [each]), each.name.lower()) for each in _REFUSALS],
            _reason(scope, any_of(is_removal, *(setting.is_lost for setting in settings))),
        ),
        "topics_xdr": name("topics_xdr"),
        "body_xdr": when(is_removal, BEFORE, BODY),
        "_attempt": lift(attempt),
    }
    inputs = scope.inputs(_watched(scope), keeps_topics=True)
    return Insert(plan.failures.storage, query.Select(columns, inputs, is_failure, is_positional=True))


def _is_claimed(label: str, tables: Mapping[Target, str], has_outcome: Expr) -> Expr:
    """Whether an input went into a row of one of the tables, with such an outcome."""

    def claims(target: Target, rows: str) -> query.Select:
        index = call("arrayJoin", name("_claims")) if target.has_claims else name("event_index")
        columns = {"_toid": TOID, "_index": index}
        return query.Select(
            columns, Table(target.storage, Raw(f"({rows})")), has_outcome, is_positional=True, label=label
        )

    claimed = [claims(target, rows) for target, rows in tables.items()]
    return call("in", call("tuple", TOID, name("_index")), union_all(claimed, label)) if claimed else FALSE


def _watched(scope: Scope) -> dict[Input, Expr]:
    """Every event of a member, and its calls and storage changes that a parser would start from."""
    conditions = {Input.EVENT: scope.watched(scope.plan.protocol.roles)}
    for step in scope.plan.anchors:
        if step.input is not Input.EVENT:
            is_meant = all_of(scope.watched(step.emitters.role_names), is_meant_for(step, scope.plan.protocol.language))
            conditions[step.input] = any_of(conditions.get(step.input, FALSE), is_meant)
    return conditions


def is_meant_for(step: Step, language: Language) -> Expr:
    """Whether a call or a storage change is one that the step should read, whatever its values."""
    if step.is_inner:
        return step.has_topics
    if step.input is not Input.STORAGE:
        return has_head([step], 0)
    if step.heads(0) != language.instance_keys:
        return step.has_topics
    return all_of(step.has_topics, TRUE if language.key_holder(step.data) else POSSIBLE.eq(0))


class _Setting(NamedTuple):
    """What became of an instance parser's keys. An instance holds all settings, and may change while it lacks these."""

    is_unread: Expr
    """It has the keys or has just lost one, and no parser of their table fits."""
    is_lost: Expr

    @classmethod
    def of(cls, plan: Plan, step: Step, keys: Pattern) -> "_Setting":
        is_own = all_of(_IS_STORAGE, step.has_topics, POSSIBLE.shares_bits(plan.mask(step.emitters)))
        has, had = (keys.match(Cursor(value)).fits for value in (BODY, BEFORE))
        table = next(parser.table for parser in plan.protocol.parsers if parser.anchor is step)
        readers = [parser.anchor for parser in plan.protocol.parsers if parser.table in (table, Ignored.__table__)]
        is_read = any_of(*(step_fits(plan, reader) for reader in readers if reader.may_overlap(step)))
        # A step that asks for earlier keys is not meant for the operation that first sets them.
        is_there = all_of(has, had) if step.before else has
        is_lost = all_of(had, ~has)
        return cls(all_of(is_own, any_of(is_there, is_lost), ~is_read), all_of(is_own, is_lost))


def _can_give(target: Target, refusal: Outcome) -> bool:
    if refusal is Outcome.AMBIGUOUS_VERSION:
        return any(group.rivals or len(group.parsers) > 1 for group in target.groups)
    if refusal is Outcome.UNEQUAL_LISTS:
        return target.has_items
    return any(map(is_computed, target.table.columns)) or isinstance(target.parsers[0], Select)


def _reason(scope: Scope, is_removal: Expr) -> Expr:
    def is_named(steps: list[Step]) -> Expr:
        by_kind: dict[tuple[int, tuple[bytes, ...] | None], list[Step]] = {}
        nameless = []
        for step in steps:
            roles = sum(map(scope.plan.role_mask, step.emitters.role_names))
            if step.heads(0) is None and step.heads(1) is None:
                # Such as an anonymous event. Its topics stand for a name, or no event would be unknown.
                nameless.append(all_of(POSSIBLE.shares_bits(roles), step.has_topics))
            else:
                by_kind.setdefault((roles, step.heads(1) and step.heads(0)), []).append(step)
        return any_of(
            *nameless,
            *(
                all_of(POSSIBLE.shares_bits(roles), has_head(alike, 0), has_head(alike, 1))
                for (roles, _), alike in by_kind.items()
            ),
        )

    alone: list[Step] = []
    in_sequences: list[Step] = []
    for parser in scope.plan.protocol.parsers:
        is_fragile = sum(not slot.is_optional for slot in parser.slots) > 1
        for slot in parser.slots:
            is_step = is_fragile or slot is not parser.anchor_slot
            (in_sequences if is_step else alone).extend(step for step in slot.steps if step.input is not Input.STORAGE)
    cases = [
        *((is_so, reason) for reason, is_so in scope.plan.protocol.language.reasons.items()),
        (POSSIBLE.eq(0), "unknown_wasm"),
        (is_removal, "unread_removal"),
        (any_of(_IS_STORAGE, is_named(alone)), "wrong_shape"),
        (is_named(in_sequences), "broken_sequence"),
    ]
    return choose(cases, "unknown_event")
