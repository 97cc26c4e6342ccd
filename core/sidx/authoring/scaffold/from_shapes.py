"""Events as the lake shows them. Shapes that differ only in their values' types become one event."""

from collections.abc import Iterable, Sequence
from functools import partial

from sidx.authoring.scaffold import kinds
from sidx.authoring.scaffold.kinds import RAW, VOID, Choice, Collection, EventKind, Field, Keyed, Kind, Name, Scalar
from sidx.authoring.shapes import EventShape, Node


def observed_events(shapes: Iterable[EventShape]) -> list[EventKind]:
    families = kinds.grouped(shapes, lambda shape: (shape.topics[: len(shape.names)], len(shape.topics)))
    by_count = sorted(families.values(), key=lambda alike: -sum(shape.count for shape in alike))
    return [kinds.as_deep_as_fits(partial(_event, alike)) for alike in by_count]


def _event(shapes: Sequence[EventShape], depth: int) -> EventKind:
    first = shapes[0]
    prefix = tuple(Name(text, topic.kind == "Symbol") for text, topic in zip(first.names, first.topics, strict=False))
    topics = tuple(
        Field(f"topic_{place}", _kind((shape.topics[place] for shape in shapes), depth))
        for place in range(len(prefix), len(first.topics))
    )
    return EventKind(
        " ".join(first.names), "", prefix, topics, Field("", _kind((shape.data for shape in shapes), depth))
    )


def _kind(nodes: Iterable[Node], depth: int) -> Kind:
    """A kind that admits them all."""
    plain = [each for node in nodes for each in ([*node.items, Node("Void")] if node.kind == "OrVoid" else [node])]
    by_label = kinds.grouped(plain, lambda node: f"{len(node.items)} items" if node.kind == "Vec" else node.kind)
    is_nullable = by_label.pop("Void", None)
    arms = [Field("" if label == "Map" else f"as {label}", _alike(each, depth)) for label, each in by_label.items()]
    if not arms or any(arm.kind == RAW for arm in arms):
        return RAW if arms else VOID
    kind = Choice(tuple(arms)) if len(arms) > 1 else arms[0].kind
    return kinds.nullable(kind) if is_nullable else kind


def _alike(nodes: list[Node], depth: int) -> Kind:
    kind = nodes[0].kind
    if kind not in ("Vec", "Map", "Each", "Entries"):
        return Scalar(kind)
    if not depth:
        return RAW
    if kind == "Map":
        return _keyed(nodes, depth - 1)
    items = [_kind(place, depth - 1) for place in zip(*(node.items for node in nodes), strict=True)]
    names = [""] if kind == "Each" else ["keys", "values"]
    return kinds.numbered(items) if kind == "Vec" else Collection(tuple(map(Field, names, items)))


def _keyed(maps: list[Node], depth: int) -> Keyed:
    entries = kinds.grouped(
        (entry for each in maps for entry in zip(each.keys, each.items, strict=True)), lambda e: e[0]
    )
    return Keyed(
        tuple(
            Field(
                " ".join(key.words),
                _kind((value for _, value in alike), depth),
                may_be_absent=len(alike) < len(maps),
                key=key if key.spelling != repr("".join(key.words)) else None,
            )
            for key, alike in entries.items()
        )
    )
