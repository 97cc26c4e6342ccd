"""The shapes of a contract's events, and of all its inputs, inferred from the lake."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from sidx.authoring.events import Layout, Shape
from sidx.authoring.scaffold.kinds import grouped
from sidx.authoring.stellar.shapes.calls import call_shapes
from sidx.authoring.stellar.shapes.layouts import MAX_LAYOUTS_OF_A_NAME
from sidx.authoring.stellar.shapes.storage import storage_shapes
from sidx.authoring.stellar.shapes.tree import key_of, parse, pattern_of, text_of, unite_each
from sidx.language.steps import Input
from sidx_decoders.patterns import Pattern
from sidx_decoders.stellar.scval.containers import Const


@dataclass(frozen=True)
class EventShape(Shape):
    topics: tuple[Pattern, ...]
    data: Pattern

    def __str__(self) -> str:
        return f"event({', '.join([*map(str, self.topics), f'data={self.data}'])})"

    @property
    def names(self) -> tuple[str, ...]:
        """The text of the constant topics, which lead."""
        return tuple(str(topic.value) for topic in self.topics if isinstance(topic, Const))

    @property
    def heads(self) -> tuple[bytes, ...]:
        """Their XDR."""
        return tuple(topic.data for topic in self.topics if isinstance(topic, Const))


def shapes_of(found: Iterable[Layout]) -> list[Shape]:
    """Of any kinds of input."""
    by_input = defaultdict(list, grouped(found, lambda layout: layout.first.input))
    calls = call_shapes(by_input[Input.INVOCATION] + by_input[Input.CALL])
    shapes = [*event_shapes(by_input[Input.EVENT]), *calls, *storage_shapes(by_input[Input.STORAGE])]
    return sorted(shapes, key=lambda shape: (-shape.count, str(shape)))


def event_shapes(found: Iterable[Layout]) -> list[EventShape]:
    united: dict[tuple[bytes, ...], list[EventShape]] = defaultdict(list)
    for shape in _without_value_names([shape_of(layout) for layout in found]):
        _join(united[shape.heads], shape)
    return [shape for alike in united.values() for shape in alike]


def shape_of(layout: Layout) -> EventShape:
    values = [parse(topic) for topic in layout.first.topics]
    topics = [pattern_of(value) for value in values]
    for place, value in enumerate(values[:2]):
        # After a Symbol, a String is a value: an asset's name, say.
        is_value = place and values[0] and values[0].sym and value and value.str
        if is_value or text_of(value) is None or not (name := key_of(value)):
            break
        topics[place] = name
    return EventShape((layout,), tuple(topics), pattern_of(parse(layout.first.body)))


def _without_value_names(shapes: list[EventShape]) -> Iterable[EventShape]:
    """A second topic that takes very many texts after one first topic is a value, such as a ticker."""
    seconds: dict[bytes, set[bytes]] = defaultdict(set)
    for shape in (shape for shape in shapes if len(shape.names) == 2):
        seconds[shape.heads[0]].add(shape.heads[1])
    for shape in shapes:
        if len(shape.names) == 2 and len(seconds[shape.heads[0]]) > MAX_LAYOUTS_OF_A_NAME:
            first, _, *others = shape.topics
            yield replace(shape, topics=(first, pattern_of(parse(shape.heads[1])), *others))
        else:
            yield shape


def _join(shapes: list[EventShape], new: EventShape) -> None:
    for place, known in enumerate(shapes):
        if united := unite_each((*known.topics, known.data), (*new.topics, new.data)):
            shapes[place] = EventShape(known.layouts + new.layouts, united[:-1], united[-1])
            return
    shapes.append(new)
