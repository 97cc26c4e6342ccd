"""Sorts any number of events into layouts: sets whose tags, lengths and keys are the same bytes in the same places.

The database groups events by a cheap key, and finds which bits vary in each group. A group in which only values vary
is a layout. Any other is split at the first word of its structure that varies, in a further scan.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from stellar_sdk import xdr

from sidx.authoring.shapes.tree import parse
from sidx.database import Database
from sidx.language.steps import Input
from sidx.positions import TOID, toid_of
from sidx_decoders.sql.render import expression

MAX_LAYOUTS = 2000
MAX_SCANS = 4

PLACE = f"(bitShiftLeft(toUInt128({expression(TOID)}), 32) + _index)"
"""One number that orders all inputs."""

_BYTES = "concat(topic_0_xdr, topic_1_xdr, topic_2_xdr, topic_3_xdr, later_topics_xdr, body_xdr)"
_STRING, _SYMBOL = r"'\0\0\0\x0e'", r"'\0\0\0\x0f'"
_KEY = (
    "cityHash64(_input, _possible, topic_count, length(topic_1_xdr), length(topic_2_xdr), length(topic_3_xdr), "
    "length(body_xdr), length(_bytes), substring(body_xdr, 1, 4), "
    f"if(substring(topic_0_xdr, 1, 4) IN ({_STRING}, {_SYMBOL}), cityHash64(topic_0_xdr), 0), "
    f"if(startsWith(topic_1_xdr, {_SYMBOL}) OR startsWith(topic_1_xdr, {_STRING}) "
    f"AND startsWith(topic_0_xdr, {_STRING}), cityHash64(topic_1_xdr), 0))"
)


@dataclass(frozen=True, order=True)
class Event:
    """An event of the lake, or a call or a storage change read as one. `topics` and `body` are XDR."""

    ledger: int
    tx_index: int
    op_index: int
    event_index: int
    close_time: datetime
    tx_hash: str
    contract_id: str
    topics: tuple[bytes, ...]
    body: bytes
    input: Input = Input.EVENT
    possible: int = 0
    """The bits of the versions that its contract may be of, where it was read for a plugin."""

    @property
    def operation(self) -> int:
        """Its TOID."""
        return toid_of(self.ledger, self.tx_index, self.op_index)

    def line(self) -> str:
        """As a line of an event file."""
        from sidx.testing.builders import event_line

        position = self.ledger, self.tx_index, self.op_index, self.event_index
        return event_line(self.as_xdr(), *position, tx_hash=self.tx_hash, close_time=self.close_time)

    def as_xdr(self) -> xdr.ContractEvent:
        from sidx.testing.builders import event

        *topics, data = map(xdr.SCVal.from_xdr_bytes, (*self.topics, self.body))
        return event(self.contract_id, *topics, data=data)


@dataclass(frozen=True)
class Layout:
    count: int
    first: Event
    last: Event


def layouts(db: Database, source: str) -> list[Layout]:
    """The most frequent layouts among the rows of `source`, which has the columns of `Scope.source`."""
    found: list[Layout] = []
    keyed = f"SELECT *, {_BYTES} AS _bytes, {_KEY} AS _key FROM ({source})"
    for scans_left in reversed(range(MAX_SCANS)):
        splits = {}
        for key, layout, varying in _groups(db, source, keyed):
            if scans_left and (offset := _first_difference(layout.first, varying)) is not None:
                splits[key] = offset + 1
            else:
                found.append(layout)
        if not splits:
            break
        start = f"transform(_key, CAST({list(splits)}, 'Array(UInt64)'), {list(splits.values())}, 0)"
        keyed = (
            f"SELECT * REPLACE cityHash64(_key, substring(_bytes, {start}, 4)) AS _key "
            f"FROM (SELECT * FROM ({keyed}) WHERE _key IN {list(splits)})"
        )
    return sorted(found, key=lambda layout: layout.first)


def events_at(db: Database, source: str, places: Iterable[int]) -> dict[int, Event]:
    if not (wanted := sorted(set(places))):
        return {}
    listed = f"SELECT toUInt128(arrayJoin({list(map(str, wanted))}))"
    return read_events(db, source, f"ledger IN {sorted({place >> 64 for place in wanted})} AND _place IN ({listed})")


def read_events(db: Database, source: str, condition: str = "1") -> dict[int, Event]:
    """By place."""
    rows = db.rows(
        f"SELECT {PLACE} AS _place, ledger, tx_index, op_index, event_index, ledger_close_time, tx_hash_bytes, "
        f"contract_id, topics_xdr, body_xdr, _input, _possible FROM ({source}) WHERE {condition} ORDER BY _place",
        binary=True,
    )
    return {
        place: Event(
            ledger, tx, op, index, time, tx_hash.hex(), contract.decode(), tuple(topics), body, Input(kind), bits
        )
        for place, ledger, tx, op, index, time, tx_hash, contract, topics, body, kind, bits in rows
    }


def _groups(db: Database, source: str, keyed: str) -> list[tuple[int, Layout, bytes]]:
    """Each with a mask of the bits that are not the same in all its events."""
    words = r"reinterpret(concat(_bytes, if(length(_bytes) % 8, '\0\0\0\0', '')), 'Array(UInt64)')"
    rows = db.rows(
        f"SELECT _key, count() AS n, min({PLACE} AS _place), max(_place), "
        f"arrayMap(bitXor, groupBitAndForEach({words} AS _words), groupBitOrForEach(_words)) "
        f"FROM ({keyed}) GROUP BY _key ORDER BY n DESC, _key LIMIT {MAX_LAYOUTS} "
        f"SETTINGS max_rows_to_group_by = {MAX_LAYOUTS * 10}, group_by_overflow_mode = 'any'"
    )
    events = events_at(db, source, (place for row in rows for place in row[2:4]))
    return [
        (key, Layout(count, events[first], events[last]), b"".join(word.to_bytes(8, "little") for word in varying))
        for key, count, first, last, varying in rows
    ]


def _first_difference(event: Event, varying: bytes) -> int | None:
    mask = b"".join(_structure(parse(data), len(data)) for data in (*event.topics, event.body))
    return next((place // 4 * 4 for place, is_fixed in enumerate(mask) if is_fixed and varying[place]), None)


def _structure(value: xdr.SCVal | None, size: int) -> bytes:
    """A byte for each of the value's: 1 where it belongs to a tag, a length, an address's kind or a field's name."""
    if value is None:
        return bytes(size)
    if value.vec is not None:
        return b"\1" * 12 + b"".join(map(_structure_of, value.vec.sc_vec))
    if value.map is not None:
        return b"\1" * 12 + b"".join(_key_structure(each.key) + _structure_of(each.val) for each in value.map.sc_map)
    return (b"\1" * (8 if value.address or value.bytes or value.str or value.sym else 4)).ljust(size, b"\0")


def _structure_of(value: xdr.SCVal) -> bytes:
    return _structure(value, 0 if value.vec or value.map else len(value.to_xdr_bytes()))


def _key_structure(key: xdr.SCVal) -> bytes:
    return b"\1" * len(key.to_xdr_bytes()) if key.sym else _structure_of(key)
