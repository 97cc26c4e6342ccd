"""Runs the examples of the page on markets."""

import tomllib
from decimal import Decimal

import pytest

from sidx import Indexer
from sidx.testing import builders as b
from sidx.testing import decode
from sidx_reflector import fixtures as reflector
from sidx_sdex import fixtures
from tests.docs.blocks import blocks
from tests.markets.booth import XLM


@pytest.mark.slow
def test_the_examples_run():
    chain = fixtures.ledgers()
    now = int(chain[-1].close_time.timestamp()) * 1000
    chain.add(reflector.update(reflector.CEX, now, {"XLM": 25 * 10**12, "BTC": 10**19}))
    chain.add(b.fill("native", 10**8, fixtures.TEA, 1), b.fill(fixtures.TEA, 1, b.asset("JAM"), 1))
    decoded, page = decode(["sdex", "reflector"], chain), blocks("markets.md")
    trades, prices, candles, activity = (block.text for block in page if block.language == "sql")
    assert decoded.query(trades) == [("sdex", 5, Decimal("42.5"), 1)]
    assert [row[:3] for row in decoded.query(prices)] == [("reflector", XLM, 0.25)]
    assert [row[1:] for row in decoded.query(candles)] == [(0.25, 0.25, 0.24, 0.24, 150, 2, False)]
    assert [row.role for row in decoded.query(activity, {"who": fixtures.BOB})] == ["maker", "trader"]

    [settings] = (tomllib.loads(block.text) for block in page if block.language == "toml")
    with Indexer(decoded.location, **settings) as indexer:
        indexer.writer()
        assert sorted(row.price for row in indexer.query(prices)) == [0.25, 100_000]
