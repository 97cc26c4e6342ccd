"""Columns that `Row` classes inherit."""

from sidx import I128, Address, Array, Contracts, Each, Protocol, Row, Symbol
from sidx.compiler.plan import Plan
from sidx.testing import builders as b
from sidx.testing import decode

TILL, USER = b.contract("till"), b.account("user")
till = Contracts("till", pubnet=[TILL])


class Party(Row):
    from_ = Address("Who paid.")


class Money(Row, where="amount > 0"):
    amount = I128()
    double = I128(sql="amount * 2")


class Sale(Party, Money, table="till_sales"):
    tags = Array(Symbol())


class Refund(Sale, table="till_refunds", where="amount < 0"):
    double = I128(sql="amount * -2")


def parser(name, row):
    return till.event(name, row.from_, data=[row.amount, Each(row.tags)])


def test_each_table_has_its_own_copy_in_the_order_of_the_bases():
    events = [b.event(TILL, name, USER, data=[amount, ["a"]]) for name in ("sale", "refund") for amount in (3, -4)]
    decoded = decode(Protocol("till", parsers=[parser("sale", Sale), parser("refund", Refund)]), *events)
    assert list(decoded["till_refunds"][0])[-4:] == ["from", "amount", "double", "tags"]
    assert decoded.pick("till_sales", "from", "double", "tags") == [(USER, 6, ["a"])]
    assert decoded.pick("till_refunds", "from", "double") == [(USER, 8)]


def test_inheriting_a_column_rebuilds_nothing():
    class Spelt(Row, table="till_sales", where="amount > 0"):
        from_ = Address()
        amount = I128()
        double = I128(sql="amount * 2")
        tags = Array(Symbol())

    spelt, inherited = (Plan(Protocol("till", parsers=[parser("sale", row)]), "") for row in (Spelt, Sale))
    assert spelt.targets[0].fingerprint == inherited.targets[0].fingerprint
