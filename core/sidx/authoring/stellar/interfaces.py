"""What a contract's spec calls the things that the lake shows."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from stellar_sdk import xdr

from sidx.authoring.events import Shape
from sidx.authoring.sampling import Sample
from sidx.authoring.stellar.shapes.calls import CallShape
from sidx.authoring.stellar.shapes.inference import EventShape
from sidx.authoring.stellar.shapes.storage import StorageShape
from sidx_decoders.errors import WireError
from sidx_decoders.stellar.scval.containers import Map
from sidx_decoders.stellar.wasm_spec import Interface, read_interface

_IN_TOPICS = xdr.SCSpecEventParamLocationV0.SC_SPEC_EVENT_PARAM_LOCATION_TOPIC_LIST

log = logging.getLogger(__name__)


def interfaces_of(code: Mapping[str, bytes]) -> dict[str, Interface]:
    """By hash, for the files that have one."""
    return {digest: found for digest, wasm in code.items() if wasm and (found := _interface(digest, wasm))}


@lru_cache(maxsize=16)
def _interface(digest: str, wasm: bytes) -> Interface | None:
    try:
        found = read_interface(wasm)
    except WireError as error:
        log.warning("the spec of the WASM %s cannot be read: %s", digest, error)
        return None
    return found if found.entries else None


def error_names(interfaces: Iterable[Interface]) -> dict[int, str]:
    names: dict[int, dict[str, None]] = defaultdict(dict)
    for enum in filter(None, (entry.udt_error_enum_v0 for each in interfaces for entry in each.entries)):
        for case in enum.cases:
            names[case.value.uint32][_text(case.name)] = None
    return {number: " or ".join(own) for number, own in names.items()}


def declarations(found: Sample, shapes: Iterable[Shape]) -> tuple[dict[Shape, list[str]], list[str]]:
    """What any version declares of each shape, and the functions of the latest that have none."""
    interfaces = interfaces_of(found.code)
    entries = [entry for each in interfaces.values() for entry in each.entries]
    declared = {shape: list(dict.fromkeys(_declared(shape, entries))) for shape in shapes}
    called = {shape.function for shape in declared if isinstance(shape, CallShape)}
    latest = interfaces.get(next(reversed(found.code), ""))
    functions = filter(None, (entry.function_v0 for entry in (latest.entries if latest else [])))
    return declared, [_signature(each) for each in functions if _text(each.name.sc_symbol) not in called]


def _declared(shape: Shape, entries: list[xdr.SCSpecEntry]) -> Iterator[str]:
    for entry in entries:
        function, event, struct = entry.function_v0, entry.event_v0, entry.udt_struct_v0
        if function and isinstance(shape, CallShape) and _text(function.name.sc_symbol) == shape.function:
            yield _signature(function)
        elif event and isinstance(shape, EventShape) and _is_event(event, shape):
            in_topics = [each for each in event.params if each.location == _IN_TOPICS]
            in_data = [each for each in event.params if each.location != _IN_TOPICS]
            yield f"{_text(event.name)}, with the topics ({_fields(in_topics)}) and the data ({_fields(in_data)})"
        elif struct and _field_names(shape) == {_text(each.name) for each in struct.fields}:
            yield f"{_text(struct.name)} {{{_fields(struct.fields)}}}"


def _field_names(shape: Shape) -> set[str] | None:
    value = shape.value if isinstance(shape, StorageShape) and not shape.is_instance else None
    return {str(key.value) for key in value.entries} if isinstance(value, Map) and value.entries else None


def _is_event(event: xdr.SCSpecEventV0, shape: EventShape) -> bool:
    prefix = tuple(_text(topic.sc_symbol) for topic in event.prefix_topics)
    count = len(prefix) + sum(each.location == _IN_TOPICS for each in event.params)
    return shape.names[: len(prefix)] == prefix and count == len(shape.topics)


def _signature(function: xdr.SCSpecFunctionV0) -> str:
    result = "".join(f" -> {_type(each)}" for each in function.outputs)
    return f"{_text(function.name.sc_symbol)}({_fields(function.inputs)}){result}"


def _fields(declared: Iterable[Any]) -> str:
    return ", ".join(f"{_text(each.name)}: {_type(each.type)}" for each in declared)


def _type(spec: xdr.SCSpecTypeDef) -> str:
    name = spec.type.name.removeprefix("SC_SPEC_TYPE_").title().replace("_", "")
    if spec.udt or spec.bytes_n:
        return _text(spec.udt.name) if spec.udt else f"{name}<{spec.bytes_n and spec.bytes_n.n.uint32}>"
    inner = spec.tuple.value_types if spec.tuple else vars(held).values() if (held := _holder(spec)) else None
    return name if inner is None else f"{name}<{', '.join(map(_type, inner))}>"


def _holder(spec: xdr.SCSpecTypeDef) -> object:
    return spec.option or spec.result or spec.vec or spec.map


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")
