"""Sequences: the inputs of each operation are gathered into arrays, and each step is found from its anchor."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce

from sidx.compiler.inputs import INDEX_BITS, POSSIBLE
from sidx.compiler.plan import Group, Plan
from sidx.compiler.reading import Attempted, Reading, step_fits, with_vacancies
from sidx.language.steps import Input, Parser, Slot, Step
from sidx.positions import TOID
from sidx_decoders.scval.patterns import choose_values
from sidx_decoders.scval.wire import Value, Values
from sidx_decoders.sql.expr import TRUE, Expr, all_of, array_map, call, length, name, over, when
from sidx_decoders.sql.render import select
from sidx_templates import render

_PLACE_BITS = 24
_NOWHERE = 1 << 62
"""A distance that no input has. Its place is 0, where arrays give their default."""


class Operations:
    """The arrays of one group: an element for each input, sorted by kind, contract and index."""

    def __init__(self, plan: Plan, group: Group) -> None:
        self.plan, self.group = plan, group
        self.bits = {step: 1 << number for number, step in enumerate(dict.fromkeys([*group.steps, *group.rivals]))}
        self._fields: dict[Expr, int] = {}
        self._records = over("arraySort", lambda _, key: key, name("_records"), name("_records").field(1))
        # The hash only brings a contract's inputs together. Equality is decided by the contract itself.
        contract_bits = call("bitAnd", call("cityHash64", name("contract_id")), (1 << 62) - (1 << 32))
        keys = self.gathered(call("bitOr", contract_bits, name("_input") * call("toUInt64", 1 << 62)) + name("_index"))
        self.indexes = array_map(lambda key: call("toUInt32", key), keys)
        self.places = call("arrayEnumerate", keys)
        self.contracts = self.gathered(call("CAST", name("contract_id"), "String"))
        fitting = [
            when(all_of(name("_input").eq(step.input.value), step_fits(plan, step)), bit, 0)
            for step, bit in self.bits.items()
        ]
        self._kind = reduce(lambda left, right: call("bitOr", left, right), fitting)
        self.kinds = self.gathered(self._kind)
        self.anchor_bits = self.mask(group.anchors)
        anchors = over("arrayFilter", lambda _, kind: kind.shares_bits(self.anchor_bits), self.places, self.kinds)
        self.anchor = call("arrayJoin", anchors)

    def gathered(self, value: Expr) -> Expr:
        """The array of a value of each input."""
        return self._records.field(self._fields.setdefault(value, len(self._fields) + 1))

    def mask(self, steps: Iterable[Step]) -> int:
        return sum({self.bits[step] for step in steps})

    def read(self) -> Reading:
        toid, index = name("_toid"), self.indexes.at(self.anchor)
        is_event = self.group.anchors[0].input is Input.EVENT
        position = {
            "ledger": call("toUInt32", call("bitShiftRight", toid, 32)),
            "ledger_close_time": name("_time"),
            "tx_hash_bytes": name("_hash"),
            "tx_index": call("bitShiftRight", call("toUInt32", toid), 12),
            "op_index": call("toUInt32", call("bitAnd", toid, 4095)),
            "event_index": index if is_event else call("bitAnd", index, (1 << INDEX_BITS) - 1),
            "contract_id": self.contracts.at(self.anchor),
        }
        answers = [_Search(self, parser).answer() for parser in self.group.parsers]
        rivals = [(self.fits(self.anchor, [rival]), self.plan.mask(rival.emitters)) for rival in self.group.rivals]
        return Reading(position, self.gathered(POSSIBLE).at(self.anchor), answers, rivals)

    def fits(self, place: Expr, steps: Iterable[Step]) -> Expr:
        return self.kinds.at(place).shares_bits(self.mask(steps))

    def source(self, inputs: str) -> str:
        """Call it after `read`, which decides what is gathered."""
        columns = {"_toid": TOID, "_record": call("tuple", *self._fields)}
        columns |= {column: name(column) for column in ("ledger_close_time", "tx_hash_bytes")}
        is_kept = TRUE if self.group.breakable else self._kind.ne(0)
        return render("statements/operations.sql.j2", records=select(columns, inputs, is_kept)).strip()


@dataclass
class _Search:
    """Finds one parser's steps around the anchor."""

    operations: Operations
    parser: Parser
    checks: list[Expr] = field(default_factory=list)
    values: Values = field(default_factory=dict)
    claims: list[Expr] = field(default_factory=list)

    def answer(self) -> Attempted:
        ops, slots = self.operations, self.operations.group.sought(self.parser)
        self._take_one(self.parser.anchor_slot, ops.anchor, ops.fits(ops.anchor, [self.parser.anchor]))
        middle = slots.index(self.parser.anchor_slot)
        for direction, side in [(-1, slots[:middle][::-1]), (1, slots[middle + 1 :])]:
            edge = ops.anchor
            for slot in side:
                if self.parser.is_consecutive(slot):
                    edge = self._take_next(slot, edge, direction)
                else:
                    self._take_distant(slot, direction)
        mask = ops.plan.mask(self.parser.anchor.emitters)
        values = with_vacancies(self.parser, self.values)
        return Attempted(all_of(*self.checks), mask, values, call("arrayConcat", *self.claims))

    @property
    def _emitter(self) -> Expr:
        return self.operations.contracts.at(self.operations.anchor)

    def _take_next(self, slot: Slot, edge: Expr, direction: int) -> Expr:
        """Take what stands right beside the steps found so far, and return their new edge."""
        ops = self.operations

        def continues(place: Expr, kind: Expr, contract: Expr, index: Expr) -> Expr:
            is_adjacent = (index - ops.indexes.at(edge)).eq(place - edge) if self.parser.is_adjacent else TRUE
            return all_of(kind.shares_bits(ops.mask(slot.steps)), contract.eq(self._emitter), is_adjacent)

        arrays = (ops.kinds, ops.contracts, ops.indexes)
        if not slot.is_repeated:
            place = edge + 1 if direction > 0 else call("greatest", edge - 1, 0)
            is_found = continues(place, *(array.at(place) for array in arrays))
            self._take_one(slot, place, is_found)
            return edge + is_found * direction if slot.is_optional else place

        def distance(place: Expr) -> Expr:
            return (place - edge) * direction

        def stop(place: Expr, *rest: Expr) -> Expr:
            return when(all_of(distance(place) > 0, ~continues(place, *rest)), distance(place), _NOWHERE)

        room = length(ops.places) - edge if direction > 0 else edge - 1
        run = call("least", call("arrayMin", array_map(stop, ops.places, *arrays)) - 1, room)
        self._take_all(slot, array_map(lambda place: all_of(distance(place) > 0, distance(place) <= run), ops.places))
        return edge + run * direction

    def _take_distant(self, slot: Slot, direction: int) -> None:
        ops = self.operations
        is_event = slot.steps[0].input is Input.EVENT

        def distance(index: Expr) -> Expr:
            return (index - ops.indexes.at(ops.anchor)) * direction if is_event else call("toInt64", index)

        def to_next_anchor(kind: Expr, index: Expr) -> Expr:
            return when(all_of(kind.shares_bits(ops.anchor_bits), distance(index) > 0), distance(index), _NOWHERE)

        def qualifies(kind: Expr, contract: Expr, index: Expr) -> Expr:
            checks = [kind.shares_bits(ops.mask(slot.steps))]
            if self.parser.is_own(slot):
                checks.append(contract.eq(self._emitter))
            if is_event:
                checks.append(distance(index) > 0)
            if is_event and not slot.is_shared:
                checks.append(distance(index) < limit)
            return all_of(*checks)

        limit = call("arrayMin", array_map(to_next_anchor, ops.kinds, ops.indexes))
        chosen = array_map(qualifies, ops.kinds, ops.contracts, ops.indexes)
        if slot.is_repeated:
            self._take_all(slot, chosen)
        else:
            self._take_nearest(slot, chosen, distance)

    def _take_nearest(self, slot: Slot, chosen: Expr, distance: Callable[[Expr], Expr]) -> None:
        """A rank holds the place below the distance, so the least rank names the nearest place."""
        ops = self.operations
        ranks = array_map(
            lambda is_chosen, index, place: when(is_chosen, distance(index) * (1 << _PLACE_BITS) + place, _NOWHERE),
            chosen,
            ops.indexes,
            ops.places,
        )
        place = call("bitAnd", call("arrayMin", ranks), (1 << _PLACE_BITS) - 1)
        self._take_one(slot, place, place.ne(0))

    def _take_one(self, slot: Slot, place: Expr, is_found: Expr) -> None:
        ops = self.operations
        found = {
            column: Value(ops.gathered(value.expr).at(place), value.lists)
            for column, value in slot.steps[0].values(ops.plan.passphrase).items()
        }
        claim = call("array", ops.indexes.at(place))
        self.checks.append(TRUE if slot.is_optional else is_found)
        self.values |= choose_values([is_found], [found, {}]) if slot.is_optional else found
        self.claims.append(when(is_found, claim, []) if slot.is_optional else claim)

    def _take_all(self, slot: Slot, chosen: Expr) -> None:
        ops = self.operations

        def among(array: Expr, steps: Iterable[Step]) -> Expr:
            return over(
                "arrayFilter",
                lambda _, is_chosen, kind: all_of(is_chosen, kind.shares_bits(ops.mask(steps))),
                array,
                chosen,
                ops.kinds,
            )

        for step in slot.steps:
            for column, value in step.values(ops.plan.passphrase).items():
                self.values[column] = Value(among(ops.gathered(value.expr), [step]), (step, *value.lists))
        self.claims.append(among(ops.indexes, slot.steps))
