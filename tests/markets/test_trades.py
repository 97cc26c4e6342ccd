"""What `dex_trades` looks up: senders, whole units and dollars."""

from datetime import timedelta
from decimal import Decimal

import pytest
from stellar_sdk import StrKey

from sidx import Indexer
from sidx.chains.choosing import parse_contract
from sidx.chains.evm.prices import CHECKSUMMED
from sidx.chains.stellar.prices import TICKERS
from sidx.results.statement import Statement
from sidx.testing import builders as b
from sidx.testing import decode, evm
from sidx_reflector import fixtures as reflector
from sidx_uniswap_v2 import FACTORY
from sidx_uniswap_v2 import fixtures as uniswap
from tests.markets.booth import STRANGER, USDC, XLM, booth, contract_of, label, price, swap

FAKE, TEA, JAM, FINE, UNKNOWN = map(b.contract, ["fake dollar", "tea", "jam", "fine", "unknown"])
SENDER, PAYER, ONE = b.account("sender"), b.account("payer"), 10**7
SELL_XLM = swap(XLM, 10 * ONE, UNKNOWN, 1)


def by_reflector(chain, cents, age=0, feed=reflector.CEX):
    now = chain.start_time + chain.interval * len(chain)
    return reflector.update(feed, int(now.timestamp() - age) * 1000, {"XLM": cents * 10**12})


@pytest.fixture(scope="module")
def trades():
    """A database, and the ledger of each case. No price is fresh any more when the next group starts."""
    chain, ledgers = b.Chain(interval=timedelta(minutes=5)), {}

    def case(name, *parts, wait=0):
        ledgers[name] = chain.add(*parts).sequence
        chain.add_empty(wait)

    chain.add(label(FAKE, "USDC", 7), label(TEA, "TEA", 2), label(JAM, "JAM", 0), label(FINE, "FINE", 24))
    chain.add(label(USDC, "USDC", 2))
    case("sent", b.transaction(swap(TEA, 150, USDC, 12_345_678), source=SENDER, fee_payer=PAYER, fee_bump=True))
    case("fake dollar", swap(FAKE, 5 * ONE, TEA, 1))
    case("fake classic dollar", b.fill(b.asset("USDC"), 5 * ONE, b.asset("TEA"), ONE))
    case("fine", swap(FINE, 15 * 10**23, FINE, 1))
    case("huge", swap(JAM, 10**58 - 1, JAM, 10**58))
    case("negative", swap(TEA, -150, JAM, -(2**255)))
    case("before the price", SELL_XLM, by_reflector(chain, 20))
    case("after the price", by_reflector(chain, 30), SELL_XLM)
    case("bought", swap(TEA, 1, XLM, 20 * ONE))
    case("own leg first", swap(XLM, 10 * ONE, USDC, ONE))
    case("15 minutes", b.fill("native", 10 * ONE, b.asset("TEA"), ONE))
    case("20 minutes", SELL_XLM)
    case("old news", by_reflector(chain, 40, age=901), SELL_XLM)
    case("future", by_reflector(chain, 50, age=-9000), wait=3)
    case("20 minutes after the future", SELL_XLM)
    case("stranger", price("XLM", 60, by=STRANGER), by_reflector(chain, 60, feed=STRANGER), SELL_XLM)
    case("no dollars", price("XLM", 70, quote="EUR"), by_reflector(chain, 70, feed=reflector.DEX), SELL_XLM)
    case("no price", price("XLM", 0), price("XLM", -1), price("XLM", 2**254), price("XLM", 1, 2**31), SELL_XLM)
    case("by symbol", price("TEA", 80), swap(TEA, 100, JAM, 1))
    case("by contract", price(JAM, 125 * 10**22, 24), swap(TEA, 100, JAM, 4))
    case("overflow", price(JAM, 10**57, 0), swap(JAM, 10**57, TEA, 1), wait=3)
    case("last of two", by_reflector(chain, 10), price("XLM", 90), SELL_XLM)
    decoded = decode([booth, "sdex", "reflector"], chain)
    rows = {row.ledger: row for row in decoded.query("SELECT * FROM dex_trades")}
    return decoded, {name: rows.get(ledger) for name, ledger in ledgers.items()}


def test_the_sender_is_the_source_and_not_who_paid(trades):
    assert trades[1]["sent"].sender == SENDER
    assert trades[1]["15 minutes"].sender == b.account("source")


@pytest.mark.parametrize(
    ("case", "sold", "bought"),
    [
        ("sent", "1.5", "1.2345678"),
        ("15 minutes", "10", "1"),
        ("bought", "0.01", "20"),
        ("stranger", "10", None),
        ("fine", "1.5", None),
        ("huge", "9" * 58, None),
        ("negative", "-1.5", None),
    ],
)
def test_whole_units_are_exact_or_null(trades, case, sold, bought):
    assert (trades[1][case].units_sold, trades[1][case].units_bought) == (Decimal(sold), bought and Decimal(bought))


def test_dollars_come_from_a_listed_token_or_a_listed_oracle(trades):
    assert {case: row.amount_usd for case, row in trades[1].items() if row and row.amount_usd is not None} == {
        "sent": Decimal("1.2345678"),
        "after the price": 3,
        "bought": 6,
        "own leg first": 1,
        "15 minutes": 3,
        "by contract": 5,
        "last of two": 9,
    }


def test_a_query_that_cannot_mean_the_new_columns_reads_the_plain_view(trades):
    plain = ["SELECT count(*) FROM dex_trades", "WITH 1 AS a SELECT d.ledger + a FROM dex_trades AS d"]
    full = [
        "SELECT d.* FROM dex_trades AS d",
        "SELECT COLUMNS('usd') FROM dex_trades",
        "SELECT `sender` FROM dex_trades",
    ]
    full += ["WITH dex_trades AS (SELECT 1 AS a) SELECT a FROM dex_trades", "DESCRIBE dex_trades"]
    with Indexer(trades[0].location) as indexer:
        prepared = {sql: Statement.prepare(indexer.reader(), sql, {}) for sql in plain + full}
        assert [sql for sql, each in prepared.items() if each.columns and "dex_trades_plain" in each.sql] == plain
        assert [tuple(row) for row in indexer.query(plain[0])] == [(sum(map(bool, trades[1].values())),)]
        plan = "".join(line for (line,) in indexer.reader().rows("EXPLAIN SELECT sum(amount_sold) FROM dex_trades"))
        assert ("_classic_trades" in plan, "_transactions" in plan, "_reflector" in plan) == (True, False, False)


@pytest.mark.slow
def test_an_operator_names_dollars_and_tickers(trades):
    named = {FAKE: "USD", TEA: "TEA", USDC: "USDC"}
    tokens = [{"contract": token, "symbol": "x", "ticker": ticker} for token, ticker in named.items()]
    cases = [trades[1][case].ledger for case in ("sent", "fake dollar", "by symbol")]

    def dollars(**settings):
        with Indexer(trades[0].location, **settings) as indexer:
            found = indexer.writer().rows(f"SELECT amount_usd FROM dex_trades WHERE ledger IN {cases} ORDER BY ledger")
            return [amount for (amount,) in found]

    assert dollars(tokens=tokens) == [None, 5, Decimal("0.8")]
    assert dollars(tokens=[]) == [Decimal("1.2345678"), None, None]


def test_the_listed_tokens_are_well_formed():
    for tickers in TICKERS.values():
        assert all(StrKey.is_valid_contract(each.contract) for each in tickers)
    circle = "USDC:GBBD47IF6LWK7P7MDEVSCWR7DPUWV3NY3DTQEVFL4NAT4AQH3ZLLFLA5"
    assert [each.contract for each in TICKERS[b.TESTNET]] == [
        contract_of(each, b.TESTNET) for each in (circle, "native")
    ]
    for _, address, _ in (token for tokens in CHECKSUMMED.values() for token in tokens):
        assert parse_contract(address) == address.lower()


@pytest.mark.slow
def test_on_an_evm_chain():
    usdc, weth = (CHECKSUMMED["ethereum"][number][1] for number in (0, 3))
    chain, sender = evm.Chain(network="ethereum"), evm.account("signer")
    chain.add(evm.log(FACTORY, uniswap.PAIR_CREATED, usdc.lower(), weth.lower(), uniswap.PAIR, 1))
    chain.add(evm.transaction(), evm.transaction(uniswap.swap((3000_500_000, 0), (0, 15 * 10**17)), sender=sender))
    decoded = decode("uniswap_v2", chain)
    assert decoded.query("SELECT sender, units_sold, units_bought, amount_usd FROM dex_trades") == [
        (sender, Decimal("3000.5"), Decimal("1.5"), Decimal("3000.5"))
    ]
    candles = f"SELECT close, base_volume, trades FROM dex_candles(base = '{weth}', quote = '{usdc}', seconds = 60)"
    assert decoded.query(candles) == [(3000.5 / 1.5, Decimal("1.5"), 1)]
    activity = "SELECT `table`, role, block_number, transaction_index FROM account_activity WHERE account = {a:String}"
    assert decoded.query(activity, {"a": sender}) == [("evm_transactions", "from_address", chain[1].number, 1)]
    assert decoded.query(activity, {"a": uniswap.BOB}) == [("uniswap_v2_swaps", "to", chain[1].number, 1)]
