"""Small synthetic lakes for tests of ingest."""

from sidx.chains.stellar.sources import open_sources
from sidx.ranges import Span, Spans
from sidx.sources import ALL_LEDGERS, LedgerObject, LedgerSource, SourceOptions
from sidx.testing import builders as b

TOKEN = b.contract("token")


def chain_of(count, first=100, seed=0, **options):
    """Ledgers with one event each, whose data is the ledger's number."""
    chain = b.Chain(first=first, seed=seed, **options)
    for sequence in range(first, first + count):
        chain.add(b.event(TOKEN, "tick", data=sequence))
    return chain


def busy_chain(count, seed=0, meta=4):
    """Ledgers from 100 on, each with a row for every table: a call, an event, a fee, a change and a sighting."""
    chain = b.Chain(first=100, seed=seed)
    effects = b.call(TOKEN, "pay", 1), b.event(TOKEN, "paid", data=2), b.storage(TOKEN, "key", before=1, after=2)
    for _ in range(count):
        chain.add(b.transaction(*effects, b.sighting(TOKEN, b.wasm_hash(1)), fee=100, meta=meta))
    return chain


class MemorySource(LedgerSource):
    """`failures` maps a ledger to the errors that reading it raises, one a read."""

    name = "memory"

    def __init__(self, ledgers, failures=None):
        self.batches = {ledger.sequence: b.batch_bytes([ledger]) for ledger in ledgers}
        self.failures = failures or {}
        self.reads = []

    def available(self, within=ALL_LEDGERS):
        return Spans.of(self.batches) & Spans([within])

    def objects(self, span):
        for ledger in range(span.first, span.last + 1):
            yield LedgerObject(f"object {ledger}", Span(ledger, ledger), lambda ledger=ledger: self.read(ledger))

    def read(self, ledger):
        self.reads.append(ledger)
        if self.failures.get(ledger):
            raise self.failures[ledger].pop()
        return self.batches[ledger]


def opened(db, *paths):
    return open_sources([str(path) for path in paths], db.passphrase, SourceOptions())


def event_ledgers(db):
    """The ledger of each visible event."""
    return [ledger for (ledger,) in db.rows("SELECT ledger FROM soroban_events ORDER BY ledger")]
