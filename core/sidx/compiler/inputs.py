"""The subquery that a statement reads: some of the lake's rows, each with the versions that its contract may be of."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from sidx.compiler.context import EITHER, UNKNOWN, UNLISTED, Context
from sidx.compiler.plan import Plan
from sidx.lake.state import Lake
from sidx.lake.tables import CALLS, CONTRACT_STORAGE, EVENTS
from sidx.language.steps import Input, Step
from sidx.ranges.positions import TOID
from sidx_decoders.sql.expr import TRUE, Expr, all_of, call, cast, choose, lift, name
from sidx_decoders.sql.render import expression
from sidx_templates import render

LAKE_TABLES = {Input.EVENT: EVENTS, Input.CALL: CALLS, Input.STORAGE: CONTRACT_STORAGE}
POSITION = ("ledger", "ledger_close_time", "tx_hash_bytes", "tx_index", "op_index", "event_index", "contract_id")
POSSIBLE = name("_possible")
"""The bits of the versions that an input's contract may be of: one if it is known, and none for unlisted code."""

INDEX_BITS = 30
"""An input's `_index` is unique in its operation: an event's own index, or another kind's above these bits."""

_PLACE_BITS = _RANK_BITS = 22
_LAST_PLACE = (1 << _PLACE_BITS) - 1
_PLACE = choose(
    [
        (name("_input").eq(Input.EVENT.value), call("least", name("event_index") + 1, _LAST_PLACE)),
        (name("_input").eq(Input.CALL.value), 0),
    ],
    _LAST_PLACE,
)
"""In its operation, the top-level call comes first, and storage is as the end left it."""


@dataclass(frozen=True)
class Scope:
    """What one statement reads."""

    plan: Plan
    context: Context
    lake: Lake | None
    """None reads every stored row, committed or not, as the statements that are printed for people do."""

    def source(self, conditions: Mapping[Input, Expr], keeps_topics: bool = False) -> str:
        return "\nUNION ALL\n".join(
            render(
                "statements/input.sql.j2",
                input=kind,
                index_bits=INDEX_BITS,
                possible=self._possible,
                keeps_topics=keeps_topics,
                table=table,
                owners=owners,
                condition=expression(condition),
            ).strip()
            for kind, condition in conditions.items()
            for table, owners in self._places(LAKE_TABLES[kind]).items()
        )

    def _places(self, table: str) -> dict[str, str]:
        return self.lake.places(table) if self.lake else {table: "ledger >= 0"}

    def may_fit(self, steps: Iterable[Step], leading: int = 2) -> dict[Input, Expr]:
        """Cheap conditions, on contract and leading topics, that every input which fits one of the steps meets."""
        by_input: dict[Input, list[Step]] = {}
        for step in steps:
            by_input.setdefault(step.input, []).append(step)
        return {kind: self._may_fit(alike, leading) for kind, alike in by_input.items()}

    def _may_fit(self, steps: list[Step], leading: int) -> Expr:
        roles = frozenset().union(*(step.emitters.role_names for step in steps))
        return all_of(self.emitted_by(roles), *(has_head(steps, position) for position in range(leading)))

    def emitted_by(self, roles: frozenset[str]) -> Expr:
        if any(self.plan.protocol.roles[role].any_contract for role in roles):
            return name("contract_id").ne("")
        return self.watched(roles)

    def watched(self, roles: Iterable[str]) -> Expr:
        """Leaves out strangers, whose other events are no failures."""
        wanted = set(roles)
        return name("contract_id").is_in(key for key, member in self.context.members.items() if member.role in wanted)

    @cached_property
    def _possible(self) -> str:
        timelines = {
            contract: [(start, self._mask(member.role, version)) for start, version in member.timeline]
            for contract, member in self.context.members.items()
        }
        if any(len(timeline) > 1 for timeline in timelines.values()):
            return expression(_by_position(timelines, self.plan.strangers))
        masks = {contract: timeline[0][1] for contract, timeline in timelines.items()}
        return expression(call("toUInt64", mapped(name("contract_id"), masks, self.plan.strangers)))

    def _mask(self, role: str, version: str) -> int:
        if version == UNLISTED:
            return 0
        return self.plan.role_mask(role, () if version == UNKNOWN else tuple(version.split(EITHER)))


def has_head(steps: Iterable[Step], position: int) -> Expr:
    heads = [step.heads(position) for step in steps]
    if None in heads:
        return TRUE
    return name(f"topic_{position}_xdr").is_in(dict.fromkeys(head for each in heads for head in each or ()))


def mapped(
    subject: Expr, values: Mapping[str, int] | Mapping[bytes, int] | Mapping[int, int], otherwise: int = 0
) -> Expr:
    if not values:
        return lift(otherwise)
    numbers = cast(list(values.values()), "Array(UInt64)")
    return call("transform", subject, list(values), numbers, call("toUInt64", otherwise))


def _by_position(timelines: Mapping[str, list[tuple[tuple[int, int], int]]], strangers: int) -> Expr:
    """One step function serves all contracts, over (contract's number, operation's rank among all changes, place)."""
    positions = {position for timeline in timelines.values() for position, _ in timeline}
    divided = {toid for toid, place in positions if place}
    starts = sorted({toid for toid, _ in positions} | {toid + 1 for toid in divided})
    ranks = {start: rank << _PLACE_BITS for rank, start in enumerate(starts)}
    bases = {contract: number << _RANK_BITS + _PLACE_BITS for number, contract in enumerate(timelines, 1)}
    masks = {0: strangers} | {
        bases[key] + ranks[toid] + min(place, _LAST_PLACE): mask
        for key in timelines
        for (toid, place), mask in timelines[key]
    }
    position = mapped(name("contract_id"), bases) + mapped(call("roundDown", TOID, starts), ranks)
    return mapped(call("roundDown", position + _PLACE if divided else position, list(masks)), masks)
