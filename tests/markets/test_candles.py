"""`dex_candles`, and what the audits say of trades that the lake lacks."""

from collections import defaultdict
from datetime import timedelta
from decimal import Decimal
from itertools import product
from operator import itemgetter

import pytest
import zstandard
from stellar_sdk import scval, xdr

from sidx import PUBNET, Indexer, SidxError
from sidx.registry import Registry
from sidx.testing import builders as b
from sidx.testing import decode
from sidx_sdex import sdex
from tests.markets.booth import USDC, USDC_ASSET, XLM, booth, swap
from tests.shared import LEDGERS, needs_shared
from tests.support.sdk_rows import expected_rows

ONE = 10**7
CANDLES = "SELECT * FROM dex_candles(base = {base:String}, quote = {quote:String}, seconds = {seconds:UInt32})"


def sold(xlm, usdc):
    return b.fill("native", xlm, USDC_ASSET, usdc)


def candles(source, seconds=60, base=XLM, quote=USDC):
    return list(source.query(CANDLES, {"base": base, "quote": quote, "seconds": seconds}))


def history():
    """Three ledgers a minute, from 00:00:00 to 00:07:00."""
    chain = b.Chain(interval=timedelta(seconds=20))
    chain.add(sold(ONE, ONE))
    chain.add_empty(2)
    chain.add(b.operation(sold(9_999, ONE), sold(4 * ONE, ONE), sold(ONE, 2 * ONE)))
    chain.add(swap(USDC, ONE, XLM, 8 * ONE), b.fill("native", ONE, b.asset("USDC"), 100 * ONE))
    chain.add(sold(20_000, 10_000), sold(ONE, 9_999))
    chain.add(sold(100, 100))
    chain.add_empty(11)
    chain.add(sold(ONE, 3 * ONE))
    chain.add_empty(3)
    return chain


@pytest.fixture(scope="module")
def gapped():
    """It lacks the ledgers from 00:03:20 to 00:05:00."""
    chain = history()
    return decode([booth, "sdex"], chain[:10], chain[16:])


def test_a_candle_has_both_directions_and_takes_no_price_from_dust(gapped):
    _, busy, dusty, *_ = candles(gapped)
    assert (busy.time.minute, busy.open, busy.high, busy.low, busy.close) == (1, 0.25, 2, 0.125, 0.5)
    assert (busy.base_volume, busy.quote_volume, busy.trades) == (Decimal("14.0029999"), Decimal("5.0019999"), 6)
    assert busy.usd_volume == busy.quote_volume
    assert dusty[1:] == (None, None, None, None, *[Decimal("0.00001")] * 3, 1, True)
    assert candles(gapped, base=USDC, quote=XLM)[1][1:7] == (4, 8, 0.5, 2, busy.quote_volume, busy.base_volume)


def test_a_candle_at_a_gap_or_an_end_of_the_lake_is_not_whole(gapped):
    assert [(each.time.minute, each.trades, each.is_whole) for each in candles(gapped)] == [
        (0, 1, False),
        (1, 6, True),
        (2, 1, True),
        (3, 0, False),
        (5, 0, False),
        (6, 1, True),
    ]
    assert [(each.trades, each.is_whole) for each in candles(gapped, 3600)] == [(9, False)]


@pytest.mark.parametrize("wrong", [{"base": "XLM"}, {"base": USDC}, {"seconds": 0}])
def test_wrong_parameters_are_no_empty_market(gapped, wrong):
    with pytest.raises(SidxError, match="takes the contracts of two tokens"):
        candles(gapped, **wrong)


@pytest.mark.slow
def test_ledgers_without_the_dataset_are_said_to_lack_it(sidx, workdir, monkeypatch):
    (registry := Registry()).add(sdex)
    monkeypatch.setattr("sidx.indexer.Indexer.registry", registry)
    chain = history()
    sidx("ingest", lake := b.write_lake(workdir / "lake", chain), "--to", 1004)
    sidx("ingest", lake, "--datasets", "soroban")
    assert "whose datasets the lake lacks in some ledgers: sdex" in sidx("plugin", "backfill", "--all").stderr
    assert (
        "sdex needs the datasets trades, which ledgers 1005-1021" in sidx("plugin", "backfill", "sdex", code=1).stderr
    )
    assert "sdex: missing" in sidx("status").stdout
    assert "1005-1021" in sidx("validate", code=1).stdout

    def seen():
        with Indexer() as indexer:
            [(last,)] = indexer.query("SELECT ledger FROM complete_through WHERE table = 'dex_trades'")
            return last, [each.is_whole for each in candles(indexer)]

    assert seen() == (1004, [False, False])
    sidx("ingest", lake, "--datasets", "soroban,trades")
    assert "stores no rows" in sidx("plugin", "backfill", "sdex").stdout
    assert seen() == (1021, [False, True, True, True])


@pytest.mark.long
@needs_shared
@pytest.mark.slow
def test_the_real_ledgers_give_the_trades_and_the_candles_of_the_sdk():
    files = sorted((LEDGERS / "pubnet").glob("*.xdr.zst"), reverse=True)
    batches = (zstandard.ZstdDecompressor().stream_reader(path.read_bytes()).read() for path in files)
    metas = [meta for data in batches for meta in xdr.LedgerCloseMetaBatch.from_xdr_bytes(data).ledger_close_metas]
    expected = expected_rows(metas, PUBNET, ("soroban", "trades"))
    fills, decoded = expected["classic_trades"], decode(["sdex", "aquarius", "phoenix", "soroswap"], *files)
    columns = (
        "ledger tx_index op_index trade_index pool trader token_sold amount_sold token_bought amount_bought sender"
    )
    shown = columns.replace("trade_index", "event_index").replace(" ", ", ")
    rows = decoded.query(f"SELECT {shown} FROM dex_trades WHERE protocol = 'sdex' ORDER BY 1, 2, 3, 4")
    assert rows == [tuple(map(fill.get, columns.split())) for fill in fills]
    assert [sum((row.pool is None) == in_book for row in rows) for in_book in (True, False)] == [862, 1073]

    # The swaps of contracts are the plugins' own rows. The tokens' events, as the SDK reads them, bear out each leg.
    swaps = [row for row in decoded["dex_trades"] if row["protocol"] != "sdex"]
    swaps = [row for row in swaps if {row["token_sold"], row["token_bought"]} == {XLM, USDC}]
    moved = {
        (row["tx_index"], row["ledger"], row["contract_id"], row["body_xdr"]) for row in expected["soroban_events"]
    }
    for row, side in product(swaps, ("sold", "bought")):
        amount = scval.to_int128(row[f"amount_{side}"]).to_xdr_bytes()
        assert (row["tx_index"], row["ledger"], row[f"token_{side}"], amount) in moved

    minutes, in_order = defaultdict(list), sorted([*fills, *swaps], key=itemgetter("ledger", "tx_index"))
    for fill in (fill for fill in in_order if 63092982 <= fill["ledger"] <= 63093001):
        legs = {fill["token_sold"]: fill["amount_sold"], fill["token_bought"]: fill["amount_bought"]}
        if legs.keys() == {XLM, USDC}:
            minutes[fill["ledger_close_time"].timestamp() // 60].append((legs[XLM], legs[USDC]))
    assert sum(map(len, minutes.values())) == 178
    found = {each.time.timestamp() // 60: each for each in candles(decoded)}
    for minute, legs in minutes.items():
        prices = [usdc / xlm for xlm, usdc in legs if min(xlm, usdc) >= 10_000]
        candle, (xlm, usdc) = found[minute], (Decimal(sum(side)) / ONE for side in zip(*legs, strict=True))
        assert candle[1:5] == pytest.approx((prices[0], max(prices), min(prices), prices[-1]), rel=1e-14)
        assert candle[5:9] == (xlm, usdc, usdc, len(legs))
    assert [found[minute].is_whole for minute in minutes] == [False, True, False]
