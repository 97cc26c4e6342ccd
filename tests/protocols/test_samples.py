"""Every built-in plugin against the real samples, whose values were decoded by another implementation."""

import json
from collections import defaultdict

import pytest

from sidx.testing import decode
from tests.shared import EVENTS, LEDGERS, needs_shared

pytestmark = needs_shared

SAMPLED = sorted(path.stem for path in EVENTS.glob("*.jsonl"))
LOOKALIKES = sorted((EVENTS / "lookalike").glob("*.jsonl"))

# An event file holds no calls and no storage. The plugins' own tests rebuild these samples as ledgers.
FROM_CALLS = {"feed_id", "feed_ids"}
# Of Blend's seven fills, four are of interest and bad-debt auctions.
SIZES = {"blend": {"blend_auction_fills": 7, "blend_liquidations": 3}}


def samples(*paths):
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


def position(sample):
    return sample["ledger"], sample["txHash"], sample["operationIndex"], int(sample["id"].partition("-")[2])


def rows_by_position(rows):
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["ledger"], row["tx_hash"], row["op_index"], row["event_index"]].append(row)
    return grouped


def leaves(value):
    """The samples write numbers as text. A map's keys are values too, unless they are the names of fields."""
    if isinstance(value, dict):
        return [leaf for key, item in value.items() for leaf in [key] * (len(str(key)) == 56) + leaves(item)]
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [] if value is None else [str(value)]


def expected_values(sample):
    def without_calls(value):
        if isinstance(value, dict):
            return {key: without_calls(item) for key, item in value.items() if key not in FROM_CALLS}
        return list(map(without_calls, value)) if isinstance(value, list) else value

    return without_calls(sample["_expect"]) if "_opArgs" in sample else sample["_expect"]


def faults(expected, rows):
    """Column names may differ from the sample's, so all values are sought, and by name where the name is a column.

    A column `canonical_NAME` holds what the event sent, where NAME is scaled to its token.
    """
    held = set(leaves([list(row.values()) for row in rows]))
    found = [f"{name}: no {value}" for name, item in expected.items() for value in leaves(item) if value not in held]
    for name, item in expected.items():
        named = [row.get(f"canonical_{name}", row[name]) for row in rows if name in row]
        if named and not is_nested(item) and leaves(item) not in [leaves(named), *map(leaves, named)]:
            found.append(f"{name}: {named} for {item}")
    return found


def is_nested(value):
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, dict) for item in value))


def sample_faults(sample, rows):
    here = position(sample)
    if sample.get("_foreign"):
        return ["a look-alike gave a row"] * (here in rows)
    # The steps of a sequence share the row of its anchor.
    candidates = [rows[here]] if here in rows else [found for place, found in rows.items() if place[:3] == here[:3]]
    return min((faults(expected_values(sample), found) for found in candidates), key=len, default=["no row"])


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLED)
def test_each_sample_gives_its_values_and_each_lookalike_nothing(name):
    decoded = decode(name, EVENTS / f"{name}.jsonl", LOOKALIKES)
    own = [row for table in decoded if table.startswith(f"{name}_") for row in decoded[table]]
    rows = rows_by_position(row for row in own if {"tx_hash", "op_index", "event_index"} <= row.keys())
    lines = samples(EVENTS / f"{name}.jsonl")

    found = [(number, sample["_name"], sample_faults(sample, rows)) for number, sample in enumerate(lines, 1)]
    assert [each for each in found if each[2]] == []
    assert not rows.keys() & set(map(position, samples(*LOOKALIKES)))
    assert decoded.pick("decode_failures", "ledger", "event_index", "reason") == []
    assert {view: len(decoded[view]) for view in SIZES.get(name, {})} == SIZES.get(name, {})


@pytest.mark.long
def test_the_real_ledgers_give_every_aquarius_trade_and_no_failure(sidx):
    sidx("ingest", str(LEDGERS / "pubnet"))
    sidx("plugin", "backfill", "--all")

    assert sidx.rows("SELECT toUInt32(count()) FROM dex_trades WHERE protocol = 'aquarius'") == [(19,)]
    assert sidx.rows("SELECT plugin, contract_id, reason, count() FROM decode_failures GROUP BY ALL") == []
