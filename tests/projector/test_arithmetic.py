"""A computed or selected column holds the exact value or NULL, and never one that wrapped around."""

import pytest

from sidx import I32, I64, I128, I256, U32, U64, U128, U256, Array, Bool, Contracts, Each, Protocol, Row, String
from sidx.compiler.exact import exact
from sidx.testing import builders as b

POOL = b.contract(1)
pool = Contracts("pool", pubnet=[POOL])
X, TOP, BIG, LONG, LOW = 10**20, 2**127 - 1, 2**200, 2**64 - 1, -(2**31)
INPUTS = {"x": (I128, X), "top": (I128, TOP), "big": (I256, BIG), "long": (U64, LONG), "low": (I32, LOW)}
INPUTS |= {"huge": (U256, 2**256 - 1), "limit": (U32, 3)}

CASES = [
    (I128, "x * x", None),
    (I256, "x * x", X * X),
    (I128, "intDiv(x * x, x + x) - 1", X // 2 - 1),
    (I128, "top + top", None),
    (U128, "plus(top, top)", 2 * TOP),
    (I128, "-(-top - 1)", None),
    (I64, "-low", -LOW),
    (U64, "long + 1", None),
    (U64, "long - 1", LONG - 1),
    (I64, "0 - long", None),
    (U64, "limit * limit + 1", 10),
    (I256, "big * big", None),
    (I256, "big * x - big * x", None),
    (I128, "intDivOrZero(big * big, big * 4096) % 7", None),
    (I128, "big * big / big / 1e10", None),
    (Bool, "big * big > big AND big * -big < 0", True),
    (String, "toString(x * x)", str(X * X)),
    (String, "toString(big * big)", None),
    (U256, "huge + 1", None),
    (U256, "intDiv(huge, 3)", (2**256 - 1) // 3),
    (I128, "bitShiftLeft(x, 100)", None),
    (I128, "arraySum(tops)", None),
    (I256, "arraySum(v -> v * 2, tops)", 6 * TOP),
    (I256, "arrayReduce('sum', [big * x, 1])", None),
    (I256, "arrayCumSum(tops)[-1]", 3 * TOP),
    (I256, "arrayDifference([top, -top])[2]", -2 * TOP),
    (I256, "arrayFold((total, v) -> total + v, tops, toInt128(0))", 3 * TOP),
    (I128, "arrayMax(v -> v * v * v, tops)", None),
    (U32, "toUInt32(long)", None),
    (I64, "CAST(x AS Int64) + 1", None),
    (I64, "x::Int64", None),
    (I32, "toInt32(limit / 2)", 1),
    (I32, "toInt32OrNull('4294967297')", None),
    (U32, "'4294967297'", None),
    (I128, f"'{2**128 + 1}'", None),
    (I128, "'0'", 0),
    (I128, "CASE WHEN x > 0 THEN top END + top", None),
    (I128, "if(limit = 3, 5, intDiv(x * x * x, limit - 3))", 5),
    # What never wrapped keeps its meaning.
    (I128, "tops[length(tops) - 1] - arrayResize(tops, length(tops) + 1)[4]", TOP),
    (U32, "pow(10, long - (long - 2)) + toUInt32(fromUnixTimestamp64Milli(long - long))", 100),
    (U32, "toUInt64(limit) * 2 * 1.5", 9),
    (Bool, "ledger_close_time + INTERVAL 1 DAY - 86400 = ledger_close_time", True),
    (String, "'a * b' /* x - y */ || toString(2 - -limit * 1e-0) -- top * top", "a * b5"),
]


def declare(name, columns, **options):
    row = type(name, (Row,), {key: kind() for key, (kind, _) in INPUTS.items()} | columns, table=f"t_{name}", **options)
    return row, [getattr(row, key) for key in INPUTS]


def test_no_wrapped_value_is_stored(lake):
    columns = {f"c{number}": kind(optional=True, sql=sql) for number, (kind, sql, _) in enumerate(CASES)}
    # Apart, since each computed column nests the statement deeper.
    halves = [dict(list(columns.items())[half::2]) for half in (0, 1)]
    tables = {
        "even": halves[0],
        "odd": halves[1],
        "required": {"square": I128(sql="x * x")},
        "items": {"doubles": Array(I128(optional=True), sql="arrayMap(v -> v * 2, [x, top])")},
        "required_items": {"small": Array(Array(U32()), sql="[[limit, long]]")},
    }
    rows = [declare(name, {"tops": Array(I128())} | own) for name, own in tables.items()]
    rows.append(declare("kept", {"tops": Array(I128())}, where="top + top > 0"))

    class Total(Row, table="t_totals"):
        narrow, wide, beyond = I128(optional=True), I256(), I256(optional=True)
        running, lengths = I256(), Array(U32(optional=True))

    sql = """SELECT position, sum(v) AS narrow, sumIf(v * 2, v > 0) AS wide, sum(v * v * v) AS beyond,
            max(so_far) AS running, [toInt64(count(*)), -1] AS lengths
        FROM (
            SELECT *, scval_i128(item) AS v, sum(v) OVER (PARTITION BY position) AS so_far
            FROM events ARRAY JOIN scval_items(scval_items(body_xdr)[1]) AS item
        ) GROUP BY position"""
    values = [getattr(b, kind.__name__.lower())(value) for kind, value in INPUTS.values()]
    lake.chain.add(b.event(POOL, "all", data=[[TOP] * 3, *values]), b.event(POOL, "fail", data=[[TOP] * 3, *values]))
    lake.load()
    parsers = [
        pool.event("fail" if "required" in row.__name__ else "all", data=[Each(row.tops), *inputs])
        for row, inputs in rows
    ]
    lake.backfill(Protocol("t", parsers=[*parsers, pool.select(Total, "all", sql=sql)]))

    stored = {}
    for table, half in zip(["t_even", "t_odd"], halves, strict=True):
        stored |= zip(half, lake.rows(table, ", ".join(half))[0], strict=True)
    assert {column.sql: stored[name] for name, column in columns.items()} == {sql: value for _, sql, value in CASES}
    assert lake.rows("t_items", "doubles") == [[2 * X, None]]
    assert lake.rows("t_kept", "x") == [X]
    assert lake.rows("t_totals", "narrow, wide, beyond, running, lengths") == [
        (None, 6 * TOP, None, 3 * TOP, [3, None])
    ]
    assert lake.rows("t_required", "x") == lake.rows("t_required_items", "x") == []
    assert lake.reasons() == ["null_in_required_column"]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT *, t.*, count(*) - 1, -1.5e-3, '-x * y', `a-b` FROM t -- a * b\n WHERE x IN (1, -2) LIMIT 1 + 1",
        "SELECT DISTINCT * EXCEPT (a), path[i + 1], x -> -1, intDiv(a, b), a / b , c FROM f( a , b )",
        "unclosed(a, [b",
    ],
)
def test_sql_that_cannot_wrap_is_left_as_it_is_so_that_its_table_is_not_rebuilt(sql):
    assert exact(sql) == sql
