import pytest

from sidx.chains.choosing import open_store
from sidx.errors import SourceError
from sidx.lake import ExcerptReport, ingest, lake_owners, partial_ledgers, tidy
from sidx.ranges import CommitLog, Spans
from sidx.testing import builders as b
from tests.support.lake import TOKEN, MemorySource, chain_of, event_ledgers, opened


@pytest.fixture
def excerpt(tmp_path):
    """Writes an event file with one event for each ledger, or (ledger, event index)."""

    def write(*positions, data=1):
        path = tmp_path / f"excerpt{len(list(tmp_path.glob('excerpt*')))}.jsonl"
        pairs = [position if isinstance(position, tuple) else (position, 0) for position in positions]
        event = b.event(TOKEN, "tick", data=data)
        path.write_text("".join(b.event_line(event, ledger, 1, 0, index).strip() + "\n" for ledger, index in pairs))
        return path

    return write


def load(db, *paths, **options):
    return ingest(db, opened(db, *paths), **options).excerpt


def partial(db):
    return partial_ledgers(db, lake_owners(db))


@pytest.mark.parametrize("window", [2, 1000])
def test_events_are_added_once_each_and_only_their_ledgers_are_partial(db, excerpt, monkeypatch, window):
    monkeypatch.setattr("sidx.chains.stellar.excerpts.WINDOW_EVENTS", window)
    assert load(db, excerpt(5_000_000, 100, 100), excerpt(100, (100, 1))) == ExcerptReport(read=5, added=3)
    assert load(db, excerpt(90, (100, 1), (100, 2), 200)) == ExcerptReport(read=4, added=3)
    tidy(db, grace=0)
    assert event_ledgers(db) == [90, 100, 100, 100, 200, 5_000_000]
    assert partial(db) == Spans.of([90, 100, 200, 5_000_000])
    assert not lake_owners(db).complete
    assert db.rows("SELECT event_count, is_partial, hash FROM ledgers WHERE sequence = 100") == [(3, True, "")]
    assert (
        db.rows("SELECT count() FROM _soroban_events UNION ALL SELECT count() + 6 FROM _incoming_events") == [(6,)] * 2
    )


def test_a_file_with_nothing_new_leaves_the_owners_alone(db, excerpt):
    path = excerpt(100, 200)
    load(db, path)
    owners = list(lake_owners(db))
    assert load(db, path, force=True).added == 0
    assert list(lake_owners(db)) == owners


def test_an_excerpt_never_displaces_a_complete_ledger_and_an_ingest_replaces_it(db, excerpt):
    chain = chain_of(4)
    ingest(db, [MemorySource(chain)], 101, 101)
    assert load(db, excerpt((100, 7), (100, 8), (101, 7), (104, 7))).added == 3
    assert (event_ledgers(db), partial(db)) == ([100, 100, 101, 104], Spans.of([100, 104]))
    ingest(db, [MemorySource(chain)])
    assert (event_ledgers(db), partial(db)) == ([100, 101, 102, 103, 104], Spans.of([104]))
    assert load(db, excerpt((100, 9))).added == 0


def test_bounds_apply_to_event_files(db, excerpt):
    assert load(db, excerpt(99, 100, 101, 102), first=100, last=101).added == 2
    assert event_ledgers(db) == [100, 101]


def test_a_malformed_file_adds_nothing_and_the_files_before_it_stay(db, excerpt):
    good, bad = excerpt(100), excerpt(200)
    bad.write_text(bad.read_text() + "{not json\n")
    with pytest.raises(SourceError, match=bad.name):
        load(db, good, bad)
    assert event_ledgers(db) == [100]


def test_two_different_events_with_one_id_are_refused(db, excerpt):
    load(db, excerpt(100))
    other = excerpt(100, 101, data=2)
    with pytest.raises(SourceError, match=f"{other.name}: event 0000000429496733696-0000000000 differs"):
        load(db, other)
    assert event_ledgers(db) == [100]


def test_an_import_that_overlaps_another_in_time_hides_none_of_its_events(db, excerpt, monkeypatch):
    record, rivals = CommitLog.record, [excerpt(99, (100, 1), 102)]

    def record_after_a_rival(log, commits):
        if rivals:
            load(db, rivals.pop())
        record(log, commits)

    monkeypatch.setattr(CommitLog, "record", record_after_a_rival)
    load(db, excerpt(100, 101))
    assert event_ledgers(db) == [99, 100, 100, 101, 102]


def test_an_excerpt_loads_on_a_server(server_database, excerpt):
    with open_store(server_database, None) as db:
        load(db, excerpt(100, 300))
        load(db, excerpt(200, 400, 100))
        assert event_ledgers(db) == [100, 200, 300, 400]
