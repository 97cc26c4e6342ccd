"""Calls at any depth on Stellar, and the events that each emitted."""

import pytest

from sidx import (
    I128,
    U32,
    Address,
    Array,
    Const,
    Contracts,
    Each,
    Maybe,
    OrVoid,
    Protocol,
    Repeated,
    Row,
    Sequence,
    Symbol,
)
from sidx.errors import PluginError
from sidx.language.validation import validate
from sidx.testing import builders as b
from sidx.testing import decode_cases
from tests.operations.test_missing_is_said import registry_of

TILL, TWIN, ROUTER, OTHER = map(b.contract, ["till", "twin", "router", "other"])
till = Contracts("till", pubnet=[TILL, TWIN])


class Payment(Row, table="till_payments"):
    amount = I128()
    change = I128(optional=True)
    caller = Address(optional=True)


class Basket(Row, table="till_baskets"):
    items = Array(Symbol())
    tip = I128(optional=True)


class Routed(Row, table="till_routed"):
    amount = I128()


class Sale(Row, table="till_sales"):
    price = I128()
    note = Symbol(optional=True)


class Order(Row, table="till_orders"):
    number = U32()
    total = I128(optional=True)
    lines = Array(I128())


class Refund(Row, table="till_refunds"):
    amount = I128()


PAY = till.invocation("pay", Payment.amount, returns=Maybe(Payment.change), caller=Payment.caller)
SALE = Sequence(till.event("sold", data=Sale.price), Maybe(till.invocation("sell", Sale.note)))
REFUND = till.call("refund", Refund.amount, nested=True)
PARSERS = [
    PAY,
    SALE,
    REFUND,
    till.invocation("fill", Each(Basket.items)),
    till.invocation("tip", OrVoid(Basket.tip)),
    till.invocation("route", Routed.amount, caller=Const(Address, ROUTER)),
    Sequence(
        till.invocation("order", Order.number),
        Repeated(till.event("line", data=Order.lines)),
        Maybe(till.event("total", data=Order.total)),
    ),
]


def through(*effects, contract=ROUTER, **options):
    return b.invocation(contract, "batch", does=effects, **options)


def pay(amount, **options):
    return b.invocation(TILL, "pay", amount, **options)


def sold(price, contract=TILL):
    return b.event(contract, "sold", data=price)


def sell(note, *effects, contract=TILL, **options):
    return b.invocation(contract, "sell", note, does=effects, **options)


def order(number, *lines, total=None, contract=TILL, function="order", inner=()):
    events = [b.event(contract, "line", data=line) for line in lines]
    events += [b.event(contract, "total", data=total)] if total else []
    return b.invocation(contract, function, b.u32(number), does=[*inner, *events])


CASES = {
    "direct": [pay(1, returns=2)],
    "batched": [through(pay(3), through(pay(4, returns=5), contract=OTHER))],
    "rolled back": [through(pay(6, error=1), through(pay(7), contract=OTHER, error=2), pay(8))],
    "failed": [through(pay(9), error=1)],
    "a stranger's": [through(b.invocation(OTHER, "pay", 10))],
    "misshapen": [through(b.invocation(TILL, "pay", "ten"), pay(11, returns="eleven"), b.invocation(TILL, "other"))],
    "lone arguments": [
        through(
            *(b.invocation(TILL, "fill", items) for items in ([], ["a"], ["a", "b"])),
            *(b.invocation(TILL, "tip", tip) for tip in (None, 1)),
        )
    ],
    "two arguments at the top": [b.invocation(TILL, "fill", "a", "b")],
    "by callers": [through(b.call(TILL, "route", 1), through(b.call(TILL, "route", 2), contract=OTHER))],
    "sales": [
        through(
            sell("silent"),
            sell("undone", sold(9), error=1),
            sell("outer", sell("twin", sold(1, TWIN), contract=TWIN), sold(2), sold(3)),
            b.invocation(TILL, "other", does=[sold(4)]),
            sell("last", sold(5)),
        )
    ],
    "orders": [
        through(
            order(1),
            order(2, 20, 21, inner=[order(3, 30, total=31, contract=TWIN)]),
            order(4, 40, total=41, function="other"),
            order(5, total=51),
        )
    ],
    "refunded directly": [b.call(TILL, "refund", 1)],
    "refunded in a batch": [through(b.call(TILL, "refund", 2), b.invocation(TILL, "refund", 3, error=1))],
}


@pytest.fixture(scope="module")
def cases():
    return decode_cases(Protocol("till", parsers=PARSERS), CASES)


@pytest.mark.parametrize(
    ("case", "rows"),
    [
        ("direct", [(0, 1, 2, None)]),
        ("batched", [(1, 3, None, ROUTER), (3, 4, 5, OTHER)]),
        ("rolled back", [(4, 8, None, ROUTER)]),
        ("failed", []),
        ("a stranger's", []),
    ],
)
def test_only_a_members_calls_that_took_effect_give_rows(cases, case, rows):
    assert cases(case, "till_payments", "event_index", "amount", "change", "caller") == rows
    assert cases(case, "decode_failures", "reason") == []


def test_other_arguments_or_results_are_failures(cases):
    assert cases("misshapen", "decode_failures", "input", "reason") == [("invocation", "wrong_shape")] * 2
    assert cases("two arguments at the top", "decode_failures", "reason") == ["wrong_shape"]


def test_a_lone_vec_or_void_is_put_back_together(cases):
    rows = [([], None), (["a"], None), (["a", "b"], None), ([], None), ([], 1)]
    assert cases("lone arguments", "till_baskets", "items", "tip") == rows


def test_a_callers_pattern_chooses_among_the_calls(cases):
    assert (cases("by callers", "till_routed", "amount"), cases("by callers", "decode_failures", "reason")) == ([1], [])


def test_an_event_gets_the_arguments_of_the_call_that_emitted_it(cases):
    rows = [(1, "twin"), (2, "outer"), (3, "outer"), (4, None), (5, "last")]
    assert cases("sales", "till_sales", "price", "note") == rows


def test_a_call_gets_the_events_that_it_emitted(cases):
    rows = [(1, [], None), (2, [20, 21], None), (3, [30], 31), (5, [], 51)]
    assert cases("orders", "till_orders", "number", "lines", "total") == rows
    assert cases("orders", "decode_failures", "reason") == ["broken_sequence"] * 2


@pytest.mark.parametrize(("case", "amount"), [("refunded directly", 1), ("refunded in a batch", 2)])
def test_a_nested_call_gives_one_row_at_any_depth(cases, case, amount):
    assert (cases(case, "till_refunds", "amount"), cases(case, "decode_failures", "reason")) == ([amount], [])


@pytest.mark.slow
@pytest.mark.parametrize("absence", ["not in this source", "not loaded"])
def test_without_invocations_only_the_tables_that_require_them_are_left_out(sidx, workdir, monkeypatch, absence):
    def lake(name, **options):
        chain = b.Chain(first=100, **options)
        chain.add(through(pay(1), sell("note", sold(2)), b.call(TILL, "refund", 3)), b.call(TILL, "refund", 4))
        return b.write_lake(workdir / name, chain)

    def rows():
        columns = {"payments": "amount", "sales": "note", "refunds": "amount"}
        return [sidx.rows(f"SELECT {column} FROM till_{table} ORDER BY 1") for table, column in columns.items()]

    monkeypatch.setattr("sidx.indexer.Indexer.registry", registry_of(Protocol("till", parsers=[PAY, SALE, REFUND])))
    is_unsourced, whole = absence == "not in this source", lake("whole")
    sidx("ingest", *([lake("bare", diagnostics=False)] if is_unsourced else [whole, "--datasets", "soroban,calls"]))
    warning = sidx("plugin", "backfill", "till").stderr
    assert "left out till_payments in ledgers 100: the dataset invocations" in warning
    assert absence in warning
    assert absence in sidx("validate", code=int(is_unsourced)).stdout
    assert rows() == [[], [(None,)], [("4",)]]

    if is_unsourced:
        sidx("repair", whole)
    else:
        sidx("ingest", whole, "--datasets", "invocations")
        assert "till: stale 100-100" in sidx("validate", code=1).stdout
        sidx("plugin", "backfill", "till")
    assert rows() == [[("1",)], [("note",)], [("3",), ("4",)]]
    assert sidx.rows("SELECT reason FROM decode_failures") == []


@pytest.mark.parametrize(
    ("parser", "message"),
    [
        (Sequence(till.call("a", Sale.price), till.invocation("b", Sale.note)), "or after an event of its own role"),
        (Sequence(till.storage("a", Sale.price), till.call("b", nested=True)), "or after an event of its own role"),
        (Sequence(till.event("a", data=Sale.price), Repeated(till.call("b", nested=True))), "one nested call"),
        (Sequence(till.invocation("a", Sale.price), till.event("b"), till.event("b")), "one step from another"),
    ],
)
def test_a_sequence_that_would_have_to_guess_is_refused(parser, message):
    with pytest.raises(PluginError, match=message):
        validate(Protocol("till", parsers=[parser]))
