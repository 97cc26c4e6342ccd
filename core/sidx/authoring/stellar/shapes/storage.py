"""What a contract keeps in storage, as far as the lake has seen it change."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from stellar_sdk import xdr

from sidx.authoring.events import Layout, Shape
from sidx.authoring.matching import Matcher
from sidx.authoring.scaffold.kinds import grouped
from sidx.authoring.stellar.shapes.layouts import MAX_LAYOUTS_OF_A_NAME
from sidx.authoring.stellar.shapes.tree import key_of, parse, pattern_of, text_of, unite_each, words_of
from sidx.language.steps import BEFORE, BODY, Input, Step
from sidx_decoders.patterns import Pattern
from sidx_decoders.patterns.combinators import ABSENT
from sidx_decoders.sql.expr import TRUE, Expr, all_of, any_of, call, name
from sidx_decoders.stellar.scval.containers import INSTANCE_KEY, Const, Instance, Map, Vec
from sidx_decoders.stellar.scval.wire import words

_LONGEST_KEY = 16


@dataclass(frozen=True)
class StorageShape(Shape):
    key: tuple[Pattern, ...]
    """The items of a key that is a Vec, or the key alone. A text that leads is a constant."""
    is_listed: bool
    value: Pattern
    """Of an instance, the Map of its storage."""
    is_removal: bool

    def __str__(self) -> str:
        if self.is_instance:
            return f"instance({self.value})"
        key = Vec(self.key) if self.is_listed else self.key[0]
        return f"{'removal' if self.is_removal else 'storage'}({key}, {self.value})"

    @property
    def is_instance(self) -> bool:
        return self.key == (INSTANCE_KEY,)

    @property
    def head(self) -> Const | None:
        return self.key[0] if self.key and isinstance(self.key[0], Const) and not self.is_instance else None

    @property
    def names(self) -> tuple[str, ...]:
        return (str(self.head.value),) if self.head else ()


def storage_shapes(layouts: Iterable[Layout]) -> Iterator[StorageShape]:
    found = _without_value_names(list(map(_shape, layouts)))
    for alike in grouped(found, lambda each: (each.head and each.head.data, each.is_listed, each.is_removal)).values():
        shapes: list[StorageShape] = []
        for shape in alike:
            _join(shapes, shape)
        yield from shapes


def _shape(layout: Layout) -> StorageShape:
    change = layout.first
    key, value = parse(change.topics[0]), parse(change.body or change.before)
    if value and value.instance and change.topics[0] == INSTANCE_KEY.data:
        entries = value.instance.storage.sc_map if value.instance.storage else []
        stored = Map({own: pattern_of(each.val) for each in entries if (own := key_of(each.key))})
        return StorageShape((layout,), (INSTANCE_KEY,), False, stored, not change.body)
    items: list[xdr.SCVal | None] = [*key.vec.sc_vec] if key and key.vec else []
    is_listed = 0 < len(items) <= _LONGEST_KEY
    first, *others = items if is_listed else [key]
    is_name = first and text_of(first) is not None and (first.sym or not is_listed)
    parts = ((is_name and key_of(first)) or pattern_of(first), *map(pattern_of, others))
    return StorageShape((layout,), parts, is_listed, pattern_of(value), not change.body)


def _without_value_names(shapes: list[StorageShape]) -> Iterator[StorageShape]:
    """A text is a value, such as a ticker, where very many of them lead keys that are otherwise alike."""

    def unnamed(shape: StorageShape) -> StorageShape:
        return replace(shape, key=(pattern_of(parse(shape.head.data)), *shape.key[1:])) if shape.head else shape

    for alike in grouped(shapes, lambda shape: str(replace(unnamed(shape), is_removal=False))).values():
        yield from map(unnamed, alike) if len({shape.names for shape in alike}) > MAX_LAYOUTS_OF_A_NAME else alike


def _join(shapes: list[StorageShape], new: StorageShape) -> None:
    for place, known in enumerate(shapes):
        if united := unite_each((*known.key, known.value), (*new.key, new.value)):
            shapes[place] = replace(known, layouts=known.layouts + new.layouts, key=united[:-1], value=united[-1])
            return
    shapes.append(new)


def seems_meant(matcher: Matcher, step: Step) -> Expr:
    """A member's instance, or an entry under the step's key, or one of that name which no other step is for."""
    has_past = BEFORE.ne("") if step.before and ABSENT not in step.before.alternatives else TRUE
    is_alike = all_of(BODY.eq("") if step.is_removal else BODY.ne(""), has_past)
    if isinstance(step.data, Instance):
        is_named = _holds_a_name(BODY, list(step.data.storage.entries))
        return all_of(is_alike, step.has_topics, any_of(matcher.scope.watched(step.emitters.role_names), is_named))
    is_claimed = any_of(*(other.has_topics for other in matcher.steps if other.input is Input.STORAGE))
    is_near = all_of(_holds_a_name(name("topic_0_xdr"), step.topics.fixed), ~is_claimed)
    return all_of(is_alike, any_of(step.has_topics, is_near))


def _holds_a_name(column: Expr, keys: list[Pattern]) -> Expr:
    """As a Symbol or a String, which both have their length before them."""
    heads = [key.items.fixed[0] if isinstance(key, Vec) and key.items.fixed else key for key in keys]
    values = [value for head in heads for literal in head.literals or () if (value := parse(literal))]
    names = [word.encode() for value in values if key_of(value) for word in words_of(value)[:1]]
    return any_of(*(call("position", column, words(len(each)) + each) > 0 for each in names))
