"""Statements that ClickHouse would otherwise run with far more memory than their rows need."""

from sidx import I128, U32, U64, Bytes, Contracts, Either, Maybe, Protocol, Row, String, Xdr
from sidx.projector import chunks, job
from sidx.testing import builders as b
from tests.projector.market import LISTED_POOL, market, swap


class Seen(Row, table="shapes_seen"):
    kind = U32()


def load_copies(lake, events, copies):
    """The events in ledger 100 and again in each of the next, with an excerpt's commit over them all."""
    last = 100 + copies - 1
    lines = [b.event_line(event, ledger, 1, 0, n) for ledger in (100, last) for n, event in enumerate(events)]
    lake.load_excerpt(*lines)
    lake.db.command(
        "INSERT INTO _soroban_events SELECT event.* REPLACE (toUInt32(number) AS ledger) "
        f"FROM (SELECT * FROM _soroban_events WHERE ledger = 100) AS event, numbers(101, {copies - 2}) AS copy"
    )


def test_a_shape_that_is_only_checked_takes_little_memory(lake, monkeypatch):
    bodies = [1, {"amount": 1, "memo": b.string("x")}, {"amount": 1, "other": 2}]
    load_copies(lake, [b.event(LISTED_POOL, "pay", data=body) for body in bodies], 10_000)
    shape = Either(I128, {"amount": I128, "memo": Maybe(Either(String, U64, Bytes, Xdr)), ...: ...})
    parser = Contracts("pool", pubnet=[LISTED_POOL]).event("pay", data=shape, set={Seen.kind: 1})
    monkeypatch.setitem(job.SETTINGS, "max_memory_usage", 150_000_000)
    assert lake.backfill(Protocol("shapes", parsers=[parser])).rows == {"shapes_seen": 30_000}


def test_a_dense_stretch_of_a_long_range_is_still_cut_into_chunks(lake, monkeypatch):
    """Finding failures holds a set of all that a chunk decoded, which over a whole range would take gigabytes."""
    load_copies(lake, [swap(1), swap(2), b.event(LISTED_POOL, "surprise")], 6000)
    lake.load_excerpt(b.event_line(swap(3), 60_000_000, 1, 0, 0))
    monkeypatch.setattr(chunks, "CHUNK_INPUTS", 6000)
    steps = []
    report = lake.backfill(market(immutable=True), progress=lambda done, _: steps.append(done))
    assert (report.rows["market_swaps"], report.failures) == (12_001, 6000)
    assert len(steps) == 4
