"""A snapshot of a synthetic archive whose entries are mixed as pubnet's are."""

import gzip
import hashlib
import json
import shutil
import time
import zlib

import numpy as np
from stellar_sdk import xdr

from sidx.testing import builders as b
from tests.benchmarks.harness import Line, cached, figure, memory, require
from tests.support import archives

CHECKPOINT = 63_099_967
BUCKET_SHARES = (0.6, 0.2, 0.1, 0.06, 0.04)
"""Of the entries, those that each bucket creates, oldest first."""
UPDATED, DELETED = 0.5, 0.1
"""For each entry that a newer bucket creates, how many of the oldest bucket's it writes again, or deletes."""
ASSETS, CONTRACTS = 300_000, 100_000

_KEY, _OTHER, _AMOUNT = b.account("key"), b.account("other"), 0x0102030405060708


def snapshot(bench):
    def load(entries):
        archive = cached(f"archive-{entries}", lambda folder: _write_archive(folder, entries))
        shutil.rmtree(bench.db, ignore_errors=True)
        return archive, bench.sidx("snapshot", archive)

    load(1000)  # This compiles the reader.
    (_, tenth), (archive, run) = (load(bench.scaled(size)) for size in (1_000_000, 10_000_000))
    truth = json.loads((archive / "truth.json").read_text())
    [found] = bench.rows("SELECT count(), sum(after) FROM _base_balance_changes")
    require("count and sum of balances", list(map(int, found)), truth["balances"])
    require("count of stored values", bench.count("_base_contract_storage"), truth["contract_data"])
    [(disk,)] = bench.rows("SELECT sum(bytes_on_disk) FROM system.parts WHERE active")
    count, zipped = truth["entries"], sum(path.stat().st_size for path in archive.rglob("bucket-*"))
    others = f"gunzip and SHA-256 alone: {figure(count / _unzip(archive))}; stellar-sdk: {figure(_sdk_rate(archive))}"
    job = f"Snapshot of {count:,} entries, from {truth['records']:,} records"
    yield Line(job, count / run.seconds, "entries/s", at_least=500_000, baseline=f"on one core, {others}")
    yield memory(run, at_most=2000)
    yield Line("… memory for ten times the work", run.megabytes / tenth.megabytes, "x")
    yield Line("… on disk", int(disk) / count, "B/entry", baseline=f"the zipped buckets: {figure(zipped / count)}")


def _unzip(archive):
    started = time.process_time()
    for path in archive.rglob("bucket-*"):
        digest, stream = hashlib.sha256(), zlib.decompressobj(31)
        with path.open("rb") as file:
            while piece := file.read(1 << 20):
                digest.update(stream.decompress(piece))
    return time.process_time() - started


def _sdk_rate(archive):
    with gzip.open(next(archive.rglob("bucket-*"))) as file:
        records = [each for _ in range(5000) if (each := file.read(int.from_bytes(file.read(4)) % 2**31))]
    started = time.process_time()
    for record in records:
        xdr.BucketEntry.from_xdr_bytes(record)
    return len(records) / (time.process_time() - started)


class _Kind:
    """The records of one type, as rows of bytes: a model, with random bytes in the place of its marked fields."""

    def __init__(self, share, data, key_size=0):
        entry = xdr.LedgerEntry(xdr.Uint32(0), data, xdr.LedgerEntryExt(0))
        self.share, self.key_size = share, key_size
        self.model = archives.framed(archives.INIT.to_bytes(4) + entry.to_xdr_bytes())
        self.type, self._amount = data.type, self.model.find(_AMOUNT.to_bytes(8))

    def records(self, count, rng):
        rows = np.tile(np.frombuffer(self.model, np.uint8), (count, 1))
        keys = _random(rng, count)
        if self.type == xdr.LedgerEntryType.TRUSTLINE:
            # An account has three trustlines, which differ in their code's last letter.
            keys, rows[:, self.model.find(b"USDC") + 3] = keys[np.arange(count) // 3], 65 + np.arange(count) % 3
        self._fill(rows, _raw(_KEY), keys)
        for marker, choices in ((_raw(_OTHER), ASSETS // 3), (_raw(b.contract("token")), CONTRACTS)):
            # A few are very common, and most are rare.
            chosen = (choices ** rng.random(count)).astype(int)
            chosen = np.sort(chosen) if self.type == xdr.LedgerEntryType.CONTRACT_DATA else chosen
            self._fill(rows, marker, _random(np.random.default_rng(choices), choices)[chosen])
        return self.rewritten(rows, rng, archives.INIT)

    def rewritten(self, rows, rng, tag):
        rows = rows.copy()
        rows[:, 7], rows[:, 8:12] = tag, _bytes(rng.integers(2, CHECKPOINT, len(rows)), ">u4")
        self._fill(rows, _AMOUNT.to_bytes(8), _bytes(2 ** (rng.random(len(rows)) * 36), ">i8"))
        return rows

    def tombstones(self, rows):
        head = archives.framed(archives.DEAD.to_bytes(4) + bytes(4 + self.key_size))[:8]
        return np.hstack([np.tile(np.frombuffer(head, np.uint8), (len(rows), 1)), rows[:, 12 : 16 + self.key_size]])

    def total(self, rows):
        return int(rows[:, self._amount : self._amount + 8].copy().view(">i8").sum()) if self.key_size else 0

    def _fill(self, rows, marker, values):
        if (at := self.model.find(marker)) >= 0:
            rows[:, at : at + len(marker)] = values


def _random(rng, count):
    return np.frombuffer(rng.bytes(32 * count), np.uint8).reshape(count, 32)


def _bytes(numbers, kind):
    return numbers.astype(kind).view(np.uint8).reshape(len(numbers), np.dtype(kind).itemsize)


def _raw(address):
    return b.val(address).to_xdr_bytes()[-32:]


def _kinds():
    """The shares are those of pubnet's live list in August 2026, where offers and claimable balances give no row."""

    def created(changes):
        return changes.entries[0].created.data

    kinds, usdc = xdr.LedgerEntryType, b.asset("USDC", "other")
    account, line = (created(b.balance(_KEY, asset, after=_AMOUNT)) for asset in ("native", usdc))
    held = {"amount": _AMOUNT, "authorized": True, "clawback": False}
    key_hash, holder = xdr.Hash(_raw(_KEY)), account.account.account_id
    always = xdr.ClaimPredicate(xdr.ClaimPredicateType.CLAIM_PREDICATE_UNCONDITIONAL)
    claimable = xdr.ClaimableBalanceEntry(
        xdr.ClaimableBalanceID(xdr.ClaimableBalanceIDType.CLAIMABLE_BALANCE_ID_TYPE_V0, key_hash),
        [xdr.Claimant(xdr.ClaimantType.CLAIMANT_TYPE_V0, xdr.ClaimantV0(holder, always))] * 2,
        xdr.Asset.from_xdr_bytes(line.trust_line.asset.to_xdr_bytes()),
        xdr.Int64(_AMOUNT),
        xdr.ClaimableBalanceEntryExt(0),
    )
    return [
        _Kind(0.13, account, key_size=36),
        _Kind(0.39, line, key_size=80),
        _Kind(0.08, xdr.LedgerEntryData(kinds.CLAIMABLE_BALANCE, claimable_balance=claimable), key_size=36),
        _Kind(0.2, created(b.storage(b.contract("token"), ["Balance", _KEY], after=held))),
        _Kind(0.2, xdr.LedgerEntryData(kinds.TTL, ttl=xdr.TTLEntry(key_hash, xdr.Uint32(CHECKPOINT + 100_000)))),
    ]


def _write_archive(folder, entries):
    folder.mkdir()
    rng, kinds, unused, names = np.random.default_rng(0), _kinds(), {}, []
    counts, totals, records = dict.fromkeys(kinds, 0), dict.fromkeys(kinds, 0), 0
    for share in BUCKET_SHARES:
        digest = hashlib.sha256(meta := archives.bucket_meta(23, False))
        with gzip.open(folder / "bucket.gz", "wb", 1) as file:
            file.write(meta)
            for kind in kinds:
                parts = new = [kind.records(int(entries * share * kind.share), rng)]
                if kind in unused:
                    edges = np.cumsum([int(len(new[0]) * each) for each in (UPDATED, DELETED * bool(kind.key_size))])
                    updated, deleted, unused[kind] = np.split(unused[kind], edges)
                    new = [*new, kind.rewritten(updated, rng, archives.LIVE)]
                    parts = [*new, kind.tombstones(deleted)]
                    counts[kind] -= len(updated) + len(deleted)
                    totals[kind] -= kind.total(updated) + kind.total(deleted)
                unused.setdefault(kind, new[0])
                counts[kind] += sum(map(len, new))
                totals[kind] += sum(map(kind.total, new))
                for part in filter(len, parts):
                    digest.update(part), file.write(part)
                    records += len(part)
        (path := folder / archives.path_of("bucket", digest.hexdigest(), "xdr.gz")).parent.mkdir(parents=True)
        (folder / "bucket.gz").rename(path)
        names.insert(0, digest.digest())
    empty = [bytes(32)] * 2 * archives.LEVELS
    lists = [[*empty[len(names) :], *names], empty]
    header = archives.sealed(b.Chain(first=CHECKPOINT).add().meta.v2.ledger_header, lists)
    archives.write_checkpoint(folder, b.PUBNET, [header], lists)
    balances = [sum(each[kind] for kind in kinds[:2]) for each in (counts, totals)]
    truth = {"entries": sum(counts.values()), "records": records, "balances": balances}
    (folder / "truth.json").write_text(json.dumps(truth | {"contract_data": counts[kinds[3]]}))
