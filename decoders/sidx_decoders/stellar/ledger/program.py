"""Turns XDR types and the rules for marks into the table of steps that the walker runs.

Steps are joined by edges. An edge holds the next step and the number of words to skip on the way, so fields of fixed
size cost no step. Types are laid out in place, backwards from what follows them; only recursion and a few large types
are called.
"""

import functools
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidx_decoders.stellar.ledger import schema as xdr
from sidx_decoders.stellar.ledger.marks import KNOWN_VERSIONS, LEDGER_RULES, Rule, Rules

# The first three read a word.
Op = IntEnum("Op", "SWITCH OPAQUE ARRAY REPEAT MARK CALL RETURN STOP REFUSE", start=0)

# SWITCH: a word in [low, low + size) picks an edge from `arms`, starting at `other`. `next` repeats the first.
# OPAQUE, ARRAY: `size` is the limit. ARRAY, REPEAT, CALL: `other` is the edge into the item or type. MARK: `other`.
STEP = np.dtype([(name, np.uint32) for name in ("op", "next", "other", "low", "size")])
SKIP_SHIFT = 16
STEP_MASK = (1 << SKIP_SHIFT) - 1
REFUSE, STOP, RETURN = range(3)

_CALLED = frozenset(
    {"LedgerCloseMeta", "TransactionMeta", "TransactionEnvelope", "LedgerEntryChanges", "OperationResult"}
)
_NO_RULES: Rules = {}


class Program(NamedTuple):
    steps: NDArray[np.void]
    arms: NDArray[np.uint32]
    batch_entry: int
    ledger_entry: int
    value_entry: int


class _Place(NamedTuple):
    """Where a type is being laid out: the rules in force and the named types around it, innermost last."""

    rules: Rules
    path: tuple[str, ...] = ()

    def label(self, suffix: str) -> str:
        return self.path[-1] + suffix


@functools.cache
def ledger_program() -> Program:
    return assemble(xdr.stellar_schema(), LEDGER_RULES)


def assemble(schema: xdr.Schema, rules: Rules) -> Program:
    assembler = _Assembler(schema)
    entries = [assembler.named(name, _Place(rules), STOP) for name in ("LedgerCloseMetaBatch", "LedgerCloseMeta")]
    entries.append(assembler.named("SCVal", _Place(_NO_RULES), STOP))
    if unused := set(_labels(rules)) - assembler.used_labels:
        raise LookupError(f"the XDR definitions of stellar-sdk have no {', '.join(sorted(unused))}")
    steps = np.array([tuple(step) for step in assembler.steps], STEP)
    return Program(steps, np.array(assembler.arms, np.uint32), *entries)


def _labels(rules: Rules) -> Iterator[str]:
    for label, rule in rules.items():
        yield label
        yield from _labels(rule.inside or _NO_RULES)


class _Assembler:
    """Each method lays out one type, given the edge that follows it, and returns the edge into it."""

    def __init__(self, schema: xdr.Schema) -> None:
        self._schema = schema
        self._laid_out: dict[tuple[str, int, int], int] = {}
        self._callers: dict[tuple[str, int], list[int]] = {}
        self.steps = [[op, 0, 0, 0, 0] for op in (Op.REFUSE, Op.STOP, Op.RETURN)]
        self.arms: list[int] = []
        self.used_labels: set[str] = set()

    def named(self, name: str, place: _Place, then: int) -> int:
        if name in place.path:
            return self._call(name, _NO_RULES, then)
        if name in _CALLED:
            return self._marked(name, place, then, lambda inner, edge: self._call(name, inner.rules, edge))
        return self._marked(name, place, then, functools.partial(self._inline, name))

    def _inline(self, name: str, place: _Place, then: int) -> int:
        key = name, id(place.rules), then
        if key not in self._laid_out:
            self._laid_out[key] = self._type(self._schema[name], _Place(place.rules, (*place.path, name)), then)
        return self._laid_out[key]

    def _call(self, name: str, rules: Rules, then: int) -> int:
        """A recursive call comes before its type's edge is known, so the first caller fills it in for all."""
        step, key = self._step(Op.CALL, then), (name, id(rules))
        if key in self._callers:
            self._callers[key].append(step)
            return step
        self._callers[key] = [step]
        entry = self._inline(name, _Place(rules), RETURN)
        for caller in self._callers.pop(key):
            self.steps[caller][2] = entry
        return step

    def _marked(self, label: str, place: _Place, then: int, lay_out: Callable[[_Place, int], int]) -> int:
        rule: Rule | None = place.rules.get(label)
        if rule is None:
            return lay_out(place, then)
        self.used_labels.add(label)
        inner = place._replace(rules=rule.inside or place.rules)
        return self._mark(rule.before, lay_out(inner, self._mark(rule.after, then)))

    def _mark(self, mark: int, then: int) -> int:
        return self._step(Op.MARK, then, mark) if mark else then

    def _step(self, op: Op, then: int, other: int = 0, low: int = 0, size: int = 0) -> int:
        if len(self.steps) > STEP_MASK:
            raise OverflowError("the XDR definitions need more steps than an edge can name")
        self.steps.append([op, then, other, low % 2**32, size])
        return len(self.steps) - 1

    def _type(self, type_: xdr.Type, place: _Place, then: int, field: str = "") -> int:
        match type_:
            case xdr.Named(name):
                return self.named(name, place, then)
            case xdr.Fixed(size):
                return then + (-(-size // xdr.WORD) << SKIP_SHIFT)
            case xdr.Opaque(limit):
                return self._step(Op.OPAQUE, then, size=limit)
            case xdr.Option(item):
                return self._switch({0: then, 1: self._field(xdr.Field(f"{field}[]", item), place, then)})
            case xdr.Array(item, limit):
                return self._array(xdr.Field(f"{field}[]", item), limit, place, then)
            case xdr.Struct(fields):
                return functools.reduce(lambda edge, field: self._field(field, place, edge), reversed(fields), then)
            case xdr.Union(arms):
                return self._union(arms, place, then)

    def _field(self, field: xdr.Field, place: _Place, then: int) -> int:
        label = place.label(f".{field.name}")
        return self._marked(label, place, then, lambda inner, edge: self._type(field.type, inner, edge, field.name))

    def _array(self, item: xdr.Field, limit: int, place: _Place, then: int) -> int:
        repeat = self._step(Op.REPEAT, then)
        entry = self.steps[repeat][2] = self._field(item, place, repeat)
        return self._step(Op.ARRAY, then, entry, size=limit)

    def _union(self, arms: tuple[xdr.Arm, ...], place: _Place, then: int) -> int:
        known, edges = KNOWN_VERSIONS.get(place.path[-1]), {}
        for case, field in arms:
            value = self._schema.value(case)
            if known is None or value in known:
                edges[value] = self._marked(place.label(f":{case}"), place, then, functools.partial(self._field, field))
        return self._switch(edges)

    def _switch(self, edges: dict[int, int]) -> int:
        values = range(min(edges), max(edges) + 1)
        step = self._step(Op.SWITCH, edges[values.start], len(self.arms), values.start, len(values))
        self.arms += [edges.get(value, REFUSE) for value in values]
        return step
