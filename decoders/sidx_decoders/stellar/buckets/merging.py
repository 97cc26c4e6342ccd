"""Merges a bucket list, newest bucket first, into rows: the first record of a key decides, and may be a tombstone."""

from collections import Counter
from collections.abc import Iterator
from enum import IntEnum

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sidx_decoders.stellar.buckets.records import At, RecordReader, Records, Root
from sidx_decoders.stellar.buckets.seen import SeenKeys
from sidx_decoders.stellar.ledger.columns import ColumnBuffers
from sidx_decoders.stellar.ledger.kernel import PREFIXED
from sidx_decoders.stellar.ledger.schema import WORD
from sidx_decoders.stellar.ledger.sha256 import DIGEST_WORDS
from sidx_decoders.stellar.ledger.tables import TABLES

Numbers = NDArray[np.int64]

Type = IntEnum(
    "Type", "ACCOUNT TRUSTLINE OFFER DATA CLAIMABLE_BALANCE POOL CONTRACT_DATA CODE SETTING LIFETIME", start=0
)
_TOMBSTONE, _CREATED = 1, 2

# An entry has no position but the ledger that last changed it, and no value before. Those columns get their defaults.
_FILLED = {
    "balance_changes": ("holder", "asset", "token", "after"),
    "contract_storage": ("contract_id", "durability", "key_xdr", "after_xdr"),
    "contract_versions": ("contract_id", "tag", "has_tag", "executable"),
    "contract_code": ("wasm_hash", "wasm", "spec"),
    "contract_lifetimes": ("key_hash_bytes", "live_until", "evicted"),
}


class _Entries:
    """Some of the entries among records, with each field as an array."""

    def __init__(self, records: Records, rows: Numbers) -> None:
        self._records, self.rows, self._numbers = records, rows, records.words.view(">u4")

    def __getitem__(self, field: At) -> Numbers:
        return np.asarray(self._records.places[self.rows, field])

    def where(self, holds: NDArray[np.bool_]) -> "_Entries":
        return _Entries(self._records, self.rows[holds])

    def number(self, places: Numbers) -> Numbers:
        return self._numbers[places].astype(np.int64)

    def between(self, start: At, end: At) -> Numbers:
        return _span(self[start], self[end] - self[start])

    def opaque(self, field: At) -> Numbers:
        """Bytes or a string, without its length and padding."""
        return np.where(self[field], self[field] + 1 << 32 | self.number(self[field]), 0)


def _span(starts: Numbers, words: Numbers | int) -> Numbers:
    return np.where(starts, starts << 32 | words * WORD, 0)


class BucketMerger:
    """Give it the live list and then the hot one. A key may be dead in the one, and archived in the other."""

    def __init__(self, passphrase: str) -> None:
        self._passphrase = passphrase
        self._buffers = ColumnBuffers(
            {table: {name: TABLES[table][name] for name in ("ledger", *names)} for table, names in _FILLED.items()}
        )
        self._reader, self._seen = RecordReader(Root.BucketEntry), SeenKeys()
        self._is_hot = self._is_oldest = False
        self.entries: Counter[str] = Counter()
        """By type, with those that give no row. `instance` and `archived` count some of them a second time."""
        self.stroops: Counter[str] = Counter()
        """The lumens of each type of entry that holds any, other than contract data."""

    def start_bucket(self, is_hot: bool, is_oldest: bool) -> None:
        if is_hot and not self._is_hot:
            self._reader, self._seen = RecordReader(Root.HotArchiveBucketEntry), SeenKeys()
        self._is_hot, self._is_oldest = is_hot, is_oldest

    def add(self, piece: bytes) -> None:
        self._reader.add(piece)
        while records := self._reader.records():
            self._merge(records)

    def end_bucket(self) -> None:
        self._reader.end_file()

    def take(self, at_least: int = 1) -> Iterator[tuple[str, pa.Table]]:
        """The rows since they were last taken, of each lake table that has so many bytes of them."""
        for table, size in zip(_FILLED, self._buffers.sizes, strict=True):
            if size >= at_least:
                arrays = self._buffers.take(table, False, self._passphrase)
                yield table, pa.Table.from_arrays([*arrays.values()], [*arrays])

    def _merge(self, records: Records) -> None:
        found = _Entries(records, np.arange(len(records.places)))
        tags, is_keyed = found.number(found[At.RECORD]), found[At.TYPE] > 0
        # Below an entry that is marked as created lies nothing, or a tombstone.
        hides_older = is_keyed & (tags != _CREATED) & (not self._is_oldest)
        found = found.where(self._seen.are_new(records.key_hashes, hides_older) & is_keyed & (tags != _TOMBSTONE))
        types = found.number(found[At.TYPE])
        for kind in np.flatnonzero(np.bincount(types)).tolist():
            entries = found.where(types == kind)
            self.entries[Type(kind).name.lower()] += len(entries.rows)
            self._write(records, Type(kind), entries)
        if self._is_hot:
            self.entries["archived"] += len(found.rows)
            key_hash = found.rows * DIGEST_WORDS << 32 | DIGEST_WORDS * WORD
            self._append(records, "contract_lifetimes", found, key_hash, 0, 1)

    def _write(self, records: Records, kind: Type, entries: _Entries) -> None:
        body = entries[At.TYPE] + 1
        if kind in (Type.ACCOUNT, Type.TRUSTLINE):
            # An account names no asset, but its type is the same word as the native asset.
            asset = entries.between(At.ASSET, At.KEY_END) if kind is Type.TRUSTLINE else _span(body - 1, 1)
            holder, amount = _span(body + 1, DIGEST_WORDS), _span(entries[At.AMOUNT], 2)
            self._append(records, "balance_changes", entries, holder, asset, asset, amount)
        elif kind is Type.CONTRACT_DATA:
            self._write_data(records, entries)
        elif kind is Type.CODE:
            wasm = entries.opaque(At.WASM)
            self._append(records, "contract_code", entries, entries.between(At.KEY, At.KEY_END), wasm, wasm)
        elif kind is Type.LIFETIME:
            live_until = entries.number(entries[At.KEY_END])
            self._append(records, "contract_lifetimes", entries, _span(body, DIGEST_WORDS), live_until, 0)
        if kind in (Type.ACCOUNT, Type.CLAIMABLE_BALANCE, Type.POOL):
            native = entries if kind is Type.ACCOUNT else entries.where(entries.number(entries[At.ASSET]) == 0)
            high, low = (int(native.number(native[At.AMOUNT] + word).sum()) for word in range(2))
            self.stroops[kind.name.lower()] += (high << 32) + low

    def _write_data(self, records: Records, entries: _Entries) -> None:
        contract, durability = _span(entries[At.CONTRACT], DIGEST_WORDS), entries.number(entries[At.DURABILITY])
        key, value = entries.between(At.DATA_KEY, At.DURABILITY), entries.between(At.VALUE, At.VALUE_END)
        self._append(records, "contract_storage", entries, contract, durability, key, value)

        instances = entries.where(is_instance := (durability > 0) & (entries[At.INSTANCE_KEY] > 0))
        executable = instances.between(At.EXECUTABLE, At.EXECUTABLE_END)
        self._append(records, "contract_versions", instances, contract[is_instance], 0, 0, executable)
        self.entries["instance"] += len(instances.rows)

        # Code that a contract publishes for others to run is a bare hash under a tag (CAP-85).
        tags = entries.where(is_tag := (durability > 0) & (entries[At.TAG_KEY] > 0))
        digest = tags.opaque(At.VALUE_BYTES)
        executable = np.where(digest % PREFIXED == DIGEST_WORDS * WORD, digest | PREFIXED, 0)
        self._append(records, "contract_versions", tags, contract[is_tag], tags.opaque(At.TAG_KEY), 1, executable)

    def _append(self, records: Records, table: str, entries: _Entries, *values: Numbers | int) -> None:
        rows = np.stack(np.broadcast_arrays(entries.number(entries[At.TYPE] - 1), *values), axis=1, dtype=np.int64)
        added = np.array([len(rows) * (each == table) for each in _FILLED], np.int64)
        self._buffers.append(records.words.view(np.uint8), (rows.ravel(),) * len(_FILLED), added)
