"""A history archive: its checkpoints, each proven against its ledger's header, and their buckets."""

import hashlib
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, NamedTuple

import msgspec

from sidx.chains.stellar.history.files import Files
from sidx.errors import BoundsError, SourceError
from sidx.sources.base import require_network
from sidx_decoders.errors import WireError
from sidx_decoders.stellar.buckets import Header, read_headers

NEWEST = ".well-known/stellar-history.json"
FREQUENCY, ACCELERATED_FREQUENCY = 64, 8
"""Ledgers from one checkpoint to the next: on public networks, and on test networks that run fast."""
FIRST_PROTOCOL_WITH_HOT_LIST = 23
UNZIPPED_PIECE_BYTES = 4 << 20
LARGEST_HEADER_FILE = 1 << 20

_ELSEWHERE = "Fetch that file again, or use another copy of the archive"
_Hash = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
_EMPTY = "0" * 64
_GZIP = 16 + zlib.MAX_WBITS


class _Level(msgspec.Struct):
    curr: _Hash
    snap: _Hash


class _State(msgspec.Struct, rename="camel"):
    """A history archive state. Its `next` buckets are merges under way, and no part of the state."""

    current_ledger: Annotated[int, msgspec.Meta(ge=0, lt=2**32)]
    current_buckets: list[_Level]
    hot_archive_buckets: list[_Level] = []
    network_passphrase: str | None = None


class Bucket(NamedTuple):
    hash: str
    is_hot: bool

    @property
    def path(self) -> str:
        return _path("bucket", self.hash, "xdr.gz")


class Checkpoint(NamedTuple):
    header: Header
    buckets: tuple[Bucket, ...]
    """The live list and then the hot one, each with its newest first."""
    names_network: bool


class DamagedBucketError(SourceError):
    def __init__(self, archive: str, bucket: Bucket, cause: str) -> None:
        super().__init__(f"{archive}: {bucket.path} {cause}, so nothing was loaded. {_ELSEWHERE}")
        self.bucket = bucket


class Archive:
    def __init__(self, files: Files, passphrase: str) -> None:
        self.files, self.name, self._passphrase = files, files.name, passphrase
        if (newest := self._state(NEWEST)) is None:
            raise SourceError(f"{self.name} has no {NEWEST}. Name the root of a history archive, which holds that file")
        if not newest.current_ledger:
            raise SourceError(f"{self.name} has no checkpoint yet. Wait until its validator has published the first")
        self._names_network, self.newest = bool(newest.network_passphrase), newest.current_ledger
        self._frequency = ACCELERATED_FREQUENCY if (self.newest + 1) % FREQUENCY else FREQUENCY

    def last_until(self, ledger: int) -> int:
        """The last checkpoint that is not after a ledger, or the first of all."""
        return max((min(ledger, self.newest) + 1) // self._frequency, 1) * self._frequency - 1

    def checkpoint(self, ledger: int) -> Checkpoint:
        """Its header hashes to the ledger's hash, and its buckets' names to the header's hash of them."""
        if ledger > self.newest:
            raise BoundsError(f"{self.name} ends with the checkpoint at ledger {self.newest}, before {ledger}")
        path = _path("history", f"{ledger:08x}", "json")
        state = None if (ledger + 1) % ACCELERATED_FREQUENCY else self._state(path)
        if state is None and (before := self.last_until(ledger)) != ledger:
            near = " or ".join(map(str, sorted({before, self.last_until(ledger + self._frequency)})))
            raise BoundsError(f"ledger {ledger} is no checkpoint: one in {self._frequency} is. Give --at {near}")
        if state is None:
            raise SourceError(
                f"{self.name} lacks the checkpoint at ledger {ledger}. Use a full archive, or give --at {self.newest}"
            )
        header = self._header(ledger)
        lists = [state.current_buckets]
        proof = _list_hash(state.current_buckets)
        if header.protocol >= FIRST_PROTOCOL_WITH_HOT_LIST:
            lists.append(state.hot_archive_buckets)
            proof = _hash([proof, _list_hash(state.hot_archive_buckets)])
        if proof != header.bucket_list_hash:
            raise SourceError(f"{self.name}: {path} names other buckets than ledger {ledger} does. {_ELSEWHERE}")
        buckets = [
            Bucket(name, bool(place))
            for place, levels in enumerate(lists)
            for level in levels
            for name in (level.curr, level.snap)
            if name != _EMPTY
        ]
        return Checkpoint(header, tuple(buckets), self._names_network or bool(state.network_passphrase))

    def size(self, bucket: Bucket) -> int:
        if (size := self.files.size(bucket.path)) is None:
            raise SourceError(f"{self.name} lacks {bucket.path}. {_ELSEWHERE}")
        return size

    def contents(self, bucket: Bucket, on_read: Callable[[int], None]) -> Iterator[bytes]:
        """The unzipped bucket. Only its end shows whether it is sound. `on_read` is told of the zipped bytes."""
        digest = hashlib.sha256()
        try:
            for piece in _unzipped(self.files.pieces(bucket.path), on_read):
                digest.update(piece)
                yield piece
        except EOFError:
            raise DamagedBucketError(self.name, bucket, "is cut off") from None
        except zlib.error:
            raise DamagedBucketError(self.name, bucket, "is damaged: it cannot be unzipped") from None
        if digest.hexdigest() != bucket.hash:
            raise DamagedBucketError(self.name, bucket, "was changed or cut off: it does not hash to its name")

    def _state(self, path: str) -> _State | None:
        if (text := self.files.small(path)) is None:
            return None
        try:
            state = msgspec.json.decode(text, type=_State)
        except (ValueError, RecursionError) as error:
            raise SourceError(f"{self.name}: {path} is not a history archive's state: {error}. {_ELSEWHERE}") from None
        require_network(self.name, state.network_passphrase or self._passphrase, self._passphrase)
        return state

    def _header(self, ledger: int) -> Header:
        path = _path("ledger", f"{ledger:08x}", "xdr.gz")
        if (zipped := self.files.small(path)) is None:
            raise SourceError(f"{self.name} lacks {path}, which proves the checkpoint. {_ELSEWHERE}")
        try:
            headers = read_headers(zlib.decompressobj(_GZIP).decompress(zipped, LARGEST_HEADER_FILE))
        except (zlib.error, WireError) as error:
            raise SourceError(f"{self.name}: {path} is damaged: {error}. {_ELSEWHERE}") from None
        if not headers or headers[-1].ledger != ledger:
            raise SourceError(f"{self.name}: {path} does not end with ledger {ledger}. {_ELSEWHERE}")
        return headers[-1]


def _unzipped(pieces: Iterable[bytes], on_read: Callable[[int], None]) -> Iterator[bytes]:
    """The gzip module reads in steps so small that it would spend its time waiting for the GIL."""
    member = zlib.decompressobj(_GZIP)
    for piece in pieces:
        on_read(len(piece))
        while piece:
            member = zlib.decompressobj(_GZIP) if member.eof else member
            yield member.decompress(piece, UNZIPPED_PIECE_BYTES)
            piece = member.unused_data or member.unconsumed_tail
    yield member.flush()
    if not member.eof:
        raise EOFError


def _path(kind: str, digits: str, suffix: str) -> str:
    return f"{kind}/{digits[:2]}/{digits[2:4]}/{digits[4:6]}/{kind}-{digits}.{suffix}"


def _list_hash(levels: list[_Level]) -> bytes:
    return _hash(_hash([bytes.fromhex(level.curr + level.snap)]) for level in levels)


def _hash(parts: Iterable[bytes]) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()
