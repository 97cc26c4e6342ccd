"""Ledgers 1000 to 1015 close four to a day from 2026-01-01 on, and 1003 to 1005 are missing."""

from datetime import date, datetime, timedelta

import pytest

from sidx import Indexer
from sidx.errors import BoundsError
from sidx.lake.bounds import bounds_in_lake, bounds_in_sources
from sidx.testing import builders as b


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    chain = b.Chain(interval=timedelta(hours=6))
    for _ in range(16):
        chain.add(b.event(b.contract(1), "tick"))
    folder = tmp_path_factory.mktemp("bounds")
    b.write_lake(folder / "lake", chain[:3] + chain[6:])
    (folder / "events.jsonl").write_text("".join(b.event_lines(chain[:3] + chain[6:])))
    return folder


@pytest.fixture(scope="module")
def indexer(folder):
    with Indexer(folder / "db") as opened:
        opened.ingest(folder / "lake")
        yield opened


@pytest.fixture(params=["lake", "events.jsonl", None], ids=["ledgers", "events", "database"])
def resolve(request, indexer, folder):
    if request.param is None:
        return lambda first, last: bounds_in_lake(indexer.reader(), first, last)
    return lambda first, last: bounds_in_sources(indexer.reader(), indexer.sources(folder / request.param), first, last)


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        (None, None, (None, None)),
        (" 1_000 ", 2000, (1000, 2000)),
        ("2026-01-03", "2026-01-03", (1008, 1011)),
        (date(2026, 1, 1), date(2200, 1, 1), (1000, 1015)),
        ("2026-01-03T00:00:01Z", "2026-01-03 12:00", (1009, 1010)),
        ("2026-01-03T07:00+01:00", datetime(2026, 1, 3, 11, 59, 59), (1009, 1009)),
        ("1d", "12h", (1011, 1013)),
        ("1.5 h", None, (1015, None)),
        (timedelta(days=1, seconds=-1), "0s", (1012, 1015)),
    ],
)
def test_both_ends_are_included(resolve, first, last, expected):
    assert resolve(first, last) == expected


@pytest.mark.parametrize(
    ("first", "last"), [("2026-01-05", None), (None, "2025-12-31"), (7, 6), ("2026-01-04", "2026-01-03")]
)
def test_bounds_that_hold_nothing_are_refused(resolve, first, last):
    with pytest.raises(BoundsError, match="no ledger"):
        resolve(first, last)


def test_a_gap_at_a_date_is_left_out_of_a_source_and_kept_in_the_lake(indexer, folder):
    assert bounds_in_sources(indexer.reader(), indexer.sources(folder / "lake"), "2026-01-02", None) == (1006, None)
    assert bounds_in_sources(indexer.reader(), indexer.sources(folder / "lake"), None, "2026-01-01") == (None, 1002)
    assert bounds_in_lake(indexer.reader(), "2026-01-02", None) == (1003, None)
    assert bounds_in_lake(indexer.reader(), None, "2026-01-01") == (None, 1005)


def test_a_date_beyond_an_end_of_the_lake_includes_a_ledger_that_it_lacks(indexer, folder):
    assert bounds_in_lake(indexer.reader(), "1960-01-01", "2026-01-04T19:00") == (999, 1016)
    assert bounds_in_lake(indexer.reader(), "2025-12-31T23:59:30", "2026-01-04T18:00:30") == (1000, 1015)
    assert bounds_in_sources(indexer.reader(), indexer.sources(folder / "lake"), "1960-01-01", "2026-02-01") == (
        1000,
        1015,
    )


def test_a_date_before_the_sources_start_is_reported(indexer, folder, caplog):
    for first in ("2026-01-01", "2025-12-31"):
        assert bounds_in_sources(indexer.reader(), indexer.sources(folder / "lake"), first, None) == (1000, None)
    assert caplog.messages == ["the sources do not reach back to 2025-12-31: they start later, with ledger 1000"]
