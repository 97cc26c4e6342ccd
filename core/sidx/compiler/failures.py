"""The statement that fills `decode_failures`: the watched inputs, less those that the plugin's tables account for."""

from collections.abc import Mapping
from typing import NamedTuple

from sidx.compiler.inputs import POSITION, POSSIBLE, Scope, has_head
from sidx.compiler.plan import Plan, Target
from sidx.compiler.reading import Outcome, step_fits
from sidx.language.rows import Ignored, is_computed
from sidx.language.steps import BEFORE, BODY, Input, Select, Step
from sidx.ranges.positions import TOID
from sidx_decoders.sql.expr import FALSE, TRUE, Expr, all_of, any_of, choose, name, quote, when
from sidx_decoders.sql.render import expression
from sidx_decoders.stellar.scval.columns import Xdr
from sidx_decoders.stellar.scval.containers import Instance
from sidx_decoders.stellar.scval.patterns import INSTANCE_KEY
from sidx_decoders.stellar.scval.wire import Cursor
from sidx_templates import render

_IS_STORAGE = name("_input").eq(Input.STORAGE.value)


def failures_insert(scope: Scope, attempt: int, decoded: Mapping[Target, str]) -> str:
    columns = ", ".join([*POSITION, "input", "reason", "topics_xdr", "body_xdr", "_attempt"])
    rows = failures_select(scope, decoded)
    return f"INSERT INTO {scope.plan.failures.storage} ({columns})\nSELECT *, {attempt} FROM (\n{rows})"


def failures_select(scope: Scope, decoded: Mapping[Target, str]) -> str:
    """`decoded` holds, for each table that may have rows, the condition that picks those made from the same scope."""
    settings = [_Setting.of(scope.plan, step) for step in scope.plan.anchors if isinstance(step.data, Instance)]
    is_unread = any_of(*(setting.is_unread for setting in settings))
    is_instance = all_of(_IS_STORAGE, name("topic_0_xdr").eq(INSTANCE_KEY.xdr), POSSIBLE.ne(0))
    reads_storage = any(step.input is Input.STORAGE for step in scope.plan.anchors)
    is_removal = all_of(_IS_STORAGE, BODY.eq("")) if reads_storage else FALSE
    return render(
        "statements/failures.sql.j2",
        inputs=scope.source(_watched(scope), keeps_topics=True),
        toid=expression(TOID),
        input_names=quote([kind.name.lower() for kind in Input]),
        decoded=decoded,
        refusing={target: rows for target, rows in decoded.items() if _can_refuse(target)},
        refusals=[outcome for outcome in Outcome if outcome > Outcome.NO_ROW],
        reason=expression(_reason(scope, any_of(is_removal, *(setting.is_lost for setting in settings)))),
        body=expression(when(is_removal, BEFORE, BODY)),
        settings=settings and {"is_instance": expression(is_instance), "is_unread": expression(is_unread)},
    )


def _watched(scope: Scope) -> dict[Input, Expr]:
    """Every event of a member, and its calls and storage changes that a parser would start from."""
    conditions = {Input.EVENT: scope.watched(scope.plan.protocol.roles)}
    for step in scope.plan.anchors:
        if step.input is not Input.EVENT:
            is_meant = all_of(scope.watched(step.emitters.role_names), _is_meant(step))
            conditions[step.input] = any_of(conditions.get(step.input, FALSE), is_meant)
    return conditions


def _is_meant(step: Step) -> Expr:
    if step.input is Input.CALL:
        return has_head([step], 0)
    if step.heads(0) != INSTANCE_KEY.literals:
        return step.has_topics
    return all_of(step.has_topics, TRUE if isinstance(step.data, Instance) else POSSIBLE.eq(0))


class _Setting(NamedTuple):
    """What became of an instance parser's keys. An instance holds all settings, and may change while it lacks these."""

    is_unread: Expr
    """It has the keys or has just lost one, and no parser of their table fits."""
    is_lost: Expr

    @classmethod
    def of(cls, plan: Plan, step: Step) -> "_Setting":
        assert isinstance(step.data, Instance)
        keys = Instance(dict.fromkeys(step.data.required_keys, Xdr))
        is_own = all_of(_IS_STORAGE, step.has_topics, POSSIBLE.shares_bits(plan.mask(step.emitters)))
        has, had = (keys.match(Cursor(value, matters=is_own)).fits for value in (BODY, BEFORE))
        table = next(parser.table for parser in plan.protocol.parsers if parser.anchor is step)
        readers = [parser.anchor for parser in plan.protocol.parsers if parser.table in (table, Ignored.__table__)]
        is_read = any_of(*(step_fits(plan, reader) for reader in readers if reader.may_overlap(step)))
        # A step that asks for earlier keys is not meant for the operation that first sets them.
        is_there = all_of(has, had) if step.before else has
        is_lost = all_of(had, ~has)
        return cls(all_of(is_own, any_of(is_there, is_lost), ~is_read), all_of(is_own, is_lost))


def _can_refuse(target: Target) -> bool:
    is_contended = any(group.rivals or len(group.parsers) > 1 for group in target.groups)
    is_computing = any(map(is_computed, target.table.columns)) or isinstance(target.parsers[0], Select)
    return is_contended or is_computing or target.has_items


def _reason(scope: Scope, is_removal: Expr) -> Expr:
    def is_named(steps: list[Step]) -> Expr:
        by_kind: dict[tuple[int, tuple[bytes, ...] | None], list[Step]] = {}
        for step in steps:
            roles = sum(map(scope.plan.role_mask, step.emitters.role_names))
            by_kind.setdefault((roles, step.heads(1) and step.heads(0)), []).append(step)
        return any_of(
            *(
                all_of(POSSIBLE.shares_bits(roles), has_head(alike, 0), has_head(alike, 1))
                for (roles, _), alike in by_kind.items()
            )
        )

    alone: list[Step] = []
    in_sequences: list[Step] = []
    for parser in scope.plan.protocol.parsers:
        is_fragile = sum(not slot.is_optional for slot in parser.slots) > 1
        for slot in parser.slots:
            is_step = is_fragile or slot is not parser.anchor_slot
            (in_sequences if is_step else alone).extend(step for step in slot.steps if step.input is not Input.STORAGE)
    cases = [
        (POSSIBLE.eq(0), "unknown_wasm"),
        (is_removal, "unread_removal"),
        (any_of(_IS_STORAGE, is_named(alone)), "wrong_shape"),
        (is_named(in_sequences), "broken_sequence"),
    ]
    return choose(cases, "unknown_event")
