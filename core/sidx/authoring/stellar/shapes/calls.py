"""The shapes of a contract's calls."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from sidx.authoring.events import Event, Layout, Shape
from sidx.authoring.scaffold.kinds import grouped
from sidx.authoring.stellar.shapes.tree import parse, pattern_of, unite, unite_each
from sidx.language.steps import Input
from sidx_decoders.patterns import Pattern
from sidx_decoders.stellar.scval.wire import Tag, words

_VEC_HEADER = 12


@dataclass(frozen=True)
class CallShape(Shape):
    function: str
    arguments: tuple[Pattern, ...]
    returns: Pattern | None
    """None where no ledger tells."""

    def __str__(self) -> str:
        parts = [repr(self.function), *map(str, self.arguments), *([f"returns={self.returns}"] if self.returns else [])]
        is_invocation = any(layout.first.input is Input.INVOCATION for layout in self.layouts)
        return f"{'invocation' if is_invocation else 'call'}({', '.join(parts)})"

    @property
    def names(self) -> tuple[str, ...]:
        return (self.function,)


def function_of(call: Event) -> str:
    symbol = call.topics[0]
    return symbol[8 : 8 + int.from_bytes(symbol[4:8])].decode(errors="replace")


def call_shapes(layouts: Iterable[Layout]) -> Iterator[CallShape]:
    for function, own in grouped(layouts, lambda layout: function_of(layout.first)).items():
        shapes: list[CallShape] = []
        for layout in map(_with_lone_argument, own) if _takes_one_argument(own) else own:
            _join(shapes, _shape(function, layout))
        yield from shapes


def _count(call: Event) -> int:
    return int.from_bytes(call.body[8:_VEC_HEADER])


def _is_inner(call: Event) -> bool:
    return len(call.topics) > 1


def _takes_one_argument(layouts: list[Layout]) -> bool:
    """Below the top, diagnostics spread out a lone Vec and drop a lone Void. A function's own number never varies."""
    if at_top := {_count(layout.first) for layout in layouts if not _is_inner(layout.first)}:
        return at_top == {1}
    return len({_count(layout.first) for layout in layouts}) > 1


def _with_lone_argument(layout: Layout) -> Layout:
    def mended(call: Event) -> Event:
        lone = call.body if _count(call) else words(Tag.VOID)
        return replace(call, body=words(Tag.VEC, 1, 1) + lone) if _is_inner(call) and _count(call) != 1 else call

    return Layout(layout.count, *map(mended, layout.examples))


def _shape(function: str, layout: Layout) -> CallShape:
    listed, result = parse(layout.first.body), layout.first.before
    values = listed.vec.sc_vec if listed and listed.vec else [None] * _count(layout.first)
    return CallShape((layout,), function, tuple(map(pattern_of, values)), pattern_of(parse(result)) if result else None)


def _join(shapes: list[CallShape], new: CallShape) -> None:
    for place, known in enumerate(shapes):
        arguments = unite_each(known.arguments, new.arguments)
        returns = unite(known.returns, new.returns) if known.returns and new.returns else known.returns or new.returns
        if arguments is not None and (returns or not known.returns):
            shapes[place] = CallShape(known.layouts + new.layouts, known.function, arguments, returns)
            return
    shapes.append(new)
