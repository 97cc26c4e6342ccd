"""What the oracles take from calls and storage, on real ledgers and on ledgers rebuilt from real arguments and keys."""

import json

import pytest
from stellar_sdk import scval, xdr

from sidx.testing import builders as b
from sidx.testing import decode
from tests.shared import EVENTS, LEDGERS, SHARED, needs_shared

pytestmark = needs_shared

# These accepted fewer feeds than they requested, and their storage changes were not recorded.
UNNAMED = {59258375, 60104689}


def samples(path):
    return {sample["ledger"]: sample for sample in map(json.loads, path.read_text().splitlines())}


def values(texts):
    return [xdr.SCVal.from_xdr(text) for text in texts]


def rebuilt(sample):
    """The sample's operation. Only the keys of its changes are known, so the values are the event's items."""
    adapter, body = sample["contractId"], xdr.SCVal.from_xdr(sample["value"])
    items = scval.from_vec(scval.from_struct(xdr.SCVal.from_xdr_bytes(scval.from_bytes(body)))["updated_feeds"])
    keys = [xdr.LedgerKey.from_xdr(text).contract_data.key for text in sample.get("_changedKeys", [])]
    calls = [b.call(adapter, "write_prices", *values(sample["_opArgs"]))] if "_opArgs" in sample else []
    changes = [b.storage(adapter, key, before=0, after=items[0]) for key in keys]
    return b.transaction(*calls, b.event(adapter, *values(sample["topic"]), data=body), *changes)


def test_redstone_samples_are_named_where_their_calls_and_changes_decide():
    found = samples(EVENTS / "redstone.jsonl")
    decoded = decode("redstone", *map(rebuilt, found.values()))

    assert decoded.pick("redstone_batches", "feed_ids") == [
        sample["_expect"].get("feed_ids", []) for sample in found.values()
    ]
    assert decoded.pick("redstone_prices", "feed_id", "price") == [
        (None if ledger in UNNAMED else update["feed_id"], int(update["price"]))
        for ledger, sample in found.items()
        for update in sample["_expect"]["updates"]
    ]
    assert decoded.failures == []


@pytest.fixture(scope="module")
def real():
    files = [path for ledger in (53312000, 63092985) for path in (LEDGERS / "pubnet").glob(f"*--{ledger}.*")]
    return decode(["redstone", "reflector"], files)


def test_a_real_redstone_price_is_named_and_shown_once(real):
    sample = samples(EVENTS / "redstone.jsonl")[63092985]
    [update] = sample["_expect"]["updates"]
    expected = [(sample["txHash"], update["feed_id"], int(update["price"]))]

    assert real.pick("redstone_prices", "tx_hash", "feed_id", "price") == expected
    assert real.pick("redstone_stored_prices", "tx_hash", "feed_id", "price") == expected
    assert real.pick("oracle_prices", "protocol").count("redstone") == 1


def test_a_real_reflector_call_is_named_by_its_instance(real):
    sample = samples(SHARED / "data" / "calls" / "reflector.jsonl")[53312000]
    expected = sample["_expect"]

    assert real.pick("reflector_prices", "tx_hash", "timestamp_ms", "asset_index", "asset", "price") == [
        (sample["txHash"], int(expected["timestamp_ms"]), int(each["asset_index"]), each["asset"], int(each["price"]))
        for each in expected["updates"]
    ]
    assert real.failures == []
