"""What the tests of `--only` ask of a node and of a database."""

from sidx.registry import Registry
from sidx.testing import builders as b
from tests.operations.histories import FACTORY
from tests.support.market import CODE

STRANGER, LATE = b.contract("stranger"), b.contract("late pool")


def asked(node, method):
    return [request["params"] for request in node.requests if request["method"] == method]


def grow(node, *ledgers):
    node.ledgers = node.ledgers | {ledger.sequence: ledger.meta.to_xdr_bytes() for ledger in ledgers}


def through(db):
    return dict(db.rows("SELECT * FROM complete_through"))


def emitters(db):
    return dict(db.rows("SELECT contract_id, count() FROM soroban_events GROUP BY ALL"))


def problems(indexer):
    return [(each.subject, str(each.kind), str(each.span)) for each in indexer.validate().problems]


def make(pool, code=CODE["v1"]):
    return b.transaction(b.deployment(pool, code), b.event(FACTORY, "pool", "usd", data=pool))


def install(indexer, *protocols):
    indexer.registry = Registry()
    for protocol in protocols:
        indexer.registry.add(protocol)
