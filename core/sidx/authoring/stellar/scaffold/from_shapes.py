"""Events as the lake shows them. Shapes that differ only in their values' types become one event."""

from collections.abc import Iterable, Sequence
from functools import partial

from sidx.authoring.scaffold import kinds
from sidx.authoring.scaffold.kinds import Collection, Field, Keyed, Kind, Scalar
from sidx.authoring.stellar.scaffold.events import RAW, VOID, EventKind, Name, as_deep_as_fits, nullable
from sidx.authoring.stellar.scaffold.merging import united
from sidx.authoring.stellar.shapes import EventShape
from sidx.authoring.stellar.shapes.tree import parse, parts_of, words_of
from sidx_decoders.patterns import Pattern
from sidx_decoders.stellar.scval import columns
from sidx_decoders.stellar.scval.containers import Const, Each, Entries, Map, Str, Vec
from sidx_decoders.stellar.scval.patterns import OrVoid


def observed_events(shapes: Iterable[EventShape]) -> list[EventKind]:
    families = kinds.grouped(shapes, lambda shape: (shape.heads, len(shape.topics)))
    by_count = sorted(families.values(), key=lambda alike: -sum(shape.count for shape in alike))
    return [as_deep_as_fits(partial(_event, alike)) for alike in by_count]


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
