"""Events and functions as a contract's SEP-48 spec declares them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from stellar_sdk import xdr

from sidx.authoring.scaffold import kinds
from sidx.authoring.scaffold.kinds import Choice, Collection, Field, Keyed, Kind, Positional, Scalar, Tagged
from sidx.authoring.stellar.scaffold.events import (
    CHECK_AUTH,
    RAW,
    RESULT,
    VOID,
    EventKind,
    Form,
    Name,
    as_deep_as_fits,
    nullable,
)
from sidx.authoring.stellar.scaffold.merging import united
from sidx_decoders.stellar.scval import columns
from sidx_decoders.stellar.scval.columns import is_symbol
from sidx_decoders.stellar.wasm_spec import Interface

_SIMPLE: dict[str, Kind] = {column.__name__.upper(): Scalar(column) for column in columns.TYPES.values()}
_SIMPLE |= {"VAL": RAW, "VOID": VOID, "MUXED_ADDRESS": Scalar(columns.Address)}
_LARGEST_BYTES = 2**16
"""An event is smaller than this, so a greater fixed size is no size to check or to make an example of."""

_POINT_SIZES = {"Fp": 48, "Fp2": 96, "G1Affine": 96, "G2Affine": 192}
_SDK_TYPES: dict[str, Kind] = {
    **{name: _SIMPLE[name.upper()] for name in ("Error", "Timepoint", "Duration", "U256", "I256")},
    **{name: _SIMPLE[name.upper()] for name in ("Bytes", "String", "Symbol", "Address")},
    **{curve + name: Scalar(columns.Bytes, size) for curve in ("", "Bls12381") for name, size in _POINT_SIZES.items()},
    **{f"Bn254{name}": Scalar(columns.Bytes, size) for name, size in [("Fp", 32), ("G1Affine", 64), ("G2Affine", 128)]},
    **dict.fromkeys(["Fr", "Bls12381Fr", "Bn254Fr", "BnScalar"], Scalar(columns.U256)),
    "MuxedAddress": Scalar(columns.Address),
}
"""soroban-sdk knows its own types by name alone, and so declares a contract's type of such a name as one of these."""

_Types = Mapping[bytes, list[Any]]
"""The declarations of each name. A library's type may have the name of the contract's own."""
_Member = xdr.SCSpecEventParamV0 | xdr.SCSpecUDTStructFieldV0 | xdr.SCSpecFunctionInputV0


def declared_events(interface: Interface, sorts_vec_fields: bool | None) -> list[EventKind]:
    """Those that the code may emit. With None, a `vec` event has both orders in which some SDK sends it."""
    specs = (entry.event_v0 for entry in interface.entries if entry.event_v0 and interface.may_emit(entry.event_v0))
    types = _types(interface)
    return [as_deep_as_fits(partial(_event, spec, types, sorts_vec_fields)) for spec in specs]


def declared_functions(interface: Interface) -> list[EventKind]:
    """The host's check of a smart wallet's signatures is no call of anyone's."""
    specs, types = filter(None, (entry.function_v0 for entry in interface.entries)), _types(interface)
    named = {name: spec for spec in specs if is_symbol(name := _text(spec.name.sc_symbol)) and name != CHECK_AUTH}
    return [as_deep_as_fits(partial(_function, name, spec, types)) for name, spec in named.items()]


def declared_structs(interface: Interface, depth: int) -> Iterator[Keyed]:
    reader = _Reader(_types(interface), depth)
    kinds = (reader.named(entry.udt_struct_v0.name) for entry in interface.entries if entry.udt_struct_v0)
    return (kind for kind in kinds if isinstance(kind, Keyed))


def _types(interface: Interface) -> _Types:
    types = defaultdict(list)
    for entry in interface.entries:
        if declared := entry.udt_struct_v0 or entry.udt_union_v0 or entry.udt_enum_v0 or entry.udt_error_enum_v0:
            types[declared.name].append(declared)
    return dict(types)


def _function(name: str, spec: xdr.SCSpecFunctionV0, types: _Types, depth: int) -> EventKind:
    """A call that returns an error has failed, and gives no row."""
    reader = _Reader(types, depth)
    result = next((reader.kind(each.result.ok_type if each.result else each) for each in spec.outputs), VOID)
    return EventKind(name, _text(spec.doc), (Name(name),), reader.fields(spec.inputs), Field(RESULT, result), Form.CALL)


def unused_events(interface: Interface) -> set[str]:
    """The names of those that are declared, and that the code cannot emit."""
    specs = (entry.event_v0 for entry in interface.entries if entry.event_v0)
    return {_name(spec.name) for spec in specs if not interface.may_emit(spec)}


def _event(spec: xdr.SCSpecEventV0, types: _Types, sorts_vec_fields: bool | None, depth: int) -> EventKind:
    reader = _Reader(types, depth)
    is_topic = xdr.SCSpecEventParamLocationV0.SC_SPEC_EVENT_PARAM_LOCATION_TOPIC_LIST.__eq__
    topics = reader.fields(each for each in spec.params if is_topic(each.location))
    in_data = [each for each in spec.params if not is_topic(each.location)]
    fields = reader.fields(in_data)
    match spec.data_format:
        case xdr.SCSpecEventDataFormat.SC_SPEC_EVENT_DATA_FORMAT_MAP:
            data = Field("", reader.keyed(in_data))
        case xdr.SCSpecEventDataFormat.SC_SPEC_EVENT_DATA_FORMAT_VEC:
            by_name = tuple(sorted(range(len(in_data)), key=lambda place: in_data[place].name))
            data = Field("", Positional(fields, _orders(by_name, sorts_vec_fields)))
        case _:
            data = fields[0] if len(fields) == 1 else Field("", RAW if fields else VOID)
    prefix = [_text(topic.sc_symbol) for topic in spec.prefix_topics]
    names = tuple(Name(text, is_symbol(text)) for text in prefix)
    return EventKind(_name(spec.name), _text(spec.doc), names, topics, data)


def _orders(by_name: tuple[int, ...], is_sorted: bool | None) -> tuple[tuple[int, ...], ...]:
    as_declared = tuple(sorted(by_name))
    if is_sorted is False or by_name == as_declared:
        return ()
    return (by_name,) if is_sorted else (as_declared, by_name)


@dataclass(frozen=True)
class _Reader:
    types: _Types
    depth: int
    within: frozenset[bytes] = frozenset()
    """The types that are being unfolded. Where one holds itself, that value stays raw."""

    def fields(self, declared: Iterable[_Member]) -> tuple[Field, ...]:
        return tuple(Field(_name(each.name), self.kind(each.type), _text(each.doc)) for each in declared)

    def keyed(self, declared: Sequence[_Member]) -> Keyed:
        """From soroban-sdk 28, a field that is Void is left out. A Map holds each key once."""
        by_key = {
            field.name: replace(field, may_be_absent=self._may_be_void(each.type))
            for each, field in zip(declared, self.fields(declared), strict=True)
        }
        return Keyed(tuple(by_key.values()))

    def _may_be_void(self, spec: xdr.SCSpecTypeDef) -> bool:
        """A type that is not declared may be an alias of an Option."""
        if spec.result:
            return self._may_be_void(spec.result.ok_type)
        if spec.udt:
            return spec.udt.name not in self.types
        is_open = spec.type in (xdr.SCSpecType.SC_SPEC_TYPE_VAL, xdr.SCSpecType.SC_SPEC_TYPE_VOID)
        return is_open or bool(spec.option or (spec.tuple and not spec.tuple.value_types))

    def kind(self, spec: xdr.SCSpecTypeDef) -> Kind:
        if spec.option:
            return nullable(self.kind(spec.option.value_type))
        if spec.bytes_n:
            size = spec.bytes_n.n.uint32
            return self._or_namesakes(Scalar(columns.Bytes, size if size < _LARGEST_BYTES else None))
        if spec.udt:
            return self.named(spec.udt.name)
        if simple := _SIMPLE.get(spec.type.name.removeprefix("SC_SPEC_TYPE_")):
            return self._or_namesakes(simple)
        return replace(self, depth=self.depth - 1)._container(spec) if self.depth else RAW

    def _or_namesakes(self, kind: Kind) -> Kind:
        names = [name.encode() for name, own in _SDK_TYPES.items() if own == kind]
        return united([kind, *(self.named(name) for name in names if name in self.types)])

    def _container(self, spec: xdr.SCSpecTypeDef) -> Kind:
        if spec.vec:
            return Collection((Field("", self.kind(spec.vec.element_type)),))
        if spec.map:
            return Collection(
                (Field("keys", self.kind(spec.map.key_type)), Field("values", self.kind(spec.map.value_type)))
            )
        if spec.result:
            error, value = self.kind(spec.result.error_type), self.kind(spec.result.ok_type)
            return Choice((Field("error", Scalar(columns.Error) if error == RAW else error), Field("", value)))
        if spec.tuple and spec.tuple.value_types:
            return kinds.numbered(map(self.kind, spec.tuple.value_types))
        return VOID if spec.tuple else RAW

    def named(self, name: bytes) -> Kind:
        return united(self._declared(each) for each in self.types[name]) if name in self.types else RAW

    def _declared(self, declared: Any) -> Kind:
        inner = replace(self, depth=self.depth - 1, within=self.within | {declared.name})
        match declared:
            case xdr.SCSpecUDTEnumV0(cases=cases):
                return _enum(columns.U32, "", cases)
            case xdr.SCSpecUDTErrorEnumV0(cases=cases):
                return _enum(columns.Error, "0:", cases)
            case _ if declared.name in self.within or not self.depth:
                return RAW
            case xdr.SCSpecUDTStructV0(fields=fields) if fields and all(each.name.isdigit() for each in fields):
                return kinds.numbered(inner.kind(each.type) for each in fields)
            case xdr.SCSpecUDTStructV0(fields=fields):
                return inner.keyed(fields)
            case xdr.SCSpecUDTUnionV0(cases=cases) if cases:
                return Tagged(tuple(map(inner._case, cases)), columns.Symbol)
        return RAW

    def _case(self, case: xdr.SCSpecUDTUnionCaseV0) -> Field:
        declared: Any = case.tuple_case or case.void_case
        payload = kinds.numbered(map(self.kind, case.tuple_case.type if case.tuple_case else ()))
        return Field(_name(declared.name), payload, _text(declared.doc))


def _enum(column: type[columns.Scalar], prefix: str, cases: Sequence[Any]) -> Scalar:
    meanings = ", ".join(f"{prefix}{case.value.uint32} {_text(case.name)}" for case in cases)
    return Scalar(column, doc=f"{meanings}." if cases else "", example=cases[-1].value.uint32 if cases else None)


def _name(raw: bytes) -> str:
    """Without the `r#` of a Rust keyword, which soroban-sdk kept until 26, or the path that it puts before a name."""
    return _text(raw).rpartition("::")[2].removeprefix("r#")


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")
