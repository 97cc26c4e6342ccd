"""The statement that fills `decode_failures`: the watched inputs, less those that the plugin's tables account for."""

from collections.abc import Mapping

from sidx.compiler.inputs import POSITION, POSSIBLE, Scope, has_head
from sidx.compiler.plan import Target
from sidx.compiler.reading import Outcome
from sidx.language.rows import is_computed
from sidx.language.steps import Input, Select, Step
from sidx.positions import TOID
from sidx_decoders.scval.patterns import INSTANCE_KEY
from sidx_decoders.sql.expr import FALSE, TRUE, Expr, all_of, any_of, choose, name, quote
from sidx_decoders.sql.render import expression
from sidx_templates import render


def failures_insert(scope: Scope, attempt: int, decoded: Mapping[Target, str]) -> str:
    columns = ", ".join([*POSITION, "input", "reason", "topics_xdr", "body_xdr", "_attempt"])
    rows = failures_select(scope, decoded)
    return f"INSERT INTO {scope.plan.failures.storage} ({columns})\nSELECT *, {attempt} FROM (\n{rows})"


def failures_select(scope: Scope, decoded: Mapping[Target, str]) -> str:
    """`decoded` holds, for each table that may have rows, the condition that picks those made from the same scope."""
    return render(
        "statements/failures.sql.j2",
        inputs=scope.source(_watched(scope), keeps_topics=True),
        toid=expression(TOID),
        input_names=quote([kind.name.lower() for kind in Input]),
        decoded=decoded,
        refusing={target: rows for target, rows in decoded.items() if _can_refuse(target)},
        refusals=[outcome for outcome in Outcome if outcome > Outcome.NO_ROW],
        reason=expression(_reason(scope)),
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
    """An instance holds all of a contract's settings, and may well change while it lacks those of the step."""
    if step.input is Input.CALL:
        return has_head([step], 0)
    return all_of(step.has_topics, POSSIBLE.eq(0) if step.heads(0) == INSTANCE_KEY.literals else TRUE)


def _can_refuse(target: Target) -> bool:
    is_contended = any(group.rivals or len(group.parsers) > 1 for group in target.groups)
    is_computing = any(map(is_computed, target.table.columns)) or isinstance(target.parsers[0], Select)
    return is_contended or is_computing or target.has_items


def _reason(scope: Scope) -> Expr:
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
        (any_of(name("_input").eq(Input.STORAGE.value), is_named(alone)), "wrong_shape"),
        (is_named(in_sequences), "broken_sequence"),
    ]
    return choose(cases, "unknown_event")
