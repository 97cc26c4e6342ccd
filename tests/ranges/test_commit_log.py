import random
import re
import threading
import time

import pytest

from sidx.chains.choosing import open_store
from sidx.errors import DatabaseUnavailableError
from sidx.ranges import (
    LAST_LEDGER,
    Attempt,
    Commit,
    CommitLog,
    Ownership,
    Span,
    Spans,
    Status,
    collect_garbage,
    owner_view_sql,
    require_rows,
    storage_sql,
)
from sidx.ranges.commits import COMPLETE


class Numbers:
    """A dataset with one row for each ledger that an attempt writes."""

    def __init__(self, db, dataset="numbers"):
        self.db, self.log, self.dataset, self.storage = db, CommitLog(db), dataset, f"_{dataset}"
        db.command(storage_sql(self.storage, "ledger UInt32, value UInt64", "ledger", db.engine_prefix))
        db.command(f"CREATE VIEW {dataset} AS {owner_view_sql(dataset, self.storage, 'ledger, value')}")

    def write(self, first, last, value, attempt=None):
        attempt = attempt or self.log.new_attempt()
        rows = f"SELECT number, {value}, {attempt} FROM numbers({first}, {last - first + 1})"
        self.db.command(f"INSERT INTO {self.storage} {rows}")
        return Commit(self.dataset, attempt, Span(first, last))

    def load(self, *arguments):
        self.log.record([self.write(*arguments)])

    def visible(self):
        return [value for (value,) in self.db.rows(f"SELECT value FROM {self.dataset} ORDER BY ledger")]

    def stored(self):
        return [value for (value,) in self.db.rows(f"SELECT value FROM {self.storage} ORDER BY ledger, value")]

    def owners(self):
        return self.log.owners([self.dataset])[self.dataset]


@pytest.fixture
def numbers(db):
    return Numbers(db)


def test_rows_show_only_once_committed_and_a_redo_replaces_them_in_one_step(numbers):
    first = numbers.write(1, 4, 7)
    assert numbers.visible() == []
    numbers.log.record([first])
    redo = numbers.write(2, 3, 8)
    assert numbers.visible() == [7, 7, 7, 7]
    numbers.log.record([redo])
    assert numbers.visible() == [7, 8, 8, 7]


def test_python_and_sql_agree_with_a_naive_owner_on_random_logs(numbers):
    attempts = [*range(1, 5), *range(COMPLETE + 1, COMPLETE + 9)]
    numbers.db.command(f"INSERT INTO _numbers SELECT number, id, id FROM numbers(70) ARRAY JOIN {attempts} AS id")
    for seed in range(15):
        rng = random.Random(seed)
        statuses = {attempt: rng.choice([*Status, Status.COMMITTED, Status.COMMITTED]) for attempt in attempts}
        spans = [Span(first, first + rng.choice([0, 1, 3, 9])) for first in rng.choices(range(60), k=rng.randrange(60))]
        log = [Commit("numbers", (id_ := rng.choice(attempts)), span, statuses[id_]) for span in spans]
        numbers.db.command("TRUNCATE TABLE _commits")
        numbers.log.record(log)
        owning = [entry for entry in log if entry.status not in (Status.PROCESSING, Status.FAILED)]
        naive = {n: max(ids) for n in range(70) if (ids := [entry.attempt for entry in owning if n in entry.span])}
        shown = {ledger: attempt for ledger, attempt in naive.items() if statuses[attempt] == Status.COMMITTED}
        owners = numbers.owners()
        assert {n: commit.attempt for span, commit in owners for n in range(span.first, span.last + 1)} == shown
        assert sorted(numbers.db.rows("SELECT * FROM numbers")) == list(naive.items())
        literal = numbers.db.rows(f"SELECT ledger, value FROM _numbers WHERE {owners.sql_filter()} ORDER BY ledger")
        assert literal == list(shown.items())


def test_a_read_during_a_redo_sees_every_row(numbers, db):
    numbers.load(1, 1000, 7)
    redo = threading.Timer(0.1, numbers.load, (1, 1000, 8))
    slow_log = "(SELECT * FROM (SELECT (SELECT sleep(0.6))) AS pause, (SELECT * FROM _entries) AS log)"
    view = owner_view_sql("numbers", "_numbers", "ledger, value").replace("_entries", slow_log)
    redo.start()
    assert db.rows(f"SELECT count(), uniqExact(value) FROM ({view})") == [(1000, 1)]
    redo.join()


def test_a_repeated_query_sees_a_commit_made_in_between(numbers, db):
    commit = numbers.write(1, 50_000, 7)
    numbers.load(60_000, 60_000, 1)
    query = "SELECT count() FROM numbers WHERE value = 7"
    assert db.rows(query) == db.rows(query) == [(0,)]
    numbers.log.record([commit])
    assert db.rows(query) == [(50_000,)]


def test_the_view_keeps_primary_key_pruning(numbers, db):
    numbers.load(0, 99_999, 7)
    plan = [line.strip() for (line,) in db.rows("EXPLAIN indexes = 1 SELECT value FROM numbers WHERE ledger = 5")]
    assert any(re.search(r"Granules: 1/\d\d$", line) for line in plan), plan


def test_the_view_works_over_a_hundred_thousand_changes_of_owner(numbers, db):
    numbers.write(0, 9, 7, attempt=5)
    commits = "SELECT 'numbers', 5 + number % 2, number, number, 'committed' FROM numbers(100000)"
    db.command(f"INSERT INTO _commits (dataset, attempt, first_ledger, last_ledger, status) {commits}")
    assert db.rows("SELECT ledger FROM numbers ORDER BY ledger") == [(0,), (2,), (4,), (6,), (8,)]


def test_a_commit_may_reach_the_last_ledger(numbers, db):
    numbers.load(LAST_LEDGER - 1, LAST_LEDGER, 7)
    numbers.load(0, 0, 8)
    assert numbers.visible() == [8, 7, 7]
    assert db.rows(f"SELECT count() FROM _numbers WHERE {numbers.owners().sql_filter()}") == [(3,)]


def test_a_live_run_is_one_growing_commit(numbers, db):
    attempt = Attempt(numbers.log)
    for ledger in (1, 2, 4, 3, 5):
        assert attempt.claim(Spans.of([ledger]), numbers.owners())
        attempt.commit([Commit("numbers", attempt.id, Span(ledger, ledger), rows=10)])
    [(span, commit)] = numbers.owners()
    assert (span, commit.rows) == (Span(1, 5), 50)


def test_an_attempt_refuses_ledgers_that_it_wrote_or_would_not_own(numbers):
    attempt = Attempt(numbers.log)
    numbers.load(9, 9, 7)
    assert attempt.claim(Spans.between(1, 3), numbers.owners())
    assert not attempt.claim(Spans.between(3, 4), numbers.owners())
    assert not attempt.claim(Spans.between(8, 9), numbers.owners())


def test_later_news_never_takes_back_or_shrinks_a_commit(numbers, db):
    commit = numbers.write(1, 4, 7)
    numbers.log.record([commit])
    numbers.log.record([Commit("numbers", commit.attempt, Span(1, 9), Status.FAILED)])
    numbers.log.record([Commit("numbers", commit.attempt, Span(1, 2))])
    assert numbers.owners().spans == Spans.between(1, 4)
    db.command("OPTIMIZE TABLE _commits FINAL")
    assert numbers.visible() == [7] * 4


def test_attempts_rise_above_the_log_when_the_clock_is_behind(db, monkeypatch):
    log = CommitLog(db)
    ahead = log.new_attempt() + (60_000 << 20)
    log.record([Commit("numbers", ahead, Span(1, 1))])
    monkeypatch.setattr(time, "time_ns", lambda: 0)
    first, second, excerpt = log.new_attempt(), log.new_attempt(), log.new_attempt(excerpt=True)
    assert excerpt < COMPLETE < ahead < first < second


def test_an_entry_comes_back_as_it_was_recorded(db):
    text = 'it\'s \\ "odd"\n\0 {x:Int} %s é FORMAT CSV'
    entry = Commit(text, 5, Span(1, 2), Status.FAILED, 3, 2**64 - 1, text, frozenset({"a", "b"}), "host:1", 4, text)
    CommitLog(db).record([entry])
    assert CommitLog(db).entries([text]) == [entry]


def test_a_failure_stands_until_its_ledgers_are_complete(numbers):
    numbers.log.record([Commit("numbers", numbers.log.new_attempt(), Span(1, 9), Status.FAILED, error="torn")])
    numbers.load(1, 4, 7)
    [(span, entry)] = numbers.log.unfinished("numbers", Status.FAILED)
    assert (span, entry.error) == (Span(5, 9), "torn")
    assert not numbers.log.unfinished("numbers", Status.PROCESSING)


def test_a_retraction_voids_the_failures_before_it_and_not_those_after(numbers):
    log = numbers.log
    log.record([Commit("numbers", log.new_attempt(), Span(1, 9), Status.FAILED)])
    log.retract(Span(5, 9))
    assert log.unfinished("numbers", Status.FAILED).spans == Spans.between(1, 4)
    log.record([Commit("numbers", log.new_attempt(), Span(9, 9), Status.FAILED)])
    assert log.unfinished("numbers", Status.FAILED).spans == Spans.of([1, 2, 3, 4, 9])


def test_ownership_can_be_narrowed():
    commit = Commit("numbers", 5, Span(1, 9))
    owners = Ownership.of([commit]).within(Spans.of([0, 1, 2, 9, 10]))
    assert list(owners) == [(Span(1, 2), commit), (Span(9, 9), commit)]
    assert not owners.complete


def test_garbage_goes_after_the_grace_period_and_work_in_progress_stays(numbers, db):
    numbers.load(1, 3, 7)
    numbers.write(2, 2, 8)
    numbers.load(2, 2, 9)
    numbers.write(3, 4, 10)
    collect_garbage(db, {"_numbers": "numbers"})
    assert numbers.stored() == [7, 7, 8, 9, 7, 10, 10]
    collect_garbage(db, {"_numbers": "numbers"}, grace=0)
    assert numbers.stored() == [7, 9, 7, 10, 10]
    assert numbers.visible() == [7, 9, 7]


def test_a_tombstone_hides_its_span_until_it_is_written_again(numbers, db):
    numbers.load(1, 4, 7)
    numbers.log.drop(["numbers"], Span(0, 2))
    assert (numbers.owners().spans, numbers.owners().dropped) == (Spans.between(3, 4), Spans.between(0, 2))
    collect_garbage(db, {"_numbers": "numbers"}, grace=0)
    assert numbers.visible() == numbers.stored() == [7, 7]
    numbers.load(1, 1, 8)
    assert numbers.visible() == [8, 7, 7]


def test_clean_up_shortens_the_log_and_keeps_its_meaning(numbers):
    numbers.log.record(Commit("numbers", COMPLETE + n, Span(1, 2), list(Status)[n % 4]) for n in range(150))
    numbers.log.record([Commit("numbers", COMPLETE + 200, Span(2, 9), Status.FAILED), Commit("other", 1, Span(1, 2))])
    numbers.load(1, 3, 7)
    collect_garbage(numbers.db, {"_numbers": "numbers"}, grace=0)
    assert sorted(entry.span for entry in numbers.log.entries(["numbers", "other"])) == [
        Span(1, 2),
        Span(1, 3),
        Span(2, 9),
    ]
    assert numbers.visible() == [7, 7, 7]


def test_clean_up_leaves_no_mutation_to_block_the_next_run(tmp_path):
    for value in (7, 8):
        with open_store(str(tmp_path), None) as db:
            numbers = Numbers(db, f"numbers{value}")
            numbers.load(1, 2, 1)
            numbers.load(1, 2, value)
            collect_garbage(db, {numbers.storage: numbers.dataset}, grace=0)
            assert numbers.stored() == [value, value]
            assert db.rows("SELECT count() FROM system.mutations WHERE NOT is_done") == [(0,)]


def test_a_repair_on_a_deduplicating_table_leaves_each_row_once(numbers, db):
    db.command("ALTER TABLE _numbers MODIFY SETTING non_replicated_deduplication_window = 100")
    for _ in range(2):
        db.command("INSERT INTO _numbers VALUES (0, 1, 1)")
        assert numbers.stored() == [1]
        db.command("ALTER TABLE _numbers DELETE WHERE 1 SETTINGS mutations_sync = 1")
    for value, block in ((7, 65_536), (7, 1000), (8, 1000)):
        attempt = numbers.log.new_attempt()
        db.command(
            f"INSERT INTO _numbers SELECT number, {value}, {attempt} FROM numbers(20000)", {"max_block_size": block}
        )
        numbers.log.record([Commit("numbers", attempt, Span(0, 19_999))])
        assert numbers.visible() == [value] * 20_000


def test_rows_are_counted_before_a_commit(numbers, db):
    commit = numbers.write(1, 4, 7)
    require_rows(db, {"_numbers": 4}, f"_attempt = {commit.attempt}")
    numbers.write(1, 4, 7, commit.attempt)
    with pytest.raises(DatabaseUnavailableError, match="4 rows were written to _numbers, but it shows 8"):
        require_rows(db, {"_numbers": 4}, f"_attempt = {commit.attempt}")


def test_every_table_that_a_commit_vouches_for_is_synced_to_disk(numbers, db):
    synced = "engine_full LIKE '%fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1%'"
    unsynced = db.rows(
        f"SELECT name FROM system.tables WHERE database = 'sidx' AND engine LIKE '%Tree' AND NOT {synced}"
    )
    assert unsynced == [("_incoming_events",)]


def test_a_retraction_covers_every_line_in_one_insert_and_leaves_a_gap(numbers, db):
    unknown = Numbers(db, "uninstalled")
    for each in (numbers, unknown):
        each.load(1, 4, 7)
    begun_before = numbers.write(3, 5, 8)
    db.command("SYSTEM STOP MERGES _commits")
    numbers.log.retract(Span(3, LAST_LEDGER))
    assert db.rows("SELECT count(), uniqExact(_part) FROM _commits WHERE status = 'retracted'") == [(2, 1)]
    numbers.log.record([begun_before])
    assert numbers.visible() == unknown.visible() == [7, 7]
    assert (numbers.owners().spans, numbers.owners().dropped) == (Spans.between(1, 2), Spans())
    numbers.load(3, 3, 9)
    assert numbers.visible() == [7, 7, 9]


def test_an_embedded_log_is_read_once_and_stays_true_to_the_table(numbers, db, monkeypatch):
    numbers.load(1, 1, 7)
    with open_store(db.name, None) as other, monkeypatch.context() as patch:
        patch.setattr(db, "rows", None)
        Numbers(other, "others").load(1, 1, 7)
        numbers.load(2, 2, 7)
        remembered = numbers.log.read()
    assert {name: owners.spans.count for name, owners in remembered.items()} == {"numbers": 2, "others": 1}
    db.command("ALTER TABLE _commits DELETE WHERE dataset = 'others'", {"mutations_sync": 1})
    assert numbers.log.read() == {"numbers": remembered["numbers"]}
