"""The collector's rows of contract data: each change, and what it shows of a contract's code."""

from typing import Any

from sidx_decoders.stellar.ledger.kernel import PREFIXED, Words, inlined, read, same
from sidx_decoders.stellar.ledger.marks import Mark
from sidx_decoders.stellar.ledger.sha256 import DIGEST_WORDS
from sidx_decoders.stellar.ledger.workspace import (
    BUCKETS,
    Workspace,
    add_to_index,
    between,
    contract_of_part,
    hash_at,
    in_part,
    opaque_at,
    set_position,
)

# Far more than an operation may touch. It keeps the search for an entry's earlier state short on any input.
_LOOK_BACK = 4096


@inlined
def note_entry(work: Workspace, state: Any, end_mark: int) -> None:
    at, entry = work.at, work.entries[state.entries]
    entry.end_mark = end_mark
    entry.contract = contract_of_part(at)
    entry.key = between(at, Mark.KEY, Mark.KEY_END)
    entry.persistent = in_part(at, Mark.PERSISTENT)
    entry.value = between(at, Mark.VALUE, Mark.VALUE_END) if in_part(at, Mark.VALUE) else 0
    _note_executable(work, entry)
    entry.replaced = False
    entry.before = -1
    if end_mark == Mark.STATE_END:
        entry.before = state.entries
    elif end_mark != Mark.CREATED_END:
        _link_to_earlier(work, entry, state.entries)
    state.entries += 1


@inlined
def _note_executable(work: Workspace, entry: Any) -> None:
    """An executable lies in a contract's instance, or, as a bare hash, under its owner's tag (CAP-85)."""
    at = work.at
    entry.tag = entry.executable = 0
    entry.is_version = entry.persistent and (in_part(at, Mark.INSTANCE_KEY) or in_part(at, Mark.TAG_KEY))
    if in_part(at, Mark.TAG_KEY):
        entry.tag = opaque_at(work.words, at[Mark.TAG_KEY.value])
        if in_part(at, Mark.VALUE_BYTES) and read(work.words, at[Mark.VALUE_BYTES.value]) == DIGEST_WORDS * 4:
            entry.executable = hash_at(at[Mark.VALUE_BYTES.value] + 1) | PREFIXED
    elif in_part(at, Mark.EXECUTABLE):
        entry.executable = between(at, Mark.EXECUTABLE, Mark.EXECUTABLE_END)


@inlined
def _link_to_earlier(work: Workspace, entry: Any, own_index: int) -> None:
    for index in range(own_index - 1, max(own_index - _LOOK_BACK, 0) - 1, -1):
        earlier = work.entries[index]
        if _same_key(work.words, entry, earlier):
            entry.before = index
            earlier.replaced = earlier.end_mark == Mark.STATE_END
            return


@inlined
def _same_key(words: Words, left: Any, right: Any) -> bool:
    return (
        left.persistent == right.persistent
        and same(words, left.key, right.key)
        and same(words, left.contract, right.contract)
    )


@inlined
def end_operation(work: Workspace, state: Any) -> None:
    """Writes an operation's changes to contract data, and what they show of each contract's executable."""
    for index in range(state.entries if state.successful else 0):
        entry = work.entries[index]
        if entry.replaced:
            continue
        value = executable = 0
        if entry.before >= 0:
            value, executable = work.entries[entry.before].value, work.entries[entry.before].executable
        if state.storage and not same(work.words, value, entry.value):
            _write_change(work.rows.contract_storage[state.contract_storage], state, entry, value)
        if entry.is_version and _is_news(work, state, entry, executable):
            _write_version(work.rows.contract_versions[state.contract_versions], state, entry, executable)
    state.op_index += 1
    state.entries = state.event_index = state.change_index = 0


@inlined
def _write_change(row: Any, state: Any, entry: Any, before: int) -> None:
    set_position(row, state, entry.contract)
    row.change_index = state.change_index
    row.durability = entry.persistent
    row.key_xdr, row.before_xdr, row.after_xdr = entry.key, before, entry.value
    state.change_index += 1
    state.contract_storage += 1


@inlined
def _write_version(row: Any, state: Any, entry: Any, previous: int) -> None:
    set_position(row, state, entry.contract)
    row.tag, row.previous_executable, row.executable = entry.tag, previous, entry.executable
    row.has_tag = entry.tag != 0
    state.contract_versions += 1


@inlined
def _is_news(work: Workspace, state: Any, entry: Any, previous: int) -> bool:
    """True of a change, and of a contract's first sighting in the ledger, which is then remembered.

    Also of every write to a tag, which may have named other code in the middle of the operation.
    """
    if entry.tag != 0 or not same(work.words, previous, entry.executable):
        return True
    key = read(work.words, entry.contract >> 32)
    seen = work.sighting_index[key % BUCKETS]
    while seen >= 0:
        if same(work.words, work.rows.contract_versions[seen].contract_id, entry.contract):
            return False
        seen = work.sighting_index[BUCKETS + seen]
    add_to_index(work.sighting_index, key, state.contract_versions)
    return True
