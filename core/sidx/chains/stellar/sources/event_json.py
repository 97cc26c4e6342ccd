"""Finds the events in JSON text, however they were saved.

Arrow parses runs of plain events. Python walks what lies around them, and whatever Arrow refuses, to name the fault.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby, islice
from typing import Any, NamedTuple, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from pydantic import TypeAdapter

from sidx.chains.stellar.sources.event_forms import EventForms
from sidx.chains.stellar.sources.saved_files import DECODER, BadLineError, JsonText

_FIELDS = {
    "id": (pa.string(), "text"),
    "type": (pa.string(), "text"),
    "ledger": (pa.uint32(), "a ledger number"),
    "ledgerClosedAt": (pa.string(), "text"),
    "contractId": (pa.string(), "text"),
    "transactionIndex": (pa.uint32(), "a whole number"),
    "operationIndex": (pa.uint32(), "a whole number"),
    "txHash": (pa.string(), "text"),
    "inSuccessfulContractCall": (pa.bool_(), "true or false"),
    "pagingToken": (pa.string(), "text"),
    "topic": (pa.list_(pa.string()), "a list of base64 texts"),
    "value": (pa.string(), "base64 text"),
}
_EVENT = pa.schema({name: kind for name, (kind, _) in _FIELDS.items()})
_EVENTS = pa.schema({"events": pa.list_(pa.struct(_EVENT))})
_WHOLE_NUMBERS = TypeAdapter(list[int | None])
_WRAPPERS = frozenset(["result", "events", "transactions"])
_REPLY_START = re.compile(r'{\s*"(jsonrpc|result|events|transactions)"')
_NOT_OF_A_PAGE = re.compile(r"application_?order|result_?meta|min_?resource_?fee", re.I)
"""Keys of a transaction or a simulation, whose `events` make it no getEvents reply."""
_LAST_ITEM_END = re.compile(r"}\s*]")
# Arrow refuses a document of over 1 MB.
_LONGEST_ARRAY_RUN = 900_000
_EVENTS_PER_BLOCK = 4096


class Block(NamedTuple):
    events: pa.Table
    line_of: Callable[[int], int]
    """The line on which a row's event starts."""


class _Event(NamedTuple):
    line: int
    fields: dict[str, Any]


def read_blocks(file: TextIO, forms: EventForms) -> Iterator[Block]:
    for kind, found in groupby(_Finder(JsonText(file)).in_file(), type):
        yield from _in_blocks(_as_rpc_events(found, forms)) if kind is _Event else found  # noqa: B031 (one arm runs)


def blocks_of(events: list[dict[str, Any]]) -> Iterator[Block]:
    """The items of a getEvents reply, each as if on a line of its own."""
    return _in_blocks(_Event(*numbered) for numbered in enumerate(events, 1))


class _Finder:
    def __init__(self, text: JsonText) -> None:
        self._text = text
        self._refused_window = ""

    def in_file(self) -> Iterator[Any]:
        return self._text.walk(lambda: self._take_run(len(self._text.window), _parse_lines) or self._in_value())

    def _in_value(self) -> Iterator[Block | _Event]:
        text = self._text
        for is_item in text.values():
            if text.skip_space() != "{":
                line, found = text.line, json.dumps(text.take_value())
                raise BadLineError(line, f"expected an event or a getEvents reply, found {found:.40}{_hint(found)}")
            yield from (is_item and self._take_items()) or self._take_event() or self._in_members()

    def _take_items(self) -> list[Block]:
        """Takes many items at once, by guessing where the last one within reach ends. Only a right guess parses."""
        text = self._text
        if not self._may_start_run():
            return []
        reach = text.position, text.position + _LONGEST_ARRAY_RUN
        last = _LAST_ITEM_END.search(text.window, *reach)
        return self._take_run((last.start() if last else text.window.rfind("},", *reach)) + 1, _parse_items)

    def _may_start_run(self) -> bool:
        text = self._text
        is_object = text.skip_space() == "{" and not _REPLY_START.match(text.window, text.position)
        return is_object and text.window is not self._refused_window

    def _take_run(self, end: int, parse: Callable[[str], pa.Table]) -> list[Block]:
        text = self._text
        if end <= text.position or not self._may_start_run():
            return []
        run = text.window[text.position : end]
        with suppress(pa.ArrowException):
            if _are_plain(events := parse(run)):
                block = Block(events, partial(_line_in_run, run, text.line))
                text.position = end
                return [block]
        self._refused_window = text.window
        return []

    def _take_event(self) -> list[_Event]:
        text = self._text
        with suppress(ValueError):
            if not _REPLY_START.match(text.window, text.position):
                fields, end = DECODER.raw_decode(text.window, text.position)
                if "value" in fields or (_WRAPPERS.isdisjoint(fields) and "error" not in fields):
                    event, text.position = _Event(text.line, fields), end
                    return [event]
        return []

    def _in_members(self) -> Iterator[Block | _Event]:
        """A key at a time: a reply, which can be of any length, or an event that is cut or faulty."""
        event = _Event(self._text.line, {})
        try:
            for key in self._text.members():
                yield from self._in_member(event, key)
        except BadLineError as error:
            line, cause = error.args
            if line > event.line and _WRAPPERS.isdisjoint(event.fields):
                raise BadLineError(event.line, f"{cause} (noticed on line {line})") from None
            raise
        has_wrapped = any(key in _WRAPPERS and value is None for key, value in event.fields.items())
        if not has_wrapped or any(map(_NOT_OF_A_PAGE.match, event.fields)):
            yield event

    def _in_member(self, event: _Event, key: str) -> Iterator[Block | _Event]:
        text = self._text
        # The `events` of a transaction are an object, and only repeat what its meta holds.
        if key in _WRAPPERS and text.skip_space() in ("{[" if key == "result" else "["):
            event.fields[key] = None
            yield from self._in_value()
        elif (value := text.take_value()) and key == "error":
            raise BadLineError.of_rpc_error(event.line, value)
        else:
            event.fields[key] = value


def _hint(found: str) -> str:
    is_xdr = found.startswith('"AAAA')
    return ". Bare XDR, such as the events of a simulateTransaction reply, names no ledger" if is_xdr else ""


def _are_plain(events: pa.Table) -> bool:
    """Whether the RPC wrote them. An SDK's events have other keys, or values in JSON, of which `void` is a text."""
    has_keys = not any(events[name].null_count for name in ("value", "txHash", "ledgerClosedAt"))
    return has_keys and not pc.any(pc.equal(events["value"], "void")).as_py()


def _as_rpc_events(found: Iterator[_Event], forms: EventForms) -> Iterator[_Event]:
    for line, saved in found:
        try:
            events = forms.events_in(saved)
        except ValueError as error:
            raise BadLineError(line, str(error)) from None
        except RecursionError:
            raise BadLineError(line, "a value is nested too deeply to be read in this form") from None
        yield from (_Event(line, fields) for fields in events)


def _parse_lines(run: str, schema: pa.Schema = _EVENT) -> pa.Table:
    content = run.encode()
    return pyarrow.json.read_json(
        pa.BufferReader(content),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
    )


def _parse_items(run: str) -> pa.Table:
    (events,) = _parse_lines(f'{{"events":[{run}]}}', _EVENTS)["events"].chunks
    return pa.Table.from_struct_array(events.flatten())


def _line_in_run(run: str, first_line: int, row: int) -> int:
    start = 0
    with suppress(ValueError, RecursionError):
        for _ in range(row):
            start = run.index("{", DECODER.raw_decode(run, start)[1])
    return first_line + run.count("\n", 0, start)


def _in_blocks(found: Iterator[_Event]) -> Iterator[Block]:
    while events := list(islice(found, _EVENTS_PER_BLOCK)):
        lines = [event.line for event in events]
        yield Block(pa.table({name: _column(name, events) for name in _FIELDS}), lines.__getitem__)


def _column(name: str, events: Sequence[_Event]) -> pa.Array:
    if (column := _converted(name, [event.fields.get(name) for event in events])) is not None:
        return column
    line, fields = next(event for event in events if _converted(name, [event.fields.get(name)]) is None)
    raise BadLineError(line, f"`{name}` must be {_FIELDS[name][1]}, found {json.dumps(fields[name]):.80}")


def _converted(name: str, values: list[Any]) -> pa.Array | None:
    """The column, or None. Arrow alone would split a text into a list, cut off a fraction, and refuse "7"."""
    kind = _FIELDS[name][0]
    with suppress(pa.ArrowException, ValueError, OverflowError):
        if not (pa.types.is_list(kind) and str in map(type, values)):
            return pa.array(_WHOLE_NUMBERS.validate_python(values) if pa.types.is_integer(kind) else values, kind)
    return None
