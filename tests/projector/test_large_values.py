"""Values of 64 KB, wide and deep, and operations of thousands of events.

Nothing is timed. Copying a value for each of its parts would pass the limit on memory, or take hours.
"""

import pytest
from stellar_sdk import scval

from sidx import (
    I128,
    U32,
    Address,
    Array,
    Contracts,
    Each,
    Either,
    Entries,
    Maybe,
    Nearest,
    Nested,
    Protocol,
    Repeated,
    Rest,
    Row,
    Sequence,
    String,
    Xdr,
)
from sidx.projector import job
from sidx.testing import builders as b
from sidx_decoders.stellar.scval.wire import words
from tests.patterns.generated import to_map

SIZE = 64 * 1024
POOL, TWIN, ROUTER = map(b.contract, range(3))
pool, router = Contracts("pool", pubnet=[POOL, TWIN]), Contracts("router", pubnet=[ROUTER])
VOID, SEVEN = scval.to_void(), b.u32(7)


@pytest.fixture(autouse=True)
def _little_memory(monkeypatch):
    monkeypatch.setitem(job.SETTINGS, "max_memory_usage", 150_000_000)


class Seen(Row, table="large_seen"):
    found = U32()
    texts = Array(String())
    size = U32(sql="length(texts)")


class Item(Row, table="large_items"):
    found = U32()
    place = U32()


class Field(Row, table="large_fields"):
    found = U32()


@pytest.mark.slow
def test_wide_and_deep_values(lake):
    wide = to_map([*((b.u32(key), b.val([])) for key in range(SIZE // 20)), (b.val("z"), SEVEN)])
    voids, texts = [VOID] * (SIZE // 4), [b.string("\0\0\0\x0e")] * (SIZE // 12)
    deep = words(16, 1, 2) + words(16, 1, 1) * (SIZE // 12) + words(1) + SEVEN.to_xdr_bytes()
    cases = {
        "open": ({"z": Seen.found, ...: ...}, wide),
        "skipped": ([Xdr, Seen.found], [voids, SEVEN]),
        "deep": (Nested([Xdr, Seen.found]), deep),
        "entries": ([Entries(Either(U32, "z"), Xdr), Seen.found], [wide, SEVEN]),
        "followed": ([Each(Seen.texts), Seen.found], [texts, SEVEN]),
        "last": ([Seen.found, Rest(Seen.texts)], [SEVEN, *texts]),
        "nested": ([Each(Each(Either(None, Address))), Seen.found], [[[VOID] * 20] * (SIZE // 92), SEVEN]),
        "more": ([[None, ...], Seen.found], [voids, SEVEN]),
        "items": ([Each(Either(None, String), index=Item.place), Item.found], [voids, SEVEN]),
    }
    parsers = [pool.event(name, data=shape) for name, (shape, _) in cases.items()]
    events = [b.event(POOL, name, data=value) for name, (_, value) in cases.items()]
    sql = """SELECT position, scval_u32(scval_field(body_xdr, 'z')) + length(topics_xdr) AS found FROM events
        WHERE length(scval_items(topics_xdr[2])) > 1"""
    parsers += [pool.event("topics", Rest(Either(None, String)), data=Seen.found), pool.select(Field, "own", sql=sql)]
    events += [b.event(POOL, "topics", *voids, data=SEVEN), b.event(POOL, "own", voids, data=wide)]
    lake.chain.add(*events, b.event(POOL, "unknown", *voids))
    lake.load()
    lake.backfill(Protocol("large", parsers=parsers))
    assert lake.rows("large_seen", "found, size") == [(7, 0)] * 4 + [(7, len(texts))] * 2 + [(7, 0)] * 3
    assert lake.rows("large_items", "place, found") == [(place, 7) for place in range(len(voids))]
    assert lake.rows("large_fields", "found") == [9]
    assert lake.rows("decode_failures", "reason, length(topics_xdr)") == [("unknown_event", len(voids) + 1)]


class Trade(Row, table="large_trades"):
    opened = I128(optional=True)
    sold = I128()
    fees = Array(I128())
    bought = I128()
    noted = I128(optional=True)
    routed = I128(optional=True)
    hops = Array(I128())
    user = I128(optional=True)
    argument = I128(optional=True)


def test_thousands_of_sequences_in_one_operation(lake):
    def say(emitter, name, number):
        return b.event(emitter, name, data=number)

    effects, rows = [b.call(POOL, "trade", -1)], []
    for number in range(SIZE // 100):
        emitter, is_odd = [POOL, TWIN, POOL][number % 3], number % 2
        fees, hops = list(range(200 if number == 5 else number % 4)), [number, -number][: number % 3]
        effects += [say(ROUTER, "routed", number), say(emitter, "open", number)] * is_odd
        effects += [say(emitter, "sell", number), *(say(emitter, "fee", fee) for fee in fees)]
        effects += [say(emitter, "buy", number), *(say(ROUTER, "hop", hop) for hop in hops)]
        effects += [say(POOL, "note", number)] * is_odd
        odd, is_called = number if is_odd else None, emitter == POOL
        rows.append((odd, number, fees, number, odd if is_called else None, odd, hops, 9, -1 if is_called else None))
    lake.chain.add(b.transaction(*effects, say(ROUTER, "user", 9)))
    lake.load()
    parser = Sequence(
        Maybe(router.event("routed", data=Trade.routed)),
        Maybe(pool.event("open", data=Trade.opened)),
        pool.event("sell", data=Trade.sold),
        Repeated(pool.event("fee", data=Trade.fees)),
        pool.event("buy", data=Trade.bought),
        Maybe(Nearest(pool.event("note", data=Trade.noted))),
        Repeated(router.event("hop", data=Trade.hops)),
        Maybe(Nearest(router.event("user", data=Trade.user), shared=True)),
        Maybe(pool.call("trade", Trade.argument)),
    )
    lake.backfill(Protocol("large", parsers=[parser]))
    assert lake.rows("large_trades", "opened, sold, fees, bought, noted, routed, hops, user, argument") == rows
