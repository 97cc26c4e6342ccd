"""Synthetic history archives: a chain that keeps bucket lists as a validator does, and a loopback server for them."""

import gzip
import hashlib
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from stellar_sdk import xdr

from sidx.testing import builders as b

LEVELS = 11
LIVE, DEAD, INIT = 0, 1, 2
_Change = xdr.LedgerEntryChangeType


def sha256(*parts):
    return hashlib.sha256(b"".join(parts)).digest()


def framed(record):
    return (len(record) | 1 << 31).to_bytes(4) + record


def path_of(kind, digits, suffix):
    return f"{kind}/{digits[:2]}/{digits[2:4]}/{digits[4:6]}/{kind}-{digits}.{suffix}"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def bucket_meta(protocol, is_hot):
    list_type = (1).to_bytes(4) + int(is_hot).to_bytes(4) if protocol >= 23 else bytes(4)
    return framed((-1).to_bytes(4, signed=True) + protocol.to_bytes(4) + list_type)


def list_hash(names):
    """Of a list's buckets, two for each level."""
    return sha256(*(sha256(*names[at : at + 2]) for at in range(0, len(names), 2)))


def sealed(entry, lists):
    """A header that names the live list and, if there is one, the hot list."""
    hashes = [list_hash(names) for names in lists]
    entry.header.bucket_list_hash = xdr.Hash(sha256(*hashes) if len(hashes) > 1 else hashes[0])
    entry.hash = xdr.Hash(sha256(entry.header.to_xdr_bytes()))
    return entry


def write_checkpoint(folder, passphrase, headers, lists):
    """Everything but the buckets, whose names are given."""
    ledger = headers[-1].header.ledger_seq.uint32
    state = {"version": len(lists), "server": "synthetic", "currentLedger": ledger, "networkPassphrase": passphrase}
    for key, names in zip(("currentBuckets", "hotArchiveBuckets"), lists, strict=False):
        pending = {"state": 1, "output": "ee" * 32}
        state[key] = [
            {"curr": names[at].hex(), "next": pending, "snap": names[at + 1].hex()} for at in range(0, len(names), 2)
        ]
    records = b"".join(framed(header.to_xdr_bytes()) for header in headers)
    write(folder / path_of("ledger", f"{ledger:08x}", "xdr.gz"), gzip.compress(records))
    for path in (path_of("history", f"{ledger:08x}", "json"), ".well-known/stellar-history.json"):
        write(folder / path, json.dumps(state).encode())


def key_of(data):
    if each := data.account:
        return xdr.LedgerKey(data.type, account=xdr.LedgerKeyAccount(each.account_id))
    if each := data.trust_line:
        return xdr.LedgerKey(data.type, trust_line=xdr.LedgerKeyTrustLine(each.account_id, each.asset))
    if each := data.contract_data:
        return xdr.LedgerKey(
            data.type, contract_data=xdr.LedgerKeyContractData(each.contract, each.key, each.durability)
        )
    if each := data.contract_code:
        return xdr.LedgerKey(data.type, contract_code=xdr.LedgerKeyContractCode(each.hash))
    return xdr.LedgerKey(data.type, ttl=xdr.LedgerKeyTtl(data.ttl.key_hash))


class BucketList:
    """Each bucket maps a key's XDR to a tag and the XDR that follows it. A level spills four times as seldom."""

    def __init__(self):
        self.buckets = [{} for _ in range(2 * LEVELS)]
        self.entries = {}

    def put(self, key, entry, tag):
        self._merge(self.buckets[0], {key: (tag, entry)})
        self.entries[key] = entry

    def remove(self, key):
        if key in self.entries:
            self._merge(self.buckets[0], {key: (DEAD, key)})
        return self.entries.pop(key, None)

    def spill(self, ledger):
        for level in reversed(range(LEVELS - 1)):
            if ledger % (2 * 4**level) == 0:
                self._merge(self.buckets[2 * level + 2], self.buckets[2 * level + 1])
                self.buckets[2 * level : 2 * level + 2] = {}, self.buckets[2 * level]

    @staticmethod
    def _merge(older, newer):
        for key, (tag, body) in newer.items():
            below = older.pop(key, [None])[0]
            if (below, tag) != (INIT, DEAD):
                older[key] = (INIT if below == INIT else LIVE if (below, tag) == (DEAD, INIT) else tag), body

    def files(self, meta):
        return [
            meta + b"".join(framed(tag.to_bytes(4) + body) for _, (tag, body) in sorted(bucket.items()))
            if bucket
            else b""
            for bucket in self.buckets
        ]


@dataclass
class Network(b.Chain):
    """A chain whose checkpoints name the state that its operations and evictions have left."""

    frequency: int = 64
    live: BucketList = field(default_factory=BucketList)
    hot: BucketList = field(default_factory=BucketList)
    checkpoints: dict = field(default_factory=dict)
    """By ledger, the files of each list's buckets."""

    def add(self, *parts):
        ledger = super().add(*parts)
        meta = ledger.meta.v2 or ledger.meta.v1
        self.live.spill(ledger.sequence), self.hot.spill(ledger.sequence)
        for operation in (each for tx in ledger.transactions if tx.successful for each in tx.operations):
            for change in operation.changes.ledger_entry_changes:
                self._apply(change, ledger.sequence)
        for key in meta.evicted_keys:
            entry = self.live.remove(key.to_xdr_bytes())
            if key.contract_code or (key.contract_data and key.contract_data.durability.value):
                self.hot.put(key.to_xdr_bytes(), entry, LIVE)
        if (ledger.sequence + 1) % self.frequency == 0:
            lists = [self.live, self.hot] if self.protocol >= 23 else [self.live]
            files = [each.files(bucket_meta(self.protocol, each is self.hot)) for each in lists]
            self.checkpoints[ledger.sequence] = files
            self._built[-1] = replace(ledger, hash=sealed(meta.ledger_header, _names(files)).hash.hash.hex())
        return self[-1]

    def add_until(self, last, effects=None):
        """`effects` has the parts of some of those ledgers."""
        for sequence in range(self.first + len(self), last + 1):
            self.add(*(effects or {}).get(sequence, ()))
        return self

    def between(self, first, last):
        return [ledger for ledger in self if first <= ledger.sequence <= last]

    def write_archive(self, folder):
        for ledger, files in self.checkpoints.items():
            for content in (content for each in files for content in each if content):
                write(folder / path_of("bucket", sha256(content).hex(), "xdr.gz"), gzip.compress(content))
            metas = [each.meta.v2 or each.meta.v1 for each in self.between(ledger - 1, ledger)]
            write_checkpoint(folder, self.passphrase, [meta.ledger_header for meta in metas], _names(files))
        return folder

    def bucket_paths(self, ledger):
        """Those of the live list, newest first."""
        return [path_of("bucket", sha256(each).hex(), "xdr.gz") for each in self.checkpoints[ledger][0] if each]

    def _apply(self, change, ledger):
        if change.type == _Change.LEDGER_ENTRY_REMOVED:
            self.live.remove(change.removed.to_xdr_bytes())
        elif entry := change.created or change.updated or change.restored:
            key = key_of(entry.data).to_xdr_bytes()
            self.hot.remove(key)
            self.live.put(
                key, ledger.to_bytes(4) + entry.to_xdr_bytes()[4:], LIVE if key in self.live.entries else INIT
            )


def _names(lists):
    return [[sha256(content) if content else bytes(32) for content in files] for files in lists]


class ArchiveServer(ThreadingHTTPServer):
    """`cuts` gives, by path, after how many bytes each of its next replies is dropped."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.url = folder, f"http://127.0.0.1:{self.server_port}/archive"
        self.cuts, self.takes_ranges, self.on_cut = {}, True, lambda: None
        self.sent = []
        """The path, the first byte and the length of each reply to a GET."""


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._head()

    def do_GET(self):
        path, start, body = self._head()
        cuts = self.server.cuts.get(path)
        sent = body[: cuts.pop(0)] if cuts else body
        self.server.sent.append((path, start, len(sent)))
        self.wfile.write(sent)
        if sent != body:
            self.server.on_cut()

    def _head(self):
        path = self.path.partition("?")[0].removeprefix("/archive/")
        file, wanted = self.server.folder / path.lstrip("/"), self.headers.get("Range")
        start = int(wanted.removeprefix("bytes=").rstrip("-")) if wanted and self.server.takes_ranges else 0
        body = file.read_bytes()[start:] if file.is_file() else b""
        self.send_response(404 if not file.is_file() else 206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return path, start, body

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder):
    with ArchiveServer(folder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
