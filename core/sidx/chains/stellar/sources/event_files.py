"""Saved getEvents and getTransactions replies, and files of their items: checks the events, and makes lake rows."""

import binascii
import hashlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from more_itertools import constrained_batches

from sidx.chains.stellar.networks import PUBNET, TESTNET
from sidx.chains.stellar.sources.event_forms import EventForms
from sidx.chains.stellar.sources.event_json import Block, blocks_of, read_blocks
from sidx.chains.stellar.sources.saved_files import BadLineError, as_text, open_saved, refuse_known_form, start_of
from sidx.errors import SourceError
from sidx.ranges.positions import LAST_OPERATION, LAST_TRANSACTION, split_toids
from sidx.sources.base import EventSource, require_network
from sidx_decoders.stellar import strkey

Converted = TypeVar("Converted")

_BYTES_PER_BATCH = 12 << 20
"""ClickHouse wants few large inserts."""
_REQUIRED = ("id", "ledgerClosedAt", "txHash", "value")
_TYPES = ["contract", "system", "diagnostic"]
_NAMED_TOPICS = 4
_SURELY_SHALLOW_BYTES = 6000
"""A level of nesting takes 12 bytes. Longer values are rare, so few imports have to load the scanner."""
_ADDRESS_LENGTH = 56
"""An address that an SDK has decoded to its text would pass for base64, but an SCVal's starts with A."""
_XDR = "XDR in base64, nested at most 512 deep"


class EventFile(EventSource):
    def __init__(self, path: Path, passphrase: str) -> None:
        self.name, self._path, self._passphrase = str(path), path, passphrase

    def batches(self) -> Iterator[pa.Table]:
        forms = EventForms(self.name, self._passphrase)
        try:
            with open_saved(self._path) as stream, as_text(stream) as file, ThreadPoolExecutor(1) as parser:
                refuse_known_form(self.name, start_of(stream))
                tables = filter(len, self._real_events(_one_ahead(read_blocks(file, forms), parser)))
                for group in constrained_batches(tables, _BYTES_PER_BATCH, get_len=attrgetter("nbytes"), strict=False):
                    yield pa.concat_tables(group).combine_chunks()
        except UnicodeDecodeError:
            hint = "" if self._path.is_file() else ". A pipe cannot carry ledgers: save them in a file"
            raise SourceError(f"{self.name}: neither a ledger file nor JSON in UTF-8{hint}") from None
        forms.report()

    def _real_events(self, blocks: Iterator[Block]) -> Iterator[pa.Table]:
        from_rpc22 = []
        for rows in map(_checked_rows, blocks):
            self._prove_network(rows)
            if pc.any(rows["is_rpc22"]).as_py():
                from_rpc22.append(rows.filter(rows["is_rpc22"]))
                rows = rows.filter(pc.invert(rows["is_rpc22"]))
            yield _only_real(rows)
        if from_rpc22:
            yield _only_real(self._renumbered(pa.concat_tables(from_rpc22)))

    def _prove_network(self, rows: pa.Table) -> None:
        """Refuses events of another network. They name none, but the address of the lumen's contract gives it away."""
        emitters = rows["contract_id"].unique().to_pylist()
        for passphrase in (PUBNET, TESTNET):
            if _lumen_contract(passphrase) in emitters:
                require_network(self.name, passphrase, self._passphrase)

    def _renumbered(self, rows: pa.Table) -> pa.Table:
        """Numbers events as RPC 23 does. RPC 22 counted diagnostics too, so all earlier events must be there."""
        names = ("ledger", "tx_index", "event_index", "is_real")
        events = list(zip(*(rows[name].to_pylist() for name in names), strict=True))
        real_before: defaultdict[tuple[int, int], list[int]] = defaultdict(lambda: [0])
        for ledger, transaction, index, is_real in sorted(set(events)):
            counts = real_before[ledger, transaction]
            if index == len(counts) - 1:
                counts.append(counts[-1] + is_real)
            elif is_real:
                raise SourceError(
                    f"{self.name}: RPC 22 numbered events differently, and those of ledger {ledger}, transaction "
                    f"{transaction} are incomplete, so they cannot be renumbered. Fetch them from RPC 23 or later"
                )
        indexes = [real_before[ledger, tx][index] if is_real else 0 for ledger, tx, index, is_real in events]
        place = rows.column_names.index("event_index")
        return rows.set_column(place, "event_index", pa.array(indexes, pa.uint32()))


def rows_of_reply(node: str, events: list[dict[str, Any]]) -> pa.Table:
    """The lake's rows for a page of getEvents, which is not empty."""
    try:
        rows = pa.concat_tables(map(_checked_rows, blocks_of(events)))
    except BadLineError as error:
        raise SourceError(f"{node}: a reply to getEvents is damaged: {error.args[1]}") from None
    if pc.any(rows["is_rpc22"]).as_py():
        raise SourceError(f"{node} numbers events as RPC 22 did. --only needs RPC 23 or later")
    return _only_real(rows)


def _one_ahead(blocks: Iterator[Block], parser: Executor) -> Iterator[Block]:
    """Parses the next block while this one is checked and stored."""
    coming = parser.submit(next, blocks, None)
    while block := coming.result():
        coming = parser.submit(next, blocks, None)
        yield block


def _checked_rows(block: Block) -> pa.Table:
    try:
        return _lake_rows(block.events)
    except BadEventError as error:
        row, cause = error.args
        event_id = block.events["id"][row].as_py()
        raise BadLineError(block.line_of(row), f"{cause} (event {event_id!r:.40})" if event_id else cause) from None


def _only_real(rows: pa.Table) -> pa.Table:
    stored = rows.drop_columns(["is_real", "is_rpc22"])
    return stored if pc.all(rows["is_real"]).as_py() else stored.filter(rows["is_real"])


def _lumen_contract(passphrase: str) -> str:
    from_native_asset = (1).to_bytes(4, "big") + bytes(4)
    preimage = strkey.contract_preimage_prefix(passphrase) + from_native_asset
    return strkey.encode_contract(hashlib.sha256(preimage).digest())


class BadEventError(Exception):
    """Its arguments are the event's row and the cause."""


def _lake_rows(events: pa.Table) -> pa.Table:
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
    """Converts a field. `convert` raises ValueError for a whole column, so halving finds the first row at fault."""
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
    """Which events stand outside every operation. Those are fees, which are real even if their transaction failed."""
    transaction, operation = position["tx_index"].to_numpy(), position["op_index"].to_numpy()
    return pa.array((transaction == 0) | (transaction == LAST_TRANSACTION) | (operation == LAST_OPERATION))


def _types(texts: pa.Array) -> pa.Array:
    types = texts.fill_null("contract")
    if pc.is_in(types, pa.array(_TYPES)).false_count:
        raise ValueError
    return types


def _times(texts: pa.Array) -> pa.Array:
    seconds = texts.cast(pa.timestamp("ns", "UTC")).cast(pa.int64()).to_numpy() // 10**9
    return pa.array(seconds).cast(pa.uint32()).cast(pa.int64()).cast(pa.timestamp("s", "UTC"))


def _hashes(texts: pa.Array) -> pa.Array:
    return pa.array(list(map(binascii.a2b_hex, texts.to_pylist())), pa.binary(32))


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
    values = pa.array(list(map(_from_base64, texts.to_pylist())), pa.binary())
    if long := values.filter(pc.binary_length(values).to_numpy() > _SURELY_SHALLOW_BYTES).to_pylist():
        from sidx_decoders.stellar.ledger import is_too_deep

        if any(map(is_too_deep, long)):
            raise ValueError
    return values


def _from_base64(text: str | None) -> bytes:
    if not text or len(text) % 4 or (len(text) == _ADDRESS_LENGTH and not text.startswith("A")):
        raise ValueError
    return binascii.a2b_base64(text, strict_mode=True)
