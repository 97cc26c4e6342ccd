"""Events as a contract's SEP-48 spec declares them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from stellar_sdk import xdr

from sidx.authoring.scaffold import kinds
from sidx.authoring.scaffold.kinds import (
    RAW,
    VOID,
    Choice,
    Collection,
    EventKind,
    Field,
    Keyed,
    Kind,
    Name,
    Scalar,
    Tagged,
)
from sidx_decoders.scval.columns import is_symbol

_PLAIN = "Bool Error U32 I32 U64 I64 Timepoint Duration U128 I128 U256 I256 Bytes String Symbol Address"
_SIMPLE: dict[str, Kind] = {column.upper(): Scalar(column) for column in _PLAIN.split()}
_SIMPLE |= {"VAL": RAW, "VOID": VOID, "MUXED_ADDRESS": Scalar("Address")}
_LARGEST_BYTES = 2**16
"""An event is smaller than this, so a greater fixed size is no size to check or to make an example of."""


def declared_events(entries: Sequence[xdr.SCSpecEntry]) -> list[EventKind]:
    types = {
        declared.name: declared
        for entry in entries
        if (declared := entry.udt_struct_v0 or entry.udt_union_v0 or entry.udt_enum_v0 or entry.udt_error_enum_v0)
    }
    return [kinds.as_deep_as_fits(partial(_event, entry.event_v0, types)) for entry in entries if entry.event_v0]


def _event(spec: xdr.SCSpecEventV0, types: Mapping[bytes, Any], depth: int) -> EventKind:
    reader = _Reader(types, depth)
    is_topic = xdr.SCSpecEventParamLocationV0.SC_SPEC_EVENT_PARAM_LOCATION_TOPIC_LIST.__eq__
    topics = reader.fields(each for each in spec.params if is_topic(each.location))
    data = reader.fields(each for each in spec.params if not is_topic(each.location))
    prefix = [_text(topic.sc_symbol) for topic in spec.prefix_topics]
    names = tuple(Name(text, is_symbol(text)) for text in prefix)
    return EventKind(_text(spec.name), _text(spec.doc), names, topics, _data(spec.data_format, data))


def _data(data_format: xdr.SCSpecEventDataFormat, fields: tuple[Field, ...]) -> Field:
    if data_format == xdr.SCSpecEventDataFormat.SC_SPEC_EVENT_DATA_FORMAT_MAP:
        return Field("", _keyed(fields))
    if data_format == xdr.SCSpecEventDataFormat.SC_SPEC_EVENT_DATA_FORMAT_VEC:
        return Field("", kinds.Positional(fields))
    return fields[0] if len(fields) == 1 else Field("", RAW if fields else VOID)


def _keyed(fields: Iterable[Field]) -> Keyed:
    """An option that holds nothing may be Void, or left out. A Map holds each key once."""
    by_key = {field.name: replace(field, may_be_absent=kinds.admits_void(field.kind)) for field in fields}
    return Keyed(tuple(by_key.values()))


@dataclass(frozen=True)
class _Reader:
    types: Mapping[bytes, Any]
    depth: int
    within: frozenset[bytes] = frozenset()
    """The types that are being unfolded. Where one holds itself, that value stays raw."""

    def fields(self, declared: Iterable[xdr.SCSpecEventParamV0 | xdr.SCSpecUDTStructFieldV0]) -> tuple[Field, ...]:
        return tuple(Field(_text(each.name), self.kind(each.type), _text(each.doc)) for each in declared)

    def kind(self, spec: xdr.SCSpecTypeDef) -> Kind:
        if spec.option:
            return kinds.nullable(self.kind(spec.option.value_type))
        if spec.bytes_n:
            return Scalar("Bytes", spec.bytes_n.n.uint32 if spec.bytes_n.n.uint32 < _LARGEST_BYTES else None)
        if spec.udt:
            return self._declared(spec.udt.name)
        if simple := _SIMPLE.get(spec.type.name.removeprefix("SC_SPEC_TYPE_")):
            return simple
        return replace(self, depth=self.depth - 1)._container(spec) if self.depth else RAW

    def _container(self, spec: xdr.SCSpecTypeDef) -> Kind:
        if spec.vec:
            return Collection((Field("", self.kind(spec.vec.element_type)),))
        if spec.map:
            return Collection(
                (Field("keys", self.kind(spec.map.key_type)), Field("values", self.kind(spec.map.value_type)))
            )
        if spec.result:
            error, value = self.kind(spec.result.error_type), self.kind(spec.result.ok_type)
            return Choice((Field("error", Scalar("Error") if error == RAW else error), Field("", value)))
        if spec.tuple and spec.tuple.value_types:
            return kinds.numbered(map(self.kind, spec.tuple.value_types))
        return VOID if spec.tuple else RAW

    def _declared(self, name: bytes) -> Kind:
        inner = replace(self, depth=self.depth - 1, within=self.within | {name})
        match self.types.get(name):
            case xdr.SCSpecUDTEnumV0(cases=cases):
                return _enum("U32", "", cases)
            case xdr.SCSpecUDTErrorEnumV0(cases=cases):
                return _enum("Error", "0:", cases)
            case _ if name in self.within or not self.depth:
                return RAW
            case xdr.SCSpecUDTStructV0(fields=declared):
                return _struct(inner.fields(declared))
            case xdr.SCSpecUDTUnionV0(cases=cases) if cases:
                return Tagged(tuple(map(inner._case, cases)))
        return RAW

    def _case(self, case: xdr.SCSpecUDTUnionCaseV0) -> Field:
        declared: Any = case.tuple_case or case.void_case
        payload = kinds.numbered(map(self.kind, case.tuple_case.type if case.tuple_case else ()))
        return Field(_text(declared.name), payload, _text(declared.doc))


def _struct(fields: tuple[Field, ...]) -> Kind:
    if fields and all(field.name.isdecimal() for field in fields):
        return kinds.numbered(field.kind for field in fields)
    return _keyed(fields)


def _enum(column: str, prefix: str, cases: Sequence[Any]) -> Scalar:
    meanings = ", ".join(f"{prefix}{case.value.uint32} {_text(case.name)}" for case in cases)
    return Scalar(column, doc=f"{meanings}." if cases else "", example=cases[-1].value.uint32 if cases else None)


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")
