"""Where the values of an event differ from the patterns of a step."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher

from stellar_sdk import xdr

from sidx.authoring.events import Event
from sidx.authoring.stellar.shapes.tree import key_of, parse, pattern_of, text_of, words_of
from sidx.authoring.stellar.shapes.values import spell, spell_key
from sidx.authoring.toolkits import Difference, weight_of
from sidx.language.steps import Input, Step
from sidx_decoders.patterns import Column, Pattern
from sidx_decoders.patterns.combinators import Both, Either, Items, With
from sidx_decoders.patterns.forms import to_source
from sidx_decoders.stellar.scval.containers import Entries, Instance, Map, Vec
from sidx_decoders.stellar.scval.patterns import Nested

_OTHER_NAME = 10
"""How many differing fields weigh as much as a wholly different name."""


def differences(step: Step, event: Event) -> list[Difference]:
    topics = _of_items(step.topics, [parse(topic) for topic in event.topics], "topics")
    is_call = event.input in (Input.CALL, Input.INVOCATION)
    found = [*topics, *_of_value(step.data, parse(event.body), "arguments" if is_call else "data")]
    if step.before:
        found += _of_value(step.before, parse(event.before), "returns" if is_call else "before")
    return found


def _of_value(pattern: Pattern, value: xdr.SCVal | None, path: str) -> Iterator[Difference]:
    if value is None:
        return
    match pattern:
        case With():
            yield from _of_value(pattern.pattern, value, path)
        case Either():
            yield from min(([*_of_value(arm, value, path)] for arm in pattern.arms), key=weight_of)
        case Both():
            yield from dict.fromkeys(each for reading in pattern.readings for each in _of_value(reading, value, path))
        case Nested() if value.bytes:
            yield from _of_value(pattern.pattern, parse(value.bytes.sc_bytes), path)
        case Vec() if value.vec:
            yield from _of_items(pattern.items, value.vec.sc_vec, path)
        case Map() if value.map:
            yield from _of_fields(pattern, value.map.sc_map, path)
        case Instance() if value.instance:
            yield from _of_fields(
                pattern.storage, value.instance.storage.sc_map if value.instance.storage else [], path
            )
        case Entries() if value.map:
            parts = [part for entry in value.map.sc_map for part in (entry.key, entry.val)]
            yield from _of_repeated(pattern.rest.parts, parts, path)
        case _:
            yield from _of_leaf(pattern, value, path)


def _of_leaf(pattern: Pattern, value: xdr.SCVal, path: str) -> Iterator[Difference]:
    if any(value.to_xdr_bytes().startswith(prefix) for prefix in pattern.prefixes()):
        return
    if not pattern.literals:
        expected = (
            f"{to_source(pattern.item.wire_type)} for {pattern}"
            if isinstance(pattern, Column) and pattern.owner
            else None
        )
        yield Difference(path, expected or str(pattern), str(pattern_of(value)))
        return
    options = [parse(literal) for literal in pattern.literals]
    likeness = max(SequenceMatcher(None, text_of(each) or "", text_of(value) or "?").ratio() for each in options)
    weight = 2 + _OTHER_NAME * (1 - likeness) if path in ("topics[0]", "topics[1]") else 1
    yield Difference(path, " or ".join(map(spell, options)), spell(value), weight)


def _of_items(items: Items, values: Sequence[xdr.SCVal | None], path: str) -> Iterator[Difference]:
    declared = items.fixed + items.optional
    for place, (pattern, value) in enumerate(zip(declared, values, strict=False)):
        yield from _of_value(pattern, value, f"{path}[{place}]")
    for place in range(len(values), len(items.fixed)):
        yield Difference(f"{path}[{place}]", str(declared[place]), "nothing")
    if items.rest:
        yield from _of_repeated(items.rest.parts, values[len(declared) :], path)
    else:
        for place in range(len(declared), len(values)):
            yield Difference(f"{path}[{place}]", "nothing", str(pattern_of(values[place])))


def _of_repeated(parts: Sequence[Pattern], values: Sequence[xdr.SCVal | None], path: str) -> Iterator[Difference]:
    found = (_of_value(parts[place % len(parts)], value, f"{path}[*]") for place, value in enumerate(values))
    yield from dict.fromkeys(difference for each in found for difference in each)


def _of_fields(pattern: Map, entries: Sequence[xdr.SCMapEntry], path: str) -> Iterator[Difference]:
    unread = {entry.key.to_xdr_bytes(): entry for entry in entries}
    for key, field in pattern.entries.items():
        if entry := unread.pop(key.data, None):
            yield from _of_value(field, entry.val, f"{path}[{key}]")
        elif key not in pattern.optional and (namesake := _namesake(key.data, unread)):
            yield Difference(f"a key of {path}", spell_key(xdr.SCVal.from_xdr_bytes(key.data)), spell_key(namesake))
            del unread[namesake.to_xdr_bytes()]
        elif key not in pattern.optional:
            yield Difference(f"{path}[{key}]", str(field), "nothing")
    for entry in () if pattern.is_open else unread.values():
        yield Difference(f"{path}[{spell_key(entry.key)}]", "nothing", str(pattern_of(entry.val)))


def _namesake(wanted: bytes, entries: Mapping[bytes, xdr.SCMapEntry]) -> xdr.SCVal | None:
    """A key of the same words and another type, such as an enum's case for a Symbol."""
    words = key_of(parse(wanted)) and words_of(parse(wanted))
    return next((each.key for each in entries.values() if key_of(each.key) and words_of(each.key) == words), None)
