import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidx.ranges import LAST_LEDGER, Span, Spans

ledger_sets = st.frozensets(st.integers(0, 40) | st.integers(LAST_LEDGER - 3, LAST_LEDGER))


def members(spans):
    return {ledger for span in spans for ledger in range(span.first, span.last + 1)}


@settings(derandomize=True)
@given(ledger_sets, ledger_sets)
def test_spans_behave_as_sets_of_ledgers(left, right):
    one, other = Spans.of(left), Spans.of(right)
    assert one | other == Spans.of(left | right)
    assert one & other == Spans.of(left & right)
    assert one - other == Spans.of(left - right)
    assert (
        members(one)
        == left
        == {ledger for ledger in [*range(-1, 42), *range(LAST_LEDGER - 4, LAST_LEDGER + 2)] if ledger in one}
    )
    assert (one.count, bool(one)) == (len(left), bool(left))


def test_chunks_are_cut_at_multiples_of_their_size():
    chunks = Spans([Span(995, 2000), Span(2500, 2500)]).chunks(1000)
    assert list(chunks) == [Span(995, 999), Span(1000, 1999), Span(2000, 2000), Span(2500, 2500)]


def test_bounds_may_be_open_or_crossed():
    assert list(Spans.between()) == [Span(0, LAST_LEDGER)]
    assert list(Spans.between(last=0)) == [Span(0, 0)]
    assert not Spans.between(5, 4)
    assert not Spans.between() - Spans.between()


@pytest.mark.parametrize("bounds", [(5, 4), (-1, 3), (0, LAST_LEDGER + 1)])
def test_a_span_is_never_empty_or_out_of_range(bounds):
    with pytest.raises(ValueError, match="not a range of ledgers"):
        Span(*bounds)


def test_the_sql_filter_holds_in_exactly_the_spans(db):
    for ledgers in [set(), {3}, {0, 1, 5, 7, 8, 9}, set(range(1, 200, 2))]:
        rows = db.rows(f"SELECT toUInt32(number) AS ledger FROM numbers(210) WHERE {Spans.of(ledgers).sql_filter()}")
        assert {ledger for (ledger,) in rows} == ledgers


def test_batches_cover_the_set_and_keep_a_heavy_bucket_whole():
    spans = Spans([Span(5, 14), Span(20, 49)])
    batches = spans.batches({0: 2, 10: 3, 20: 9, 40: 1}, limit=5)
    assert [(str(piece), buckets) for piece, buckets in batches] == [
        ("5-14", (0, 10)),
        ("20-39", (20,)),
        ("40-49", (40,)),
    ]
    assert spans.batches({}, limit=5) == [(spans, ())]
