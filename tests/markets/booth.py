"""A synthetic protocol that trades, publishes prices and names tokens. Anyone may emit its events."""

from stellar_sdk import Asset

from sidx import (
    I256,
    PUBNET,
    U32,
    Address,
    Array,
    Contracts,
    Contribution,
    DexTrade,
    Each,
    OraclePrice,
    Protocol,
    Row,
    String,
    Symbol,
    Token,
)
from sidx.testing import builders as b
from sidx_sdex.fixtures import USDC as USDC_ASSET


def contract_of(asset, network=PUBNET):
    return (Asset.native() if asset == "native" else Asset(*asset.split(":"))).contract_id(network)


BOOTH, STRANGER = b.contract("booth"), b.contract("stranger")
XLM, USDC = contract_of("native"), contract_of(USDC_ASSET)
TRADER = b.account("trader")


class Swap(Row, table="booth_swaps"):
    trader = Address()
    token_sold = Address()
    amount_sold = I256()
    token_bought = Address()
    amount_bought = I256()
    witnesses = Array(Address())


class Price(Row, table="booth_prices"):
    asset = String()
    quote = Symbol()
    price = I256()
    decimals = U32()


class Label(Row, table="booth_labels"):
    symbol = Symbol()
    decimals = U32()


anyone = Contracts("booth", pubnet=[BOOTH]) | Contracts("stranger", any_contract=True)
LEGS = [Swap.token_sold, Swap.amount_sold, Swap.token_bought, Swap.amount_bought, Each(Swap.witnesses)]
booth = Protocol(
    "booth",
    parsers=[
        anyone.event("swap", Swap.trader, data=LEGS),
        anyone.event("price", data=[Price.asset, Price.quote, Price.price, Price.decimals]),
        anyone.event("label", data=[Label.symbol, Label.decimals]),
    ],
    views=[
        Contribution(DexTrade, "SELECT *, contract_id AS pool FROM booth_swaps"),
        Contribution(OraclePrice, "SELECT *, NULL AS timestamp_ms FROM booth_prices"),
        Contribution(Token, "SELECT *, NULL AS asset, NULL AS is_classic FROM booth_labels"),
    ],
)


def swap(token_sold, amount_sold, token_bought, amount_bought, trader=TRADER, witnesses=()):
    legs = [token_sold, b.i256(amount_sold), token_bought, b.i256(amount_bought), list(witnesses)]
    return b.event(BOOTH, "swap", trader, data=legs)


def price(asset, amount, decimals=2, quote="USD", by=BOOTH):
    return b.event(by, "price", data=[b.string(asset), quote, b.i256(amount), b.u32(decimals)])


def label(token, symbol, decimals):
    return b.event(token, "label", data=[symbol, b.u32(decimals)])
