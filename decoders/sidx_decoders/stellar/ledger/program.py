"""Turns XDR types and the rules for marks into the steps that the walker is compiled from.

Equal steps are one object, and so one piece of code, wherever they stand.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

from sidx_decoders.stellar.ledger import schema as xdr
from sidx_decoders.stellar.ledger.marks import KNOWN_VERSIONS, Rule, Rules

_NO_RULES: Rules = {}


@dataclass(frozen=True)
class Skip:
    words: int


@dataclass(frozen=True)
class Report:
    mark: int


@dataclass(frozen=True)
class Opaque:
    limit: int


@dataclass(frozen=True)
class Nested:
    """A value of a type within one of the same. No rule applies in it."""

    name: str


@dataclass(frozen=True, eq=False)
class Repeat:
    item: "Steps"
    limit: int


@dataclass(frozen=True, eq=False)
class Switch:
    arms: tuple[tuple[int, "Steps"], ...]
    """What follows each value that the word may have."""


Step: TypeAlias = Skip | Report | Opaque | Nested | Repeat | Switch
Steps: TypeAlias = tuple[Step, ...]


class _Place(NamedTuple):
    """Where a type is being laid out: the rules in force and the named types around it, innermost last."""

    rules: Rules
    path: tuple[str, ...] = ()

    def label(self, suffix: str) -> str:
        return self.path[-1] + suffix


class Program:
    def __init__(self, schema: xdr.Schema) -> None:
        self._schema = schema
        self._recursive: set[str] = set()
        self._laid_out: dict[tuple[str, int], Steps] = {}
        self._shared: dict[Hashable, Step] = {}
        self._used_labels: set[str] = set()

    def steps(self, name: str, rules: Rules = _NO_RULES) -> Steps:
        """Those that pass one value of a type."""
        return self._named(name, _Place(rules))

    def require_use_of(self, rules: Rules) -> None:
        """Raises if a rule names nothing, since its rows would be lost in silence."""
        if unused := set(_labels(rules)) - self._used_labels:
            raise LookupError(f"the XDR definitions of stellar-sdk have no {', '.join(sorted(unused))}")

    def _named(self, name: str, place: _Place) -> Steps:
        if name in place.path:
            self._recursive.add(name)
            return (Nested(name),)
        key, inner = (name, id(place.rules)), _Place(place.rules, (*place.path, name))
        if key in self._laid_out and self._recursive.isdisjoint(place.path):
            return self._laid_out[key]
        steps = self._marked(name, inner, partial(self._type, self._schema[name]))
        if self._recursive.isdisjoint(place.path):  # Within a recursive type, steps depend on what is around them.
            self._laid_out[key] = steps
        return steps

    def _marked(self, label: str, place: _Place, lay_out: Callable[[_Place], Steps]) -> Steps:
        rule: Rule | None = place.rules.get(label)
        if rule is None:
            return lay_out(place)
        self._used_labels.add(label)
        inside = lay_out(place._replace(rules=rule.inside or place.rules))
        return (*_report(rule.before), *inside, *_report(rule.after))

    def _type(self, type_: xdr.Type, place: _Place, field: str = "") -> Steps:
        match type_:
            case xdr.Named(name):
                return self._named(name, place)
            case xdr.Fixed(size):
                return (Skip(-(-size // xdr.WORD)),) if size else ()
            case xdr.Opaque(limit):
                return (Opaque(limit),)
            case xdr.Option(item):
                return self._share(Switch, ((0, ()), (1, self._field(xdr.Field(f"{field}[]", item), place))))
            case xdr.Array(item, limit):
                return self._share(Repeat, self._field(xdr.Field(f"{field}[]", item), place), limit)
            case xdr.Struct(fields):
                return tuple(step for each in fields for step in self._field(each, place))
            case xdr.Union(arms):
                return self._share(Switch, tuple(self._arms(arms, place)))

    def _field(self, field: xdr.Field, place: _Place) -> Steps:
        return self._marked(place.label(f".{field.name}"), place, lambda at: self._type(field.type, at, field.name))

    def _arms(self, arms: tuple[xdr.Arm, ...], place: _Place) -> Iterator[tuple[int, Steps]]:
        known = KNOWN_VERSIONS.get(place.path[-1])
        for case, field in arms:
            value = self._schema.value(case)
            if known is None or value in known:
                yield value, self._marked(place.label(f":{case}"), place, partial(self._field, field))

    def _share(self, kind: Callable[..., Step], *parts: Hashable) -> Steps:
        return (self._shared.setdefault((kind, parts), kind(*parts)),)


def _report(mark: int) -> Steps:
    return (Report(mark),) if mark else ()


def _labels(rules: Rules) -> Iterator[str]:
    for label, rule in rules.items():
        yield label
        yield from _labels(rule.inside or _NO_RULES)
