"""What can be said of a log or a call without its ABI: its first topic, how many it has, and the size of its data."""

from collections.abc import Iterable
from dataclasses import dataclass

from more_itertools import chunked

from sidx.authoring.events import PLACE, Event, Layout, Shape, events_at
from sidx.authoring.scaffold.kinds import grouped
from sidx.authoring.toolkits import Difference
from sidx.language.steps import Input, Step
from sidx.store import Store
from sidx_decoders.evm.columns import WORD
from sidx_decoders.evm.containers import Tuple
from sidx_decoders.evm.signatures import Signature

MOST_LAYOUTS = 2000
MOST_SIZES_OF_A_NAME = 40
MOST_WORDS = 8


@dataclass(frozen=True)
class LogShape(Shape):
    def __str__(self) -> str:
        first = self.layouts[0].first
        sizes = [len(layout.first.body) for layout in self.layouts]
        data = " to ".join(map(str, dict.fromkeys([min(sizes), max(sizes)])))
        topics = [f"topics={len(first.topics)}"] if first.input is Input.EVENT else []
        return f"{first.input.name.lower()}({', '.join([*self.names, *topics, f'data={data} bytes'])})"

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(_hex, self.layouts[0].first.topics[:1]))


def layouts(db: Store, source: str) -> list[Layout]:
    """Sizes beyond so many words are pooled, so that one event with long arrays cannot crowd out the others."""
    size = f"least(length(body_xdr), {MOST_SIZES_OF_A_NAME * WORD})"
    groups = db.rows(
        # A read-only user of a server may have settings in a subquery only.
        f"SELECT * FROM (SELECT count() AS n, min({PLACE} AS _place) AS first, max(_place) FROM ({source}) "
        f"GROUP BY _input, _possible, topic_count, topic_0_xdr, {size} ORDER BY n DESC, first LIMIT {MOST_LAYOUTS} "
        f"SETTINGS max_rows_to_group_by = {MOST_LAYOUTS * 10}, group_by_overflow_mode = 'any') ORDER BY first"
    )
    events = events_at(db, source, (place for _, *places in groups for place in places))
    return [Layout(count, events[first], events[last]) for count, first, last in groups]


def shapes_of(found: Iterable[Layout]) -> list[LogShape]:
    alike = grouped(found, lambda layout: (layout.first.input, layout.first.topics[:1], len(layout.first.topics)))
    return sorted((LogShape(tuple(each)) for each in alike.values()), key=lambda shape: (-shape.count, str(shape)))


def differences(step: Step, event: Event) -> list[Difference]:
    found = []
    if (signature := signature_of(step)) and event.topics[:1] != signature.literals:
        expected = f"{_hex(signature.literals[0])}, which is {signature.text}"
        return [Difference("signature", expected, _hex(event.topics[0]) if event.topics else "none", 10)]
    # A parser that has the log's own signature is closer than any anonymous one.
    weight = 1 if signature else 3
    if not step.topics.optional and len(event.topics) != len(step.topics.fixed):
        found.append(Difference("topics", str(len(step.topics.fixed)), str(len(event.topics)), weight))
    size = step.data.layout.size if isinstance(step.data, Tuple) else None
    if size is not None and (len(event.body) != size if step.input is Input.EVENT else len(event.body) < size):
        found.append(Difference("data", f"{size} bytes", str(len(event.body)), weight))
    return found


def signature_of(step: Step) -> Signature | None:
    return next((topic for topic in step.topics.fixed[:1] if isinstance(topic, Signature)), None)


def spell_name(step: Step) -> str:
    if signature := signature_of(step):
        return f"`{signature.text}`"
    return "any" if step.topics.optional else f"{step.written.arguments[0]} (anonymous)"


def spell_event(event: Event) -> str:
    """Words are written without their leading zeros."""
    words = [_word(bytes(word)) for word in chunked(event.body[: MOST_WORDS * WORD], WORD)]
    data = ", ".join(words + ["…"] * (len(event.body) > MOST_WORDS * WORD))
    topics = map(_word, event.topics) if event.input is Input.EVENT else [_hex(event.topics[0])]
    return f"{event.input.name.lower()}({', '.join([*topics, f'data=[{data}]'])})"


def _word(word: bytes) -> str:
    return _hex(word.lstrip(b"\0") or b"\0") if len(word) == WORD else _hex(word)


def _hex(content: bytes) -> str:
    return f"0x{content.hex()}"
