"""Checks events in the shape of RPC getEvents and turns them into lake rows, a column at a time."""

import binascii
from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sidx.ranges.positions import LAST_OPERATION, LAST_TRANSACTION, split_toids
from sidx_decoders.stellar import strkey

Converted = TypeVar("Converted")
Numbers = NDArray[Any]

_REQUIRED = ("id", "ledgerClosedAt", "txHash", "value")
_TYPES = pa.array(["contract", "system", "diagnostic"])
_NAMED_TOPICS = 4
_SURELY_SHALLOW_BYTES = 6000
"""A level of nesting takes 12 bytes. Longer values are rare, so few imports have to load the scanner."""
_ADDRESS_LENGTH = 56
"""An address that an SDK has decoded to its text would pass for base64, but an SCVal's starts with A."""
_XDR = "XDR in base64, nested at most 512 deep"


class BadEventError(Exception):
    """Its arguments are the event's row and the cause."""


def lake_rows(events: pa.Table) -> pa.Table:
    """The stored columns of `soroban_events`, plus `is_real` and `is_rpc22`, row for row."""
    fields = {name: events[name].combine_chunks() for name in events.column_names}
    for name in _REQUIRED:
        _require(fields[name].is_valid(), f"`{name}` is missing: expected an event as getEvents gives it")
    kind = _convert(fields, "type", _types, "contract, system or diagnostic")
    position = _position(fields)
    is_successful = pc.or_(fields["inSuccessfulContractCall"].fill_null(True), _is_fee(position))
    return pa.table({
        **position,
        "ledger_close_time": _convert(fields, "ledgerClosedAt", _times, "a time such as 2026-01-31T12:00:00Z"),
        "tx_hash_bytes": _convert(fields, "txHash", _hashes, "64 hex digits"),
        "contract_id": _convert(fields, "contractId", _contracts, "a contract address with a right checksum"),
        "is_system": pc.equal(kind, "system"),
        **_convert(fields, "topic", _topics, f"a list of {_XDR}"),
        "body_xdr": _convert(fields, "value", _values, _XDR),
        "op_args_xdr": pa.nulls(len(events), pa.binary()),
        "is_real": pc.and_(is_successful, pc.not_equal(kind, "diagnostic")),
        "is_rpc22": pc.and_(fields["pagingToken"].is_valid(), fields["transactionIndex"].is_null()),
    })  # fmt: skip


def _require(is_right: pa.Array, cause: str) -> None:
    if is_right.false_count:
        raise BadEventError(pc.index(is_right, False).as_py(), cause)


def _convert(
    fields: dict[str, pa.Array], name: str, convert: Callable[[pa.Array], Converted], expected: str
) -> Converted:
    """`convert` raises ValueError for a whole column. Halving finds the first row at fault."""
    column = fields[name]
    try:
        return convert(column)
    except ValueError:
        row = bisect_left(range(len(column)), True, key=lambda row: _fails(convert, column[: row + 1]))
        raise BadEventError(row, f"`{name}` must be {expected}, found {column[row].as_py()!r:.80}") from None


def _fails(convert: Callable[[pa.Array], object], column: pa.Array) -> bool:
    try:
        convert(column)
    except ValueError:
        return True
    return False


def _position(fields: dict[str, pa.Array]) -> dict[str, pa.Array]:
    position = _convert(fields, "id", _split_ids, "an event id such as 0221190450671783936-0000000000")
    for name, column in (("ledger", "ledger"), ("transactionIndex", "tx_index"), ("operationIndex", "op_index")):
        _require(pc.equal(fields[name], position[column]), f"`{name}` contradicts the event's `id`")
    return position


def _split_ids(ids: pa.Array) -> dict[str, pa.Array]:
    if pc.match_substring_regex(ids, r"^[0-9]+-[0-9]+$").false_count:
        raise ValueError
    parts = pc.split_pattern(ids, "-").flatten().cast(pa.uint64()).to_numpy()
    position = {**split_toids(parts[0::2]), "event_index": parts[1::2]}
    if not position["ledger"].all():
        raise ValueError
    return {name: pa.array(values).cast(pa.uint32()) for name, values in position.items()}


def _is_fee(position: dict[str, pa.Array]) -> pa.Array:
    """Fee events have positions outside every operation, and are real even when their transaction failed."""
    transaction, operation = position["tx_index"].to_numpy(), position["op_index"].to_numpy()
    return pa.array((transaction == 0) | (transaction == LAST_TRANSACTION) | (operation == LAST_OPERATION))


def _types(texts: pa.Array) -> pa.Array:
    types = texts.fill_null("contract")
    if pc.is_in(types, _TYPES).false_count:
        raise ValueError
    return types


def _times(texts: pa.Array) -> pa.Array:
    seconds = texts.cast(pa.timestamp("ns", "UTC")).cast(pa.int64()).to_numpy() // 10**9
    return pa.array(seconds).cast(pa.uint32()).cast(pa.int64()).cast(pa.timestamp("s", "UTC"))


def _hashes(texts: pa.Array) -> pa.Array:
    offsets, characters = _unpacked(texts)
    if (np.diff(offsets) != 64).any():
        raise ValueError
    return pa.Array.from_buffers(pa.binary(32), len(texts), [None, pa.py_buffer(binascii.a2b_hex(characters.data))])


_check_contract = lru_cache(1 << 16)(strkey.decode_contract)


def _contracts(texts: pa.Array) -> pa.Array:
    addresses = texts.fill_null("")
    for address in filter(None, addresses.unique().to_pylist()):
        _check_contract(address)
    return addresses


def _topics(lists: pa.Array) -> dict[str, pa.Array]:
    counts = pc.list_value_length(lists).fill_null(0).to_numpy()
    topics, starts = _values(lists.flatten()), np.cumsum(counts) - counts
    named = {
        f"topic_{index}_xdr": topics.take(pa.array(starts + index, mask=counts <= index)).fill_null(b"")
        for index in range(_NAMED_TOPICS)
    }
    later = topics.filter(np.arange(len(topics)) - np.repeat(starts, counts) >= _NAMED_TOPICS)
    ends = pa.array(np.append(0, np.cumsum(np.maximum(counts - _NAMED_TOPICS, 0))), pa.int32())
    return {
        "topic_count": pa.array(counts, pa.uint32()),
        **named,
        "later_topics_xdr": pc.binary_join(pa.ListArray.from_arrays(ends, later), b""),
        "later_topic_sizes": pa.ListArray.from_arrays(ends, pc.binary_length(later).cast(pa.uint32())),
    }


def _values(texts: pa.Array) -> pa.Array:
    values = _from_base64(texts)
    if long := values.filter(pc.binary_length(values).to_numpy() > _SURELY_SHALLOW_BYTES).to_pylist():
        from sidx_decoders.stellar.ledger import is_too_deep

        if any(map(is_too_deep, long)):
            raise ValueError
    return values


def _from_base64(texts: pa.Array) -> pa.Array:
    """Decodes all texts in one call: their padding is turned into zeros first, and cut out afterwards."""
    offsets, characters = _unpacked(texts)
    lengths, ends = np.diff(offsets), offsets[1:]
    if texts.null_count or (lengths % 4).any() or not lengths.all():
        raise ValueError
    if (characters[offsets[:-1][lengths == _ADDRESS_LENGTH]] != ord("A")).any():
        raise ValueError
    is_padded = characters[ends - 1] == ord("=")
    is_padded_twice = is_padded & (characters[ends - 2] == ord("="))
    characters = characters.copy()
    characters[ends[is_padded] - 1] = characters[ends[is_padded_twice] - 2] = ord("A")
    decoded = np.frombuffer(binascii.a2b_base64(characters.data, strict_mode=True), np.uint8)
    ends = ends // 4 * 3
    content = np.delete(decoded, np.append(ends[is_padded] - 1, ends[is_padded_twice] - 2))
    offsets = np.append(0, ends - np.cumsum(is_padded) - np.cumsum(is_padded_twice)).astype(np.int32)
    return pa.Array.from_buffers(pa.binary(), len(texts), [None, pa.py_buffer(offsets), pa.py_buffer(content)])


def _unpacked(texts: pa.Array) -> tuple[Numbers, Numbers]:
    """The offsets of a string array, from 0, and its bytes."""
    _, offset_buffer, data = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[texts.offset : texts.offset + len(texts) + 1]
    return offsets - offsets[0], np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
