"""Events, calls and storage as the lake shows them. Shapes that differ only in their values' types become one kind."""

import logging
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from sidx.authoring.events import Shape
from sidx.authoring.scaffold import kinds
from sidx.authoring.scaffold.kinds import Choice, Collection, Field, Keyed, Kind, Positional, Scalar, Void, members
from sidx.authoring.stellar.scaffold.events import (
    CHECK_AUTH,
    MOST_COLUMNS,
    RAW,
    RESULT,
    VOID,
    EventKind,
    Form,
    Name,
    as_deep_as_fits,
    nullable,
)
from sidx.authoring.stellar.scaffold.from_spec import declared_structs
from sidx.authoring.stellar.scaffold.merging import united
from sidx.authoring.stellar.shapes.calls import CallShape
from sidx.authoring.stellar.shapes.inference import EventShape
from sidx.authoring.stellar.shapes.storage import StorageShape
from sidx.authoring.stellar.shapes.tree import parse, parts_of, words_of
from sidx_decoders.patterns import Pattern
from sidx_decoders.stellar.scval import columns
from sidx_decoders.stellar.scval.containers import Const, Each, Entries, Map, Str, Vec
from sidx_decoders.stellar.scval.patterns import OrVoid
from sidx_decoders.stellar.wasm_spec import Interface

_Structs = Callable[[int], dict[frozenset[str], Keyed]]
"""For a depth, a spec's structs by the names of their fields."""

log = logging.getLogger(__name__)


def observed_kinds(shapes: Iterable[Shape], interfaces: Sequence[Interface] = ()) -> list[EventKind]:
    """The most frequent first. A spec's structs tell the types of stored fields that were only ever seen empty."""

    @cache
    def structs(depth: int) -> dict[frozenset[str], Keyed]:
        return {_names(kind): kind for each in interfaces for kind in declared_structs(each, depth)}

    found = []
    for alike in sorted(kinds.grouped(shapes, _family).values(), key=lambda alike: -sum(each.count for each in alike)):
        unfold: Any = {EventShape: _event, CallShape: _call, StorageShape: partial(_entry, structs)}[type(alike[0])]
        found.append(as_deep_as_fits(partial(unfold, alike)))
    return [kind for kind in found if _is_worth_a_table(kind)]


def _family(shape: Shape) -> Hashable:
    match shape:
        case EventShape():
            return Form.EVENT, shape.heads, len(shape.topics)
        case CallShape():
            return Form.CALL, shape.function, len(shape.arguments)
    assert isinstance(shape, StorageShape)
    return shape.is_listed, len(shape.key), shape.head.data if shape.head else shape.key[0].prefixes()


def _is_worth_a_table(kind: EventKind) -> bool:
    match kind.form:
        case Form.CALL:
            return kind.name != CHECK_AUTH and columns.is_symbol(kind.name) and len(kind.topics) <= MOST_COLUMNS
        case Form.INSTANCE:
            return bool(members(kind.data.kind))
    if kind.form.is_storage and not kind.prefix and kind.topics[0].kind == RAW:
        log.warning("some entries get no table: their keys have no name and no fixed form, and would fit all others")
        return False
    return True


def _call(shapes: Sequence[CallShape], depth: int) -> EventKind:
    places = enumerate(zip(*(shape.arguments for shape in shapes), strict=True))
    arguments = tuple(Field(f"arg_{place}", _open(_united(seen, depth))) for place, seen in places)
    results = [shape.returns for shape in shapes if shape.returns]
    result = _united(results, depth) if results else VOID
    name = shapes[0].function
    return EventKind(
        name, "", (Name(name),), arguments, Field(RESULT, result if result == VOID else _open(result)), Form.CALL
    )


def _entry(structs: _Structs, shapes: Sequence[StorageShape], depth: int) -> EventKind:
    first = shapes[0]
    if first.is_instance:
        return _instance(structs, shapes, depth)
    prefix = tuple(Name(text, not isinstance(first.head, Str)) for text in first.names)
    parts = list(zip(*(shape.key for shape in shapes), strict=True))[len(prefix) :]
    key = kinds.numbered(_as_key(_united(seen, depth)) for seen in parts)
    topics = tuple(replace(each, name=f"key {each.name}") for each in key.fields)
    value = _open(_united([shape.value for shape in shapes], depth), structs(depth))
    form, is_removed = Form.LISTED_ENTRY if first.is_listed else Form.ENTRY, any(each.is_removal for each in shapes)
    return EventKind(" ".join(first.names) or "entry", "", prefix, topics, Field("", value), form, is_removed)


def _instance(structs: _Structs, shapes: Sequence[StorageShape], depth: int) -> EventKind:
    """A key that holds data, such as a user's address, is no setting. Any key may be absent, and cost no row."""
    stored = [shape.value.entries for shape in shapes if isinstance(shape.value, Map)]
    by_key = kinds.grouped((entry for each in stored for entry in each.items()), lambda entry: entry[0].data)
    settings = tuple(
        replace(
            _field(seen[0][0], _open(_united([value for _, value in seen], depth), structs(depth))),
            may_be_absent=True,
        )
        for key, seen in sorted(by_key.items(), key=lambda entry: -len(entry[1]))
        if all(word and columns.is_symbol(word) for word in words_of(parse(key)))
    )
    return EventKind("instance", "", (), (), Field("", Keyed(settings[:MOST_COLUMNS])), Form.INSTANCE)


def _united(seen: Iterable[Pattern], depth: int) -> Kind:
    return united(_kind(pattern, depth) for pattern in seen)


def _names(kind: Keyed) -> frozenset[str]:
    return frozenset(field.name for field in kind.fields)


def _open(kind: Kind, structs: dict[frozenset[str], Keyed] | None = None) -> Kind:
    """Leaves room for what a few values cannot show: an Option that was None, and a list's other lengths."""
    if structs and isinstance(kind, Keyed) and (declared := structs.get(_names(kind))):
        return united([declared, kind])
    if isinstance(kind, Void) or (isinstance(kind, Positional | Keyed) and not kind.fields):
        return RAW
    if isinstance(kind, Scalar):
        return kind
    fields = tuple(
        each if isinstance(kind, Choice) and each.kind == VOID else replace(each, kind=_open(each.kind, structs))
        for each in members(kind)
    )
    if isinstance(kind, Choice) and any(arm.kind == RAW for arm in fields):
        return RAW
    item, *others = {each.kind for each in fields}
    if isinstance(kind, Positional) and not others and item != Scalar(columns.Symbol):
        return Collection((Field("", item),))
    return replace(kind, fields=fields)


def _as_key(kind: Kind) -> Kind:
    """The columns of a key must tell all entries apart, so a list or a choice in it stays raw."""
    if isinstance(kind, Positional | Keyed) and kind.fields and not any(each.may_be_absent for each in kind.fields):
        return replace(kind, fields=tuple(replace(each, kind=_as_key(each.kind)) for each in kind.fields))
    return kind if isinstance(kind, Scalar) else RAW


def _event(shapes: Sequence[EventShape], depth: int) -> EventKind:
    first = shapes[0]
    prefix = tuple(Name(text, not isinstance(each, Str)) for text, each in zip(first.names, first.topics, strict=False))
    topics = tuple(
        Field(f"topic_{place}", united(_kind(shape.topics[place], depth) for shape in shapes))
        for place in range(len(prefix), len(first.topics))
    )
    data = Field("", united(_kind(shape.data, depth) for shape in shapes))
    return EventKind(" ".join(first.names), "", prefix, topics, data)


def _kind(pattern: Pattern, depth: int) -> Kind:
    """The pattern with names for its parts. Containers below `depth` stay raw."""
    if isinstance(pattern, columns.Scalar):
        return RAW if isinstance(pattern, columns.Xdr) else Scalar(type(pattern))
    if isinstance(pattern, OrVoid):
        return nullable(_kind(pattern.arms[0], depth))
    if not isinstance(pattern, Vec | Map | Entries):
        return VOID
    if not depth:
        return RAW
    parts = [_kind(part, depth - 1) for part in parts_of(pattern)]
    if isinstance(pattern, Map):
        return Keyed(tuple(map(_field, pattern.entries, parts)))
    if isinstance(pattern, Each | Entries):
        return Collection(tuple(map(Field, [""] if len(parts) == 1 else ["keys", "values"], parts)))
    return kinds.numbered(parts)


def _field(key: Const, kind: Kind) -> Field:
    value = parse(key.data)
    return Field(" ".join(words_of(value)), kind, key=None if value and value.sym else key.data)
