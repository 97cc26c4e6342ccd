"""Every event of a watched contract is decoded, declared ignorable, or in decode_failures."""

import random

import pytest

from sidx import I128, Contracts, Protocol, Row
from sidx.projector import chunks
from sidx.testing import builders as b
from tests.patterns.generated import any_value
from tests.projector.market import LISTED_POOL, OTHER_CODE, STRANGER, V1, market


def random_event(rng, number):
    """An event, and what must become of it."""
    junk = b.val([any_value(rng), any_value(rng), any_value(rng)])
    return rng.choice(
        [
            (b.event(LISTED_POOL, "swap", data=number), "row"),
            (b.event(LISTED_POOL, "move", data=[number, -number]), "row"),
            (b.event(LISTED_POOL, "ping", *[junk] * rng.randrange(6), data=junk), None),
            (b.event(STRANGER, "swap", data=number), None),
            (b.event(LISTED_POOL, "swap", data=junk), "wrong_shape"),
            (b.event(LISTED_POOL, "swap", junk, data=number), "wrong_shape"),
            (b.event(LISTED_POOL, b.string("swap"), data=number), "unknown_event"),
            (b.event(LISTED_POOL, *[junk] * rng.randrange(6), data=number), "unknown_event"),
        ]
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_each_event_is_accounted_for_once(lake, monkeypatch, seed):
    rng, fates = random.Random(seed), {}
    monkeypatch.setattr(chunks, "CHUNK_INPUTS", rng.choice([40, 1000]))
    for ledger in range(100, 110):
        events = [random_event(rng, number) for number in range(12)]
        lake.chain.add(b.transaction(*(event for event, _ in events)))
        fates |= {(ledger, index): fate for index, (_, fate) in enumerate(events) if fate}
    lake.load()
    lake.backfill(market(immutable=True))
    found = lake.rows("decode_failures", "ledger, event_index, reason")
    found += [
        (*row, "row") for table in ("market_swaps", "market_moves") for row in lake.rows(table, "ledger, event_index")
    ]
    assert sorted(found) == sorted((*position, fate) for position, fate in fates.items())


def test_a_failure_keeps_the_raw_event(lake):
    lake.chain.add(b.event(LISTED_POOL, "swap", 1, 2, 3, 4, data=b"\xff"))
    lake.load()
    lake.backfill(market())
    [(plugin, topics, body)] = lake.db.rows("SELECT plugin, topics_xdr, body_xdr FROM decode_failures", binary=True)
    assert (plugin, body) == (b"market", b.val(b"\xff").to_xdr_bytes())
    assert topics == [b.val(topic).to_xdr_bytes() for topic in ("swap", 1, 2, 3, 4)]


def test_an_instance_is_a_failure_only_under_unlisted_code(lake):
    class Fee(Row, table="settings_fees"):
        fee = I128()

    pool = Contracts("pool", pubnet=[LISTED_POOL], wasm=[V1])
    lake.chain.add(b.instance_storage(LISTED_POOL, V1, {}, {"admin": STRANGER}))
    lake.chain.add(b.instance_storage(LISTED_POOL, V1, {}, {"fee": 3}))
    lake.chain.add(b.transaction(b.call(LISTED_POOL, "upgrade"), b.upgrade(LISTED_POOL, V1, OTHER_CODE)))
    lake.chain.add(b.instance_storage(LISTED_POOL, OTHER_CODE, {}, {"fee": 4}))
    lake.load()
    lake.backfill(Protocol("settings", parsers=[pool.instance({"fee": Fee.fee})]))
    assert lake.rows("settings_fees", "fee") == [3]
    assert lake.rows("decode_failures", "ledger, input, reason") == [(103, "storage", "unknown_wasm")]
