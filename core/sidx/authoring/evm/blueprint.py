"""The blueprint of an EVM plugin: a table for each event of an ABI, and for each function that changes state."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple

import sidx.evm
from sidx.authoring.checking.overlaps import find_overlaps
from sidx.authoring.evm.abi import Entry, Parameter, read_abi
from sidx.authoring.evm.excerpts import recordings
from sidx.authoring.pages import stand_in
from sidx.authoring.scaffold.blueprint import ROLE, Blueprint, new_protocol
from sidx.authoring.scaffold.kinds import Collection, Field, Kind, Positional, Scalar
from sidx.authoring.scaffold.tables import Tables
from sidx.authoring.toolkits import Inputs
from sidx.chains.choosing import network_name
from sidx.chains.evm.networks import NETWORKS, chain_id_of
from sidx.errors import PluginError
from sidx.evm import Contracts, Each, Indexed, Step
from sidx.language import Protocol
from sidx.testing import evm
from sidx_decoders.evm.columns import TYPES, WORD, Address, Bool, Bytes, FixedBytes, Number
from sidx_decoders.patterns import Column

STAND_IN = stand_in("evm", ROLE)

_MOST_VALUES = 4096
"""In an example, whose arrays of no fixed size have two items. No real transaction holds many more."""
_SYNTHETIC_BLOCK = 2_000_000_000
"""Beyond any real block, so that a captured one never has its number, or stands next to it."""
_HASH = Scalar(TYPES["bytes32"], doc="The Keccak of the value, which is all that a log holds.", ending="_hash")
_CALLER = Field("caller", Scalar(Address), "Who sent the transaction.")
_PAID = Field("call_value", Scalar(TYPES["uint256"]), "What the transaction paid, in wei.")

_USER, _AMOUNT = Parameter(type="address", name="user", indexed=True), Parameter(type="uint256", name="amount")
_STARTER = [
    Entry(type="event", name="Deposit", inputs=(_USER, _AMOUNT)),
    Entry(type="event", name="Withdraw", inputs=(_USER, Parameter(type="address", name="to"), _AMOUNT)),
]


class _Declared(NamedTuple):
    entry: Entry
    fields: tuple[Field, ...]
    """One for each input."""


@dataclass
class AbiBlueprint(Blueprint):
    module = "sidx.evm"
    imported = frozenset(sidx.evm.__all__)
    why_unused = "can have no table"

    network: str
    declared: list[_Declared] = field(default_factory=list)

    @property
    def role_options(self) -> dict[str, Any]:
        if self.network in NETWORKS.values():
            return {network_name(self.network): self.contracts}
        return {"chains": {chain_id_of(self.network): self.contracts}}

    @property
    def stand_ins(self) -> dict[str, list[str]]:
        return {ROLE: [STAND_IN]}

    @property
    def fixtures_network(self) -> str:
        return network_name(self.network)

    @property
    def fixtures(self) -> dict[str, bytes]:
        return dict(recordings([evm.Chain(_SYNTHETIC_BLOCK, self.network).add(*map(_example, self.declared))]))

    def protocol(self, name: str) -> Protocol:
        role = Contracts(ROLE, **self.role_options)
        tables = Tables(name, role.language.naming.reserved, self.imported)
        return new_protocol(name, [_parser(role, tables, each) for each in self.declared])

    def add(self, entries: Iterable[Entry]) -> None:
        """Events come first, so that they get the plain names. What two files both declare is taken once."""
        wanted = [entry for entry in entries if entry.is_event or (entry.changes_state and entry.takes_values)]
        distinct = {(entry.type, entry.spelt()): entry for entry in wanted}
        for entry in sorted(distinct.values(), key=lambda entry: not entry.is_event):
            try:
                self.declared.append(_Declared(entry, _checked_fields(entry)))
            except ValueError as error:
                self.unused.append(f"{entry.spelt()}: {error}")

    def drop_ambiguous(self) -> None:
        """Leaves out an event whose logs may be another's, as each would give a row in both tables."""
        protocol = self.protocol("draft")
        declared = dict(zip(protocol.parsers, self.declared, strict=True))
        for overlap in find_overlaps(protocol):
            kept, dropped = sorted([declared[overlap.first], declared[overlap.second]], key=_is_anonymous)
            if _is_anonymous(kept) == _is_anonymous(dropped):
                self._drop(kept, dropped)
            self._drop(dropped, kept)

    def _drop(self, dropped: _Declared, other: _Declared) -> None:
        if dropped in self.declared:
            self.declared.remove(dropped)
            self.unused.append(f"{dropped.entry.spelt()}: its logs cannot be told from those of {other.entry.name}")


def blueprint_of(inputs: Inputs) -> Blueprint:
    files, contracts, network, *_ = inputs
    if contracts and not files:
        raise PluginError("logs do not say what their values are: give the contract's ABI with --abi")
    blueprint = AbiBlueprint(network, contracts)
    blueprint.add([entry for path in files for entry in read_abi(path)] if files else _STARTER)
    if blueprint.declared:
        blueprint.drop_ambiguous()
    if not blueprint.declared:
        left_out = "".join(f". Left out {each}" for each in blueprint.unused[:1])
        raise PluginError(
            f"{files[0]} declares no event, and no function that changes state and takes arguments or a payment"
            f"{left_out}"
        )
    return blueprint


def _is_anonymous(declared: _Declared) -> bool:
    return bool(declared.entry.anonymous)


def _checked_fields(entry: Entry) -> tuple[Field, ...]:
    """Raises ValueError for what no compiler writes, and for what sidx cannot read."""
    if not re.fullmatch(r"[A-Za-z_$][A-Za-z0-9_$]*", entry.name):
        raise ValueError("its name is no identifier")
    if sum(bool(each.indexed) for each in entry.inputs) > (3 + bool(entry.anonymous)) * entry.is_event:
        raise ValueError("it has too many indexed arguments")
    fields = _fields(entry.inputs, "arg")
    if _size(Positional(fields)) > _MOST_VALUES:
        raise ValueError("its arrays are too large")
    return fields


def _fields(parameters: Sequence[Parameter], unnamed: str = "") -> tuple[Field, ...]:
    return tuple(
        Field(each.name or f"{unnamed} {place}", _kind(each.type, each)) for place, each in enumerate(parameters)
    )


def _kind(abi_type: str, parameter: Parameter) -> Kind:
    if array := re.fullmatch(r"(.+)\[([1-9][0-9]{0,9})?\]", abi_type):
        return Collection((Field("", _kind(array[1], parameter)),), int(array[2]) if array[2] else None)
    if abi_type == "tuple" and parameter.components:
        return Positional(_fields(parameter.components))
    if column := TYPES.get(abi_type + "256" * (abi_type in ("uint", "int"))):
        return Scalar(column)
    raise ValueError(f"sidx does not read the type {abi_type}")


def _size(kind: Kind) -> int:
    match kind:
        case Collection((item,), size):
            return (size or 2) * _size(item.kind)
        case Positional(fields):
            return sum(_size(each.kind) for each in fields)
    return 1


def _parser(role: Contracts, tables: Tables, declared: _Declared) -> Step:
    entry, fields = declared
    hashed = [bool(each.indexed) and _is_hashed(own.kind) for each, own in zip(entry.inputs, fields, strict=True)]
    stored = [replace(own, kind=_HASH) if is_hashed else own for own, is_hashed in zip(fields, hashed, strict=True)]
    extras = {} if entry.is_event else {"caller": _CALLER} | ({"value": _PAID} if entry.mutability == "payable" else {})
    name, what = (entry.name, "event") if entry.is_event else (f"{entry.name} call", "call by a transaction itself")
    row, [used] = tables.declare(name, f"One {what}: {entry.spelt(with_names=True)}.", [[*stored, *extras.values()]])
    columns = iter(used)
    arguments = []
    for parameter, own, is_hashed in zip(entry.inputs, fields, hashed, strict=True):
        if is_hashed:
            arguments.append(Indexed(_shape(own.kind, None), hash=next(columns)))
        else:
            shape = _shape(own.kind, columns)
            arguments.append(Indexed(shape) if parameter.indexed else shape)
    options: dict[str, Any] = {option: next(columns) for option in extras}
    if not entry.is_event:
        return role.call(entry.name, *arguments, **options)
    options |= {"anonymous": True} if entry.anonymous else {}
    return role.event(entry.name, *arguments, into=None if used else row, **options)


def _is_hashed(kind: Kind) -> bool:
    return not isinstance(kind, Scalar) or kind.column in (TYPES["string"], Bytes)


def _shape(kind: Kind, columns: Iterator[Column] | None) -> Any:
    """The pattern of a value, with the next of the columns for each of its parts, or else with bare types."""
    match kind:
        case Collection((item,), size):
            return Each(_shape(item.kind, columns), size=size)
        case Positional(fields):
            return tuple(_shape(each.kind, columns) for each in fields)
    assert isinstance(kind, Scalar)
    return next(columns) if columns else kind.column


def _example(declared: _Declared) -> evm.Transaction:
    """As far as their types allow, no two of its values are the same, so that a swap shows."""
    entry, numbers = declared.entry, count(1)
    values = [_value(each.kind, numbers) for each in declared.fields]
    if entry.is_event:
        return evm.transaction(evm.log(STAND_IN, entry.spelt(), *values))
    paid = next(numbers) * (entry.mutability == "payable")
    return evm.transaction(evm.call(STAND_IN, entry.spelt(), *values, value=paid))


def _value(kind: Kind, numbers: Iterator[int]) -> Any:
    match kind:
        case Collection((item,), size):
            return [_value(item.kind, numbers) for _ in range(size or 2)]
        case Positional(fields):
            return tuple(_value(each.kind, numbers) for each in fields)
    assert isinstance(kind, Scalar)
    number, column = next(numbers), kind.column()
    match column:
        case Address():
            return evm.account(number)
        case Bool():
            return number % 2 == 1
        case Number():
            return (-number if column.is_signed else number) if number <= column.bounds[-1] else number % 128
        case FixedBytes() | Bytes():
            return evm.keccak(number.to_bytes(WORD))[: getattr(column, "size", 4)]
    return f"text {number}"
