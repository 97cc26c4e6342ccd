"""The statement that fills `decode_failures`: the watched inputs, less those that the plugin's tables account for."""

from collections.abc import Mapping

from sidx.compiler.inputs import POSSIBLE, Scope, has_head
from sidx.compiler.plan import Target
from sidx.compiler.reading import Outcome
from sidx.language.rows import is_computed
from sidx.language.steps import Input, Select, Step
from sidx.positions import TOID
from sidx_decoders.sql.expr import Expr, all_of, any_of, choose
from sidx_decoders.sql.render import expression
from sidx_templates import render


def failures_insert(scope: Scope, attempt: int, decoded: Mapping[Target, str]) -> str:
    """`decoded` holds, for each table that may have rows, the condition that picks those made from the same scope."""
    return render(
        "statements/failures.sql.j2",
        storage=scope.plan.failures.storage,
        attempt=attempt,
        inputs=scope.source(_watched(scope), keeps_topics=True),
        toid=expression(TOID),
        decoded=decoded,
        refusing={target: rows for target, rows in decoded.items() if _can_refuse(target)},
        refusals=[outcome for outcome in Outcome if outcome > Outcome.NO_ROW],
        reason=expression(_reason(scope)),
    )


def _watched(scope: Scope) -> dict[Input, Expr]:
    """Every event of a member, and the calls of those functions that a parser starts from."""
    protocol = scope.plan.protocol
    calls = [parser.anchor for parser in protocol.parsers if parser.anchor.input is Input.CALL]
    conditions = {Input.EVENT: scope.watched(protocol.roles)}
    if calls:
        conditions[Input.CALL] = any_of(
            *(all_of(scope.watched(step.emitters.role_names), has_head([step], 0)) for step in calls)
        )
    return conditions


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
        (is_named(alone), "wrong_shape"),
        (is_named(in_sequences), "broken_sequence"),
    ]
    return choose(cases, "unknown_event")
