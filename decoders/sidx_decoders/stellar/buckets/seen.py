"""The keys that newer buckets have decided. A network has tens of millions, so each takes about 20 bytes."""

import secrets

import numpy as np
from numpy.typing import NDArray

from sidx_decoders.stellar.ledger.kernel import Words, inlined, kernel, widened

SHARDS = 16
"""A table that grows is held twice for a moment. This makes that a sixteenth of all."""
KEPT_WORDS = 3
"""With the shard, 99 bits of a key's SHA-256. Among 100 million keys, two share them once in 10^14 networks."""
_FULLEST, _GROWTH = 0.8, 1.5


@inlined
def _slot(table: Words, key: Words, salt: int) -> int:
    """The key's slot, or the empty one for it. With the salt, nobody can choose keys that crowd together."""
    mixed = (np.uint64(key[1]) << np.uint64(32) | np.uint64(key[2])) * np.uint64(salt) >> np.uint64(32)
    slot: int = widened(mixed * np.uint64(len(table)) >> np.uint64(32))
    while table[slot, 0] and not (
        table[slot, 0] == key[0] | 1 and table[slot, 1] == key[1] and table[slot, 2] == key[2]
    ):
        slot = slot + 1 if slot + 1 < len(table) else 0
    return slot


@kernel
def _look_up(
    table: Words, salt: int, keys: Words, rows: NDArray[np.int64], adds: NDArray[np.bool_], is_new: NDArray[np.bool_]
) -> int:
    """Sets `is_new` for these rows of `keys`, and adds the new ones that `adds` marks. Returns how many."""
    added = 0
    for row in rows:
        slot = _slot(table, keys[row], salt)
        is_new[row] = table[slot, 0] == 0
        if is_new[row] and adds[row]:
            table[slot, 0], table[slot, 1], table[slot, 2] = keys[row, 0] | 1, keys[row, 1], keys[row, 2]
            added += 1
    return added


class SeenKeys:
    """Hash tables with open addressing. A slot is empty if its first word is zero, which no stored key's is."""

    def __init__(self) -> None:
        self._tables = [np.zeros((1, KEPT_WORDS), np.uint32) for _ in range(SHARDS)]
        self._counts = [0] * SHARDS
        self._salt = secrets.randbits(63) | 1

    def are_new(self, hashes: Words, adds: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which of the hashes have not been added before. Those that `adds` marks are added now."""
        is_new, shards = np.empty(len(hashes), np.bool_), hashes[:, KEPT_WORDS] % SHARDS
        for shard in range(SHARDS):
            rows = np.flatnonzero(shards == shard)
            if (most := self._counts[shard] + int(adds[rows].sum())) > _FULLEST * len(self._tables[shard]):
                self._grow(shard, int(most / _FULLEST * _GROWTH) + 1)
            self._counts[shard] += _look_up(self._tables[shard], self._salt, hashes, rows, adds, is_new)
        return is_new

    def _grow(self, shard: int, slots: int) -> None:
        old, self._tables[shard] = self._tables[shard], np.zeros((slots, KEPT_WORDS), np.uint32)
        held = np.flatnonzero(old[:, 0])
        _look_up(self._tables[shard], self._salt, old, held, np.ones(len(old), np.bool_), np.empty(len(old), np.bool_))
