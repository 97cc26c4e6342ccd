"""Sorts any number of events into layouts: sets whose tags, lengths and keys are the same bytes in the same places.

The database groups events by a cheap key, and finds which bits vary in each group. A group in which only values vary
is a layout. Any other is split at the first word of its structure that varies, in a further scan. Where one name has
layouts without end, as with free text, the rare ones are pooled, so that they cannot crowd out other names.
"""

from collections import defaultdict
from typing import NamedTuple

from stellar_sdk import xdr

from sidx.authoring.events import PLACE, Event, Layout, events_at
from sidx.authoring.stellar.shapes.tree import field_keys, parse
from sidx.language.steps import Input
from sidx.store import Store

MAX_LAYOUTS = 2000
MAX_SCANS = 4
MAX_LAYOUTS_OF_A_NAME = 40
"""Of a name that is pooled, so many stay apart."""

_STRING, _SYMBOL, _VEC = r"'\0\0\0\x0e'", r"'\0\0\0\x0f'", r"'\0\0\0\x10'"
_PARTS = ("topic_0", "topic_1", "topic_2", "topic_3", "body", "before")
_TAGS = ", ".join(f"substring({part}_xdr, 1, 4)" for part in _PARTS)
_IS_CASE = f"_input = {Input.STORAGE.value} AND startsWith(topic_0_xdr, {_VEC}) AND substring(topic_0_xdr, 13, 4) = "
_IS_CASE += _SYMBOL
"""A storage key is mostly an enum: a Vec that starts with the name of its case."""
_KEYS = f"""
    concat(
        topic_0_xdr, topic_1_xdr, topic_2_xdr, topic_3_xdr, later_topics_xdr, body_xdr,
        if(_input = {Input.INVOCATION.value} OR body_xdr = '', before_xdr, '')
    ) AS _bytes,
    cityHash64(
        _input, _possible, topic_count, {_TAGS},
        if(substring(topic_0_xdr, 1, 4) IN ({_STRING}, {_SYMBOL}), cityHash64(topic_0_xdr), 0),
        if({_IS_CASE}, substring(topic_0_xdr, 21, reinterpretAsUInt8(substring(topic_0_xdr, 20, 1))), '')
    ) AS _first_name,
    cityHash64(_first_name, if(
        startsWith(topic_1_xdr, {_SYMBOL}) OR startsWith(topic_1_xdr, {_STRING}) AND startsWith(topic_0_xdr, {_STRING}),
        cityHash64(topic_1_xdr),
        0
    )) AS _both_names,
    cityHash64(
        _both_names, length(topic_1_xdr), length(topic_2_xdr), length(topic_3_xdr), length(body_xdr), length(_bytes)
    ) AS _key
"""
_POOLS = ("_both_names", "_first_name")
"""The keys that rare layouts fall back to. The second is for a second topic that is a value, such as an order's ID."""


class _Group(NamedTuple):
    key: int
    size: int
    places: tuple[int, int]
    pools: list[int]
    varying: list[int]
    """A mask, in words of 64 bits, of what is not the same in all its events."""


def layouts(db: Store, source: str) -> list[Layout]:
    """The most frequent layouts among the rows of `source`, which has the columns of `Scope.source`."""
    found: list[Layout] = []
    keyed = f"SELECT *, {_KEYS} FROM ({source})"
    for scans_left in reversed(range(MAX_SCANS)):
        groups, splits = _pooled_groups(db, keyed), {}
        events = events_at(db, source, (place for group in groups for place in group.places))
        for group in groups:
            layout = Layout(group.size, *(events[place] for place in group.places))
            if scans_left and (offset := _first_difference(layout.first, group)) is not None:
                splits[group.key] = offset
            else:
                found.append(layout)
        if not splits:
            break
        keyed = _split(keyed, splits)
    return sorted(found, key=lambda layout: layout.first)


def _split(keyed: str, offsets: dict[int, int]) -> str:
    start = f"transform(_key, CAST({list(offsets)}, 'Array(UInt64)'), {list(offsets.values())}, 0) + 1"
    return (
        f"SELECT * REPLACE cityHash64(_key, substring(_bytes, {start}, 4)) AS _key "
        f"FROM (SELECT * FROM ({keyed}) WHERE _key IN {list(offsets)})"
    )


def _pooled_groups(db: Store, keyed: str) -> list[_Group]:
    groups = _groups(db, keyed)
    for level, pool in enumerate(_POOLS):
        while len(groups) == MAX_LAYOUTS and (is_rare := _rare_among_crowded(groups, level)):
            keyed = f"SELECT * REPLACE if({is_rare}, {pool}, _key) AS _key FROM ({keyed})"
            groups = _groups(db, keyed)
    return groups


def _rare_among_crowded(groups: list[_Group], level: int) -> str | None:
    """A condition for the events to pool. A name that has been pooled is too small to be chosen again."""
    by_name: dict[int, list[int]] = defaultdict(list)
    for group in groups:
        by_name[group.pools[level]].append(group.key)
    crowded = {name: keys for name, keys in by_name.items() if len(keys) > MAX_LAYOUTS_OF_A_NAME + 1}
    kept = [key for keys in crowded.values() for key in keys[:MAX_LAYOUTS_OF_A_NAME]]
    return f"{_POOLS[level]} IN {list(crowded)} AND _key NOT IN {kept}" if crowded else None


def _groups(db: Store, keyed: str) -> list[_Group]:
    words = r"reinterpret(concat(_bytes, if(length(_bytes) % 8, '\0\0\0\0', '')), 'Array(UInt64)')"
    rows = db.rows(
        # A read-only user of a server may have settings in a subquery only.
        f"SELECT * FROM (SELECT _key, count() AS n, (min({PLACE} AS _place), max(_place)), any([{', '.join(_POOLS)}]), "
        f"arrayMap((a, b) -> bitXor(a, b), groupBitAndForEach({words} AS _words), groupBitOrForEach(_words)) "
        f"FROM ({keyed}) GROUP BY _key ORDER BY n DESC, _key LIMIT {MAX_LAYOUTS} "
        f"SETTINGS max_rows_to_group_by = {MAX_LAYOUTS * 10}, group_by_overflow_mode = 'any') ORDER BY n DESC, _key"
    )
    return [_Group(*row) for row in rows]


def _first_difference(event: Event, group: _Group) -> int | None:
    """None for a layout, and for a pool, which a split would scatter again."""
    if group.size == 1 or group.key in group.pools:
        return None
    varying = b"".join(word.to_bytes(8, "little") for word in group.varying)
    earlier = [event.before] if event.input is Input.INVOCATION or not event.body else []
    mask = b"".join(_structure(parse(data), len(data)) for data in (*event.topics, event.body, *earlier))
    return next((place // 4 * 4 for place, is_fixed in enumerate(mask) if is_fixed and varying[place]), None)


def _structure(value: xdr.SCVal | None, size: int) -> bytes:
    """A byte for each of the value's: 1 where it belongs to a tag, a length, an address's kind or a field's name."""
    if value is None:
        return bytes(size)
    if value.instance and value.instance.storage:
        stored = b"".join(_whole(each.key) + _structure_of(each.val) for each in value.instance.storage.sc_map)
        return stored.rjust(size, b"\0")
    if value.vec is not None:
        return b"\1" * 12 + b"".join(map(_structure_of, value.vec.sc_vec))
    if value.map is not None:
        entries = value.map.sc_map
        key_structure = _structure_of if field_keys(entries) is None else _whole
        return b"\1" * 12 + b"".join(key_structure(each.key) + _structure_of(each.val) for each in entries)
    return (b"\1" * (8 if value.address or value.bytes or value.str or value.sym else 4)).ljust(size, b"\0")


def _structure_of(value: xdr.SCVal) -> bytes:
    return _structure(value, 0 if value.vec or value.map else len(value.to_xdr_bytes()))


def _whole(value: xdr.SCVal) -> bytes:
    return b"\1" * len(value.to_xdr_bytes())
