"""`snapshot`: loads the whole state at a checkpoint into the base. It shows once every bucket has been proven."""

import hashlib
import logging
import os
import time
from collections import Counter, deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from sidx.chain import LEDGERS, LakeTable
from sidx.chains.stellar.history.archive import Archive, Bucket, Checkpoint, DamagedBucketError
from sidx.chains.stellar.history.files import open_files
from sidx.errors import SidxError, SourceError
from sidx.lake.base import BaseWriter, state_tables
from sidx.lake.batches import insert_stamped
from sidx.lake.snapshots import as_context, snapshot_of
from sidx.lake.state import Lake
from sidx.lake.tables import tidy
from sidx.ranges import Spans, finish_merges, leaving_for_later
from sidx.ranges.spans import Progress
from sidx.sources.base import SourceOptions, SourceStoppedError
from sidx.store import Store
from sidx.text import rough_duration, rough_size
from sidx_decoders.errors import WireError
from sidx_decoders.stellar.buckets import BucketMerger, Header

if TYPE_CHECKING:
    import pyarrow

FLUSH_BYTES = 32 << 20
"""Of one table's rows."""
INSERTS_AT_ONCE = 2
LONG_JOB_BYTES = 200 << 20
_SAMPLE_SECONDS = 5
_DISK_FOR_A_ZIPPED_BYTE = 0.8

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SnapshotReport:
    header: Header
    """That of the checkpoint: its `ledger`, `hash`, `protocol`, `total_coins` and `fee_pool`."""
    is_linked: bool
    """Whether the lake's own ledgers confirm that header. Otherwise the archive alone vouches for it, so far."""
    loaded: bool = True
    """False if the lake had this very snapshot."""
    entries: Counter[str] = field(default_factory=Counter)
    """By type: `account`, `trustline`, `contract_data`, `code` and so on. Also `instance` and `archived`."""
    stroops: Counter[str] = field(default_factory=Counter)
    """The lumens that entries of the types `account`, `pool` and `claimable_balance` hold."""

    @property
    def ledger(self) -> int:
        return self.header.ledger


def snapshot(
    db: Store, location: str, at: int | None, force: bool, options: SourceOptions, progress: Progress | None
) -> SnapshotReport:
    if db.chain.name != "stellar":
        raise SourceError(
            f"{db.name} is on {db.passphrase}, and only Stellar has history archives. Name another --db, or load "
            f"earlier {db.chain.unit}s with `sidx ingest`"
        )
    archive, lake = Archive(open_files(location, _downloads(db), options), db.passphrase), Lake.read(db)
    checkpoint = archive.checkpoint(
        _joining(archive, lake.headers.spans, lake.beyond_base.first - 1) if at is None else at
    )
    header, stored = checkpoint.header, snapshot_of(lake.base)
    is_linked = _require_same_history(db, archive, checkpoint)
    if stored and stored.hash == header.hash and not force:
        return SnapshotReport(header, is_linked, loaded=False)
    while True:
        try:
            report = _Load(db, archive, checkpoint, options, progress).run()
            break
        except DamagedBucketError as error:
            if not archive.files.forget(error.bucket.path):
                raise
            logger.warning("what an earlier run had fetched of %s is damaged, and is fetched anew", error.bucket.path)
    archive.files.clear()
    tidy(db)
    finish_merges(db)
    return report


def _downloads(db: Store) -> Path:
    """An embedded database keeps them on its own disk. Those for a server lie in the user's cache."""
    if "://" not in db.name:
        return Path(db.name) / "downloads"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "sidx" / f"downloads-{hashlib.sha256(db.name.encode()).hexdigest()[:12]}"


def _joining(archive: Archive, ledgers: Spans, base: int = 0) -> int:
    """The last checkpoint that the ledgers join on to. If there is none, the one that leaves the least to load."""
    joining = (last for run in reversed(list(ledgers)) if run.first - 1 <= (last := archive.last_until(run.last)))
    nearest = next(joining, archive.last_until(ledgers.last) if ledgers else archive.newest)
    # A short `--keep` moves the base of state past that one, and the base cannot go back.
    return archive.newest if nearest < base else nearest


def _require_same_history(db: Store, archive: Archive, checkpoint: Checkpoint) -> bool:
    """Compares the header with what the lake says of that ledger. Tells whether it says anything."""
    header, lake = checkpoint.header, Lake.read(db)
    near = lake.within(lake.headers.complete & Spans.between(header.ledger, header.ledger + 1))
    named = near.select(LEDGERS, f"if(ledger = {header.ledger}, hash_bytes, previous_hash_bytes)")
    hashes = {own for (own,) in db.rows(named, binary=True)}
    if hashes - {header.hash}:
        raise SourceError(
            f"{archive.name} has another ledger {header.ledger} than the lake: they are of different histories. "
            "Use an archive of the lake's network or, after a network reset, a new database"
        )
    if not hashes and not checkpoint.names_network:
        raise SourceError(
            f"{archive.name} does not name its network, so only the lake can prove that it is the right one. "
            f"Ingest ledger {header.ledger} or {header.ledger + 1} first"
        )
    return bool(hashes)


class _Load:
    """One thread unzips and hashes, this one merges, and others insert. Each waits for the next, to bound memory."""

    def __init__(
        self, db: Store, archive: Archive, checkpoint: Checkpoint, options: SourceOptions, progress: Progress | None
    ) -> None:
        self._db, self._archive, self._checkpoint = db, archive, checkpoint
        self._stop, self._progress = options.stop, progress
        self._total, self._done = sum(map(archive.size, checkpoint.buckets)), 0
        self._base, self._merger = BaseWriter(db, checkpoint.header.ledger), BucketMerger(db.passphrase)
        self._tables = {table.name: table for table in state_tables(db)}
        self._rows: dict[LakeTable, int] = dict.fromkeys(self._tables.values(), 0)
        self._inserts: deque[Future[None]] = deque()
        self._started: float | None = time.monotonic() if self._total >= LONG_JOB_BYTES else None

    def run(self) -> SnapshotReport:
        header = self._checkpoint.header
        try:
            self._fill()
            # Again, since a follower may have reached the checkpoint meanwhile.
            is_linked = _require_same_history(self._db, self._archive, self._checkpoint)
        except SidxError:
            with leaving_for_later("delete the rows of a snapshot that failed"):
                self._base.discard()
            raise
        self._base.commit(self._rows, as_context(header.ledger, header.hash, header.previous_hash))
        return SnapshotReport(header, is_linked, True, +self._merger.entries, self._merger.stroops)

    def _fill(self) -> None:
        buckets = self._checkpoint.buckets
        with (
            ThreadPoolExecutor(INSERTS_AT_ONCE) as self._inserters,
            ThreadPoolExecutor(1) as self._unzipper,
            self._archive.files.reading([bucket.path for bucket in buckets]),
        ):
            for place, bucket in enumerate(buckets, 1):
                is_oldest = place == len(buckets) or buckets[place].is_hot != bucket.is_hot
                self._merger.start_bucket(bucket.is_hot, is_oldest)
                self._merge(bucket)
            self._flush(1)
            for insert in self._inserts:
                insert.result()

    def _merge(self, bucket: Bucket) -> None:
        with closing(self._ahead(self._archive.contents(bucket, self._count))) as pieces:
            try:
                for piece in pieces:
                    self._merger.add(piece)
                    self._flush(FLUSH_BYTES)
                self._merger.end_bucket()
            except WireError as error:
                deque(pieces, 0)  # If the bucket is damaged, its end says so.
                raise SourceError(
                    f"{self._archive.name}: {bucket.path} is as ledger {self._checkpoint.header.ledger} names it, "
                    f"but {error}. It may be of a newer protocol: upgrade stellar-sdk"
                ) from None

    def _ahead(self, pieces: Iterator[bytes]) -> Generator[bytes, None, None]:
        coming = self._unzipper.submit(next, pieces, None)
        while (piece := coming.result()) is not None:
            if self._stop.is_set():
                raise SourceStoppedError(f"stopped while reading {self._archive.name}")
            coming = self._unzipper.submit(next, pieces, None)
            self._report()
            yield piece

    def _flush(self, at_least: int) -> None:
        for name, rows in self._merger.take(at_least):
            self._insert(self._tables[name], rows)

    def _insert(self, table: LakeTable, rows: "pyarrow.Table") -> None:
        while len(self._inserts) >= INSERTS_AT_ONCE:
            self._inserts.popleft().result()
        self._rows[table] += rows.num_rows
        storage = self._base.table_of(table)
        self._inserts.append(self._inserters.submit(insert_stamped, self._db, storage, rows, self._base.attempt))

    def _count(self, zipped_bytes: int) -> None:
        self._done += zipped_bytes

    def _report(self) -> None:
        if self._progress:
            self._progress(self._done >> 20, max(self._total, self._done) >> 20)
        if self._started and self._done and (seconds := time.monotonic() - self._started) > _SAMPLE_SECONDS:
            self._started = None
            logger.info(
                "%s of buckets to load: about %s and %s of disk, judging by %s of them",
                rough_size(self._total),
                rough_duration(seconds * self._total / self._done),
                rough_size(self._total * _DISK_FOR_A_ZIPPED_BYTE),
                rough_size(self._done),
            )
