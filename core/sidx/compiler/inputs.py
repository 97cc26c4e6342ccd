"""The subquery that a statement reads: some of the lake's rows, each with the versions that its contract may be of."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from sidx.compiler.context import EITHER, UNKNOWN, UNLISTED, Context, Member
from sidx.compiler.lists import Lists, is_among, listed, mapped
from sidx.compiler.plan import Plan
from sidx.lake.state import Lake
from sidx.language.steps import Input, Step
from sidx.ranges.positions import TOID
from sidx_decoders.sql.expr import TRUE, Expr, all_of, call, choose, lift, name
from sidx_decoders.sql.query import Query, Raw, Select, Table, passed_on, union_all
from sidx_decoders.sql.render import compact

POSITION = ("ledger", "ledger_close_time", "tx_hash_bytes", "tx_index", "op_index", "event_index", "contract_id")
POSSIBLE = name("_possible")
"""The bits of the versions that an input's contract may be of: one if it is known, and none for unlisted code."""

EMITTED = name("_emitted")
"""The indexes of the events that an invocation emitted."""

INDEX_BITS = 30
"""An input's `_index` is unique in its operation: an event's own index, or another kind's above these bits."""
INDEX_MARKS = {Input.INVOCATION: 1, Input.CALL: 2, Input.STORAGE: 3}

_PLACE_BITS = _RANK_BITS = 22
_LAST_PLACE = (1 << _PLACE_BITS) - 1
_PLACE = choose(
    [
        (name("_input").eq(Input.EVENT.value), call("least", name("event_index") + 1, _LAST_PLACE)),
        (name("_input").eq(Input.CALL.value), 0),
        (name("_index").eq(INDEX_MARKS[Input.INVOCATION] << INDEX_BITS), 0),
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
    lists: Lists | None = None
    """Without it, even long lists stand in the statement."""
    _watched: dict[frozenset[str], Expr] = field(default_factory=dict, init=False)

    def source(self, conditions: Mapping[Input, Expr], keeps_topics: bool = False) -> str:
        return compact(self.inputs(conditions, keeps_topics))

    def inputs(self, conditions: Mapping[Input, Expr], keeps_topics: bool = False, keeps_ties: bool = False) -> Query:
        """The inputs of each kind that meet its condition."""

        def columns(kind: Input) -> dict[str, Expr]:
            ties = {"_emitted": self.plan.vocabulary.inputs[kind].emitted} if keeps_ties else {}
            return self._columns(kind, keeps_topics) | ties

        branches = [
            Select(columns(kind), table, condition, label=f"{kind.name.lower()}_inputs")
            for kind, condition in conditions.items()
            for table in self._tables[kind]
        ]
        return union_all(branches, "all_inputs")

    def _columns(self, kind: Input, keeps_topics: bool) -> dict[str, Expr]:
        own = self.plan.vocabulary.inputs[kind]
        index = own.place if kind is Input.EVENT else call("toUInt32", own.place + (INDEX_MARKS[kind] << INDEX_BITS))
        columns = passed_on(*POSITION) | {"event_index": own.place, **own.columns}
        columns |= {"topics_xdr": own.topics} if keeps_topics else {}
        return columns | {"_input": lift(kind.value), "_index": index, "_possible": self.possible}

    @cached_property
    def _tables(self) -> dict[Input, list[Table]]:
        def tables(table: str, is_input: Expr) -> list[Table]:
            if not self.lake:
                return [Table(table, is_input)]
            return [Table(place, all_of(is_input, Raw(owned))) for place, owned in self.lake.places(table).items()]

        inputs = self.plan.vocabulary.inputs
        return {
            kind: tables(inputs[kind].table, inputs[kind].condition) for kind in self.plan.protocol.language.datasets
        }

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
        if (wanted := frozenset(roles)) not in self._watched:
            members = [key for key, member in self.context.members.items() if member.role in wanted]
            self._watched[wanted] = is_among(name("contract_id"), members, self.lists)
        return self._watched[wanted]

    @cached_property
    def possible(self) -> Expr:
        """The value of the column `POSSIBLE`."""
        members, strangers = self.context.members, self.plan.strangers
        timelines = {
            member: [(start, self._mask(member.role, version)) for start, version in member.timeline]
            for member in dict.fromkeys(members.values())
        }
        if any(len(timeline) > 1 for timeline in timelines.values()):
            return self._by_position(timelines)
        masks = {contract: timelines[member][0][1] for contract, member in members.items()}
        return call("toUInt64", mapped(name("contract_id"), masks, strangers, self.lists))

    def _by_position(self, timelines: Mapping[Member, list[tuple[tuple[int, int], int]]]) -> Expr:
        """One step function serves all contracts, over (timeline's number, operation's rank among changes, place)."""
        positions = {position for timeline in timelines.values() for position, _ in timeline}
        divided = {toid for toid, place in positions if place}
        starts = sorted({toid for toid, _ in positions} | {toid + 1 for toid in divided})
        ranks = {start: rank << _PLACE_BITS for rank, start in enumerate(starts)}
        bases = {member: number << _RANK_BITS + _PLACE_BITS for number, member in enumerate(timelines, 1)}
        masks = {0: self.plan.strangers} | {
            bases[member] + ranks[toid] + min(place, _LAST_PLACE): mask
            for member, timeline in timelines.items()
            for (toid, place), mask in timeline
        }

        def step(at: Expr, values: Mapping[int, int]) -> Expr:
            return mapped(call("roundDown", at, listed(values, "UInt64", self.lists)), values, lists=self.lists)

        own = {contract: bases[member] for contract, member in self.context.members.items()}
        position = mapped(name("contract_id"), own, lists=self.lists) + step(TOID, ranks)
        return step(position + _PLACE if divided else position, masks)

    def _mask(self, role: str, version: str) -> int:
        if version == UNLISTED:
            return 0
        return self.plan.role_mask(role, () if version == UNKNOWN else tuple(version.split(EITHER)))


def has_head(steps: Iterable[Step], position: int) -> Expr:
    heads = [step.heads(position) for step in steps]
    if None in heads:
        return TRUE
    return name(f"topic_{position}_xdr").is_in(dict.fromkeys(head for each in heads for head in each or ()))
