"""Sequences: the inputs of each operation are gathered into arrays, and each step is found from its anchor.

All anchors of an operation are served at once, by arrays with an element for each input. Only then does each anchor
become a row, with just what was found for it: a row that held the whole operation would make the cost quadratic.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce

from sidx.compiler.inputs import EMITTED, INDEX_BITS, POSSIBLE
from sidx.compiler.plan import Group, Plan
from sidx.compiler.reading import Answer, Reading, sized, step_fits, with_vacancies
from sidx.language.steps import Input, Parser, Slot, Step
from sidx.ranges.positions import TOID
from sidx_decoders.patterns import Value, Values, choose_values
from sidx_decoders.sql.expr import (
    TRUE,
    Expr,
    all_of,
    any_of,
    array_filter,
    array_map,
    call,
    choose,
    name,
    over,
    shifted,
    when,
)
from sidx_decoders.sql.query import Select, passed_on

_RECORDS, _INDEX = name("_records"), name("_index")
_BEGINNING = choose(
    [(name("_input").eq(Input.EVENT.value), _INDEX * 2 + 1), (call("notEmpty", EMITTED), EMITTED.at(1) * 2)], 2**33
)
"""Puts an invocation just before the first event that it emitted, and one that emitted none after all events."""


def _sorted_by(keys: Expr, array: Expr) -> Expr:
    return over("arraySort", lambda _, key: key, array, keys)


class Operations:
    """The arrays of one group: an element for each input, sorted by contract and then by index."""

    def __init__(self, plan: Plan, group: Group) -> None:
        self.plan, self.group = plan, group
        self.bits = {step: 1 << number for number, step in enumerate(dict.fromkeys([*group.steps, *group.rivals]))}
        self._fields = {call("CAST", name("contract_id"), "String"): 1, _INDEX: 2}
        self._anchor_fields: dict[Expr, int] = {}
        self._records = _sorted_by(call("arrayZip", _RECORDS.field(1), _RECORDS.field(2)), _RECORDS)
        self.contracts, self.indexes = self._records.field(1), self._records.field(2)
        self.places = call("arrayEnumerate", self.indexes)
        fitting = [
            when(all_of(name("_input").eq(step.input.value), step_fits(plan, step)), bit, 0)
            for step, bit in self.bits.items()
        ]
        self._kind = reduce(lambda left, right: call("bitOr", left, right), fitting)
        self.kinds = self.gathered(self._kind)
        self.anchor_bits = self.mask(group.anchors)

    def gathered(self, value: Expr) -> Expr:
        """The array of a value of each input."""
        return self._records.field(self._fields.setdefault(value, len(self._fields) + 1))

    def at_anchor(self, array: Expr) -> Expr:
        """In an anchor's row, its own element of an array."""
        return name("_anchor").field(self._anchor_fields.setdefault(array, len(self._anchor_fields) + 1))

    def mask(self, steps: Iterable[Step]) -> int:
        return sum({self.bits[step] for step in steps})

    def read(self) -> tuple[Reading, Select]:
        """What the parsers find around an anchor, and the query that gives each anchor a row."""
        toid, index = name("_toid"), self.at_anchor(self.indexes)
        is_event = self.group.anchors[0].input is Input.EVENT
        position = {
            "ledger": call("toUInt32", call("bitShiftRight", toid, 32)),
            "ledger_close_time": name("_time"),
            "tx_hash_bytes": name("_hash"),
            "tx_index": call("bitShiftRight", call("toUInt32", toid), 12),
            "op_index": call("toUInt32", call("bitAnd", toid, 4095)),
            "event_index": index if is_event else call("bitAnd", index, (1 << INDEX_BITS) - 1),
            "contract_id": self.at_anchor(self.contracts),
        }
        answers = [_Search(self, parser).answer() for parser in self.group.parsers]
        rivals = [(self.anchor_fits(rival), self.plan.mask(rival.emitters)) for rival in self.group.rivals]
        reading = Reading(position, self.at_anchor(self.gathered(POSSIBLE)), answers, rivals)
        return reading, self._anchors()

    def anchor_fits(self, step: Step) -> Expr:
        return self.at_anchor(self.kinds).shares_bits(self.bits[step])

    def _anchors(self) -> Select:
        columns = {"_toid": TOID, "_record": call("tuple", *self._fields)}
        columns |= passed_on("ledger_close_time", "tx_hash_bytes")
        is_kept = TRUE if self.group.breakable else self._kind.ne(0)
        records = sized(Select(columns, where=is_kept, shares_parts=True, label="records"), self.group)
        columns = {
            "_toid": name("_toid"),
            "_time": call("any", name("ledger_close_time")),
            "_hash": call("any", name("tx_hash_bytes")),
            "_records": call("groupArray", name("_record")),
        }
        operations = Select(columns, records, group_by=["_toid"], label="operations")
        anchors = array_filter(
            lambda _, kind: kind.shares_bits(self.anchor_bits), call("arrayZip", *self._anchor_fields), self.kinds
        )
        columns = passed_on("_toid", "_time", "_hash") | {"_anchor": call("arrayJoin", anchors)}
        return Select(columns, operations, shares_parts=True, label="anchors")


@dataclass(frozen=True)
class _Edge:
    """For each anchor, the place of the outermost step found so far: `offset` from `places`, or from its own."""

    direction: int
    places: Expr | None = None
    offset: int = 0


@dataclass
class _Search:
    """Finds one parser's steps around every anchor."""

    operations: Operations
    parser: Parser
    checks: list[Expr] = field(default_factory=list)
    values: Values = field(default_factory=dict)
    claims: list[Expr] = field(default_factory=list)
    _linked: dict[int, Expr] = field(default_factory=dict)

    def answer(self) -> Answer:
        ops, slots = self.operations, self.operations.group.sought(self.parser)
        anchor = self.parser.anchor_slot
        own = {part: ops.at_anchor(ops.gathered(part)) for part in self._parts(anchor)}
        self._take_one(anchor, own, ops.anchor_fits(self.parser.anchor))
        middle = slots.index(anchor)
        for direction, side in [(-1, slots[:middle][::-1]), (1, slots[middle + 1 :])]:
            edge = _Edge(direction)
            for slot in side:
                if self.parser.is_tied(slot):
                    self._take_tied(slot)
                elif not self.parser.is_consecutive(slot):
                    self._take_distant(slot, direction)
                else:
                    edge = self._take_run(slot, edge) if slot.is_repeated else self._take_next(slot, edge)
        mask = ops.plan.mask(self.parser.anchor.emitters)
        values = with_vacancies(self.parser, self.values)
        return Answer(all_of(*self.checks), mask, values, call("arrayConcat", *self.claims))

    def _parts(self, slot: Slot) -> list[Expr]:
        """What a row needs of an input that fills the slot."""
        values = (value.expr for step in slot.steps for value in step.values(self.operations.plan.passphrase).values())
        is_emitter = self.parser.is_tied(slot) and slot.steps[0].input is Input.INVOCATION
        return list(dict.fromkeys([_INDEX, *([EMITTED] if is_emitter else []), *values]))

    def _records(self, slot: Slot, kinds: Expr) -> Expr:
        return call("arrayZip", kinds, *map(self.operations.gathered, self._parts(slot)))

    def _unpacked(self, slot: Slot, found: Expr) -> tuple[Expr, dict[Expr, Expr]]:
        """The kind and the parts of the record, or of the array of records, that was found for an anchor."""
        return self._fields_of(slot, self.operations.at_anchor(found))

    def _fields_of(self, slot: Slot, record: Expr) -> tuple[Expr, dict[Expr, Expr]]:
        return record.field(1), {part: record.field(number) for number, part in enumerate(self._parts(slot), 2)}

    def _is_anchor(self, kind: Expr) -> Expr:
        return kind.shares_bits(self.operations.bits[self.parser.anchor])

    def _linked_kinds(self, direction: int) -> Expr:
        """The kind of each input, or 0 if it cannot follow on from the one before it in this direction."""
        ops = self.operations

        def linked(kind: Expr, contract: Expr, previous: Expr, *indexes: Expr) -> Expr:
            is_adjacent = (indexes[0] - indexes[1]).eq(direction) if indexes else TRUE
            return kind * all_of(contract.eq(previous), is_adjacent)

        if direction not in self._linked:
            arrays = [ops.contracts, ops.indexes] if self.parser.is_adjacent else [ops.contracts]
            pairs = [each for array in arrays for each in (array, shifted(array, -direction))]
            self._linked[direction] = array_map(linked, ops.kinds, *pairs)
        return self._linked[direction]

    def _at(self, edge: _Edge, array: Expr) -> Expr:
        if edge.places is None:
            return shifted(array, edge.offset)
        ranges = array_map(
            lambda place, kind: call("tuple", call("greatest", place + edge.offset, 0), self._is_anchor(kind)),
            edge.places,
            self.operations.kinds,
        )
        return call("arrayReduceInRanges", "any", ranges, array)

    def _take_next(self, slot: Slot, edge: _Edge) -> _Edge:
        """Take what stands right beside the steps found so far, and return their new edge."""
        ops, mask = self.operations, self.operations.mask(slot.steps)
        beside = replace(edge, offset=edge.offset + edge.direction)
        found = self._at(beside, self._records(slot, self._linked_kinds(edge.direction)))
        kind, parts = self._unpacked(slot, found)
        self._take_one(slot, parts, kind.shares_bits(mask))
        if not slot.is_optional:
            return beside
        places = array_map(
            lambda place, kind: place + kind.shares_bits(mask) * edge.direction,
            edge.places or ops.places,
            found.field(1),
        )
        return replace(edge, places=places)

    def _take_run(self, slot: Slot, edge: _Edge) -> _Edge:
        ops, direction = self.operations, edge.direction
        reach = over(
            "arrayReverseFill" if direction > 0 else "arrayFill",
            lambda _, following: ~following.shares_bits(ops.mask(slot.steps)),
            ops.places,
            shifted(self._linked_kinds(direction), direction),
        )
        ends = self._at(edge, reach)

        def run(place: Expr, end: Expr, kind: Expr) -> Expr:
            start = place + edge.offset
            return self._range(start, end, kind) if direction > 0 else self._range(end - 1, start - 1, kind)

        ranges = array_map(run, edge.places or ops.places, ends, ops.kinds)
        found = call("arrayReduceInRanges", "groupArray", ranges, self._records(slot, ops.kinds))
        self._take_all(slot, *self._unpacked(slot, found))
        return _Edge(direction, ends)

    def _range(self, after: Expr, last: Expr, kind: Expr) -> Expr:
        """As `arrayReduceInRanges` takes it. Only an anchor's holds anything."""
        size = call("greatest", last - after, 0) * self._is_anchor(kind)
        return call("tuple", call("greatest", after + 1, 0), call("toUInt32", size))

    def _take_distant(self, slot: Slot, direction: int) -> None:
        """Take from the inputs that fit the slot, which are counted off to the bounds of each anchor's stretch."""
        ops, mask = self.operations, self.operations.mask(slot.steps)
        is_event, is_own = slot.steps[0].input is Input.EVENT, self.parser.is_own(slot)
        stops_at_anchors = is_event and not slot.is_shared
        records = self._records(slot, ops.kinds)
        records = records if is_own else _sorted_by(ops.indexes, records)
        kinds = records.field(1)
        candidates = array_filter(lambda _, kind: kind.shares_bits(mask), records, kinds)
        is_candidate = array_map(lambda kind: kind.shares_bits(mask), kinds)
        through = call("arrayCumSum", is_candidate)

        def bound(side: int) -> Expr:
            counts, own = (through, shifted(through, -1))[::side]
            if is_event and side != direction:
                return own
            contracts = [ops.contracts, shifted(ops.contracts, side)] if is_own else []

            def is_end(_: Expr, following: Expr, *contracts: Expr) -> Expr:
                ends = [contracts[0].ne(contracts[1])] if contracts else []
                return any_of(*ends, *([following.shares_bits(ops.anchor_bits)] if stops_at_anchors else []))

            fill = "arrayReverseFill" if side > 0 else "arrayFill"
            return over(fill, is_end, counts, shifted(kinds, side), *contracts)

        ranges = array_map(self._range, bound(-1), bound(1), kinds)
        ranges = ranges if is_own else _sorted_by(_sorted_by(ops.indexes, ops.places), ranges)
        if slot.is_repeated:
            self._take_all(slot, *self._unpacked(slot, call("arrayReduceInRanges", "groupArray", ranges, candidates)))
            return
        nearest = "anyLast" if is_event and direction < 0 else "any"
        kind, parts = self._unpacked(slot, call("arrayReduceInRanges", nearest, ranges, candidates))
        is_near = self._is_before_next_anchor(parts[_INDEX], direction) if is_own and stops_at_anchors else TRUE
        self._take_one(slot, parts, all_of(kind.ne(0), is_near))

    def _take_tied(self, slot: Slot) -> None:
        """No contract is called while it runs, so an event follows its own invocation sooner than any other of it."""
        ops, mask = self.operations, self.operations.mask(slot.steps)
        order = call("arrayZip", ops.contracts, ops.gathered(_BEGINNING))
        records = _sorted_by(order, self._records(slot, ops.kinds))
        kinds = records.field(1)
        candidates = array_filter(lambda _, kind: kind.shares_bits(mask), records, kinds)
        through = call("arrayCumSum", array_map(lambda kind: kind.shares_bits(mask), kinds))

        def gathered(after: Expr, last: Expr, function: str) -> Expr:
            ranges = _sorted_by(_sorted_by(order, ops.places), array_map(self._range, after, last, kinds))
            return ops.at_anchor(call("arrayReduceInRanges", function, ranges, candidates))

        if slot.steps[0].input is Input.INVOCATION:
            before = array_map(lambda count: call("greatest", count - 1, 0), through)
            _, parts = self._fields_of(slot, gathered(before, through, "any"))
            self._take_one(slot, parts, call("has", parts[EMITTED], ops.at_anchor(ops.indexes)))
            return
        ends = over("arrayReverseFill", lambda _, following: self._is_anchor(following), through, shifted(kinds, 1))
        emitted, following = ops.at_anchor(ops.gathered(EMITTED)), gathered(through, ends, "groupArray")
        own = array_filter(lambda _, index: call("has", emitted, index), following, following.field(2))
        if slot.is_repeated:
            self._take_all(slot, *self._fields_of(slot, own))
        else:
            self._take_one(slot, self._fields_of(slot, own.at(1))[1], call("notEmpty", own))

    def _is_before_next_anchor(self, index: Expr, direction: int) -> Expr:
        """The next anchor may be another contract's, which the order by contract does not show."""
        ops = self.operations
        indexes, kinds = (shifted(_sorted_by(ops.indexes, array), direction) for array in (ops.indexes, ops.kinds))
        fill = "arrayReverseFill" if direction > 0 else "arrayFill"
        following = over(
            fill, lambda _, kind: kind.shares_bits(ops.anchor_bits), call("arrayZip", kinds, indexes), kinds
        )
        anchor = ops.at_anchor(_sorted_by(_sorted_by(ops.indexes, ops.places), following))
        return any_of(anchor.field(1).eq(0), (anchor.field(2) - index) * direction > 0)

    def _take_one(self, slot: Slot, parts: dict[Expr, Expr], is_found: Expr) -> None:
        found = {
            column: Value(parts[value.expr], value.lists)
            for column, value in slot.steps[0].values(self.operations.plan.passphrase).items()
        }
        claim = call("array", parts[_INDEX])
        self.checks.append(TRUE if slot.is_optional else is_found)
        self.values |= choose_values([is_found], [found, {}]) if slot.is_optional else found
        self.claims.append(when(is_found, claim, []) if slot.is_optional else claim)

    def _take_all(self, slot: Slot, kinds: Expr, parts: dict[Expr, Expr]) -> None:
        ops = self.operations

        def among(array: Expr, step: Step) -> Expr:
            if len(slot.steps) == 1:
                return array
            return array_filter(lambda _, kind: kind.shares_bits(ops.bits[step]), array, kinds)

        for step in slot.steps:
            for column, value in step.values(ops.plan.passphrase).items():
                self.values[column] = Value(among(parts[value.expr], step), (step, *value.lists))
        self.claims.append(parts[_INDEX])
