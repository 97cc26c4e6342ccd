"""Cuts an archive's files into records, checks each with the scanner's walker, and tells where its fields lie."""

import hashlib
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidx_decoders.errors import WireError
from sidx_decoders.stellar.ledger.kernel import SIZE_MASK, Words, announcing_compilation, inlined, kernel, read, span
from sidx_decoders.stellar.ledger.marks import Rule
from sidx_decoders.stellar.ledger.schema import WORD
from sidx_decoders.stellar.ledger.sha256 import DIGEST_WORDS, SCRATCH_WORDS, Messages, sha256
from sidx_decoders.stellar.ledger.walker import MARK_BITS, MARK_MASK, Fault, walker

Root = IntEnum("Root", "BucketEntry HotArchiveBucketEntry LedgerHeaderHistoryEntry")
At = IntEnum(
    "At",
    """
    RECORD TYPE KEY KEY_END ASSET AMOUNT WASM CONTRACT DATA_KEY INSTANCE_KEY TAG_KEY DURABILITY
    VALUE VALUE_BYTES VALUE_END EXECUTABLE EXECUTABLE_END HEADER_END BUCKET_LIST_HASH
    """,
    start=0,
)
"""The columns of a record's places. A place counts words, and is 0 if the record has no such field."""

MOST_RECORDS = 1 << 15
LARGEST_RECORD_BYTES = 16 << 20
"""A hundred times the largest entry that any network allows."""

_WHOLE_KEY = Rule(At.KEY, At.KEY_END)
_DATA_KEY = {"SCVal:SCV_LEDGER_KEY_CONTRACT_INSTANCE": Rule(At.INSTANCE_KEY), "SCVal.executable_tag": Rule(At.TAG_KEY)}
_VALUE = {
    "SCVal.bytes": Rule(At.VALUE_BYTES),
    "SCContractInstance.executable": Rule(At.EXECUTABLE, At.EXECUTABLE_END),
}
_RULES = {
    "LedgerKey": Rule(At.TYPE, At.KEY_END),
    "LedgerEntry.lastModifiedLedgerSeq": Rule(after=At.TYPE),
    "AccountEntry.accountID": Rule(after=At.KEY_END),
    "AccountEntry.balance": Rule(At.AMOUNT),
    "TrustLineEntry.asset": Rule(At.ASSET, At.KEY_END),
    "TrustLineEntry.balance": Rule(At.AMOUNT),
    "OfferEntry.offerID": Rule(after=At.KEY_END),
    "DataEntry.dataName": Rule(after=At.KEY_END),
    "ClaimableBalanceEntry.balanceID": Rule(after=At.KEY_END),
    "ClaimableBalanceEntry.asset": Rule(At.ASSET),
    "ClaimableBalanceEntry.amount": Rule(At.AMOUNT),
    "LiquidityPoolEntry.liquidityPoolID": Rule(after=At.KEY_END),
    "LiquidityPoolConstantProductParameters.assetA": Rule(At.ASSET),
    "LiquidityPoolEntry.reserveA": Rule(At.AMOUNT),
    "ContractDataEntry.contract": Rule(At.KEY, inside={"SCAddress.contractId": Rule(At.CONTRACT)}),
    "ContractDataEntry.key": Rule(At.DATA_KEY, inside=_DATA_KEY),
    "ContractDataEntry.durability": Rule(At.DURABILITY, At.KEY_END),
    "ContractDataEntry.val": Rule(At.VALUE, At.VALUE_END, _VALUE),
    "ContractCodeEntry.hash": _WHOLE_KEY,
    "ContractCodeEntry.code": Rule(At.WASM),
    "TTLEntry.keyHash": Rule(after=At.KEY_END),
    "LedgerHeaderHistoryEntry.header": Rule(after=At.HEADER_END),
    "LedgerHeader.bucketListHash": Rule(At.BUCKET_LIST_HASH),
}
_run = walker(Root, _RULES)


@kernel
def _locate(
    words: Words,
    start: int,
    root: int,
    places: NDArray[np.int64],
    hashes: Words,
    marks: NDArray[np.int64],
    keys: Messages,
    scratch: Words,
) -> tuple[int, int, int]:
    """Fills a row of `places` and of `hashes` for each whole record. Returns their count, their end, and a fault."""
    count, end, fault = _walk_records(words, start, root, places, marks, keys)
    sha256(words, words, keys[:count], hashes, scratch)
    return count, end, fault


@inlined
def _walk_records(
    words: Words, start: int, root: int, places: NDArray[np.int64], marks: NDArray[np.int64], keys: Messages
) -> tuple[int, int, int]:
    for count in range(len(places)):
        if start == len(words):
            return count, start, Fault.NONE.value
        head = read(words, start)
        size = head & SIZE_MASK
        if head == size or size % WORD or size > LARGEST_RECORD_BYTES:
            return count, start, Fault.TOO_LONG.value
        if size // WORD >= len(words) - start:
            return count, start, Fault.NONE.value
        record, at = words[start + 1 : start + 1 + size // WORD], places[count]
        end, found = _run(root, record.ctypes.data, len(record), marks.ctypes.data, len(marks), 0)
        if end != len(record):
            return count, start, -end & MARK_MASK if end < 0 else Fault.TRAILING.value
        at[:] = 0
        at[At.RECORD.value] = start + 1
        for mark in marks[:found]:
            at[mark & MARK_MASK] = start + 1 + (mark >> MARK_BITS)
        kind, keys[count] = at[At.TYPE.value], 0
        if kind > 0:
            # An entry's key is its type and the fields that follow, but for an extension that some have in between.
            # A setting has no such rule: its key is one word.
            key, key_end = max(at[At.KEY.value], kind + 1), max(at[At.KEY_END.value], kind + 2)
            keys[count, 0], keys[count, 1] = span(kind, kind + 1), span(key, key_end)
        start += 1 + len(record)
    return len(places), start, Fault.NONE.value


class Records(NamedTuple):
    """Some whole records. They hold until the next are asked for."""

    words: Words
    """The records, and before them their keys' hashes, so that a column can be copied from either."""
    places: NDArray[np.int64]
    key_hashes: Words


class RecordReader:
    """Takes a file in pieces of any length."""

    _START = MOST_RECORDS * DIGEST_WORDS

    def __init__(self, root: Root) -> None:
        self._root = root
        self._bytes = np.empty(self._START * WORD, np.uint8)
        self._places = np.empty((MOST_RECORDS, len(At)), np.int64)
        marks, keys = np.empty(len(At), np.int64), np.empty((MOST_RECORDS, 2), np.int64)
        self._scratch = marks, keys, np.empty(SCRATCH_WORDS, np.uint32)
        self._next = self._end = self._START * WORD
        self._offset = 0
        with announcing_compilation():
            self.records()

    def add(self, piece: bytes) -> None:
        rest, start = self._bytes[self._next : self._end].copy(), self._START * WORD
        self._next, self._end = start, start + len(rest) + len(piece)
        if self._end > len(self._bytes):
            self._bytes = np.empty(2 * self._end // WORD * WORD, np.uint8)
        self._bytes[start : start + len(rest)] = rest
        self._bytes[start + len(rest) : self._end] = np.frombuffer(piece, np.uint8)

    def records(self) -> Records | None:
        """The next of those that have been added, if any is whole."""
        words = self._bytes[: self._end // WORD * WORD].view(np.uint32)
        hashes = words[: self._START].reshape(MOST_RECORDS, DIGEST_WORDS)
        count, end, fault = _locate(words, self._next // WORD, self._root.value, self._places, hashes, *self._scratch)
        self._offset, self._next = self._offset + end * WORD - self._next, end * WORD
        if fault:
            cause = "has an unknown variant" if fault == Fault.UNKNOWN_CASE else "is malformed"
            raise WireError(f"the record at byte {self._offset} {cause}")
        return Records(words, self._places[:count], hashes[:count]) if count else None

    def end_file(self) -> None:
        if self._next != self._end:
            raise WireError(f"the record at byte {self._offset} is cut short")
        self._offset = 0


class Header(NamedTuple):
    ledger: int
    hash: bytes
    previous_hash: bytes
    protocol: int
    bucket_list_hash: bytes
    total_coins: int
    fee_pool: int


def read_headers(file: bytes) -> list[Header]:
    """Those of an archive's unzipped `ledger` file, each checked against its hash."""
    reader, headers = RecordReader(Root.LedgerHeaderHistoryEntry), []
    reader.add(file)
    while found := reader.records():
        for start, lists, end in found.places[:, [At.RECORD, At.BUCKET_LIST_HASH, At.HEADER_END]].tolist():
            headers.append(_header(found.words[start:end].tobytes(), found.words[lists:end].tobytes()))
    reader.end_file()
    return headers


def _header(record: bytes, tail: bytes) -> Header:
    """`tail` starts with the hash of the bucket lists, which fields of fixed size follow."""
    ledger, total_coins, fee_pool = (int.from_bytes(field) for field in (tail[32:36], tail[36:44], tail[44:52]))
    if hashlib.sha256(record[32:]).digest() != record[:32]:
        raise WireError(f"the header of ledger {ledger} does not match its hash")
    return Header(ledger, record[:32], record[36:68], int.from_bytes(record[32:36]), tail[:32], total_coins, fee_pool)
