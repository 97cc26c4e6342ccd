"""Packs, in memory and in the log, mean just what their commits do one by one."""

import random
from dataclasses import replace
from itertools import pairwise

import pytest

from sidx.chains.choosing import open_store
from sidx.errors import DatabaseError
from sidx.ranges import Commit, CommitLog, Ownership, Span, Spans, Status, cleanup, collect_garbage, compact, ownership
from sidx.ranges.commits import COMPLETE
from tests.ranges.test_commit_log import Numbers


@pytest.fixture
def numbers(db, monkeypatch):
    monkeypatch.setattr(cleanup, "PACK_COMMITS", 4)
    monkeypatch.setattr(cleanup, "SPENT_ENTRIES_KEPT", 0)
    return Numbers(db)


def cron(numbers, runs):
    numbers.log.record([replace(numbers.write(n, n, n), rows=1, context="old") for n in range(runs)])


def stored_entries(db):
    return db.rows("SELECT count() FROM _commits FINAL")[0][0]


def random_log(rng, dataset):
    """A run of adjacent commits, with a few entries of any kind over and under it."""
    ids = [COMPLETE + (n << 21) for n in rng.sample(range(1, 99), 40)]
    edges = sorted(rng.sample(range(40), 24))
    spans = [Span(first, beyond - 1) for first, beyond in pairwise(edges)]
    run = [Commit(dataset, ids.pop(), span, rows=rng.randrange(9), source_attempt=rng.randrange(2)) for span in spans]
    spans = [Span(first, first + rng.choice([0, 2, 15])) for first in rng.sample(range(40), rng.randrange(4))]
    return run + [Commit(dataset, ids.pop() - rng.choice([0, COMPLETE]), span, rng.choice([*Status])) for span in spans]


def test_compaction_changes_no_owner_and_no_staleness(numbers, db):
    rng = random.Random(0)
    logs = {f"line{n}": random_log(rng, f"line{n}") for n in range(30)}
    numbers.log.record(entry for log in logs.values() for entry in log)
    plain = {
        name: Ownership.of(e for e in log if e.status not in ("processing", "failed")) for name, log in logs.items()
    }
    shown = "SELECT * EXCEPT (recorded_at, worker) FROM indexing_state ORDER BY dataset, attempt"
    before, entries = db.rows(shown), stored_entries(db)
    for step in (lambda: db.command("OPTIMIZE TABLE _commits"), lambda: compact(db, grace=0)):
        step()
        for name, owners in numbers.log.read().items():
            window, expected = Spans.of(rng.sample(range(45), 35)), plain[name]
            assert owners.with_tombstones == expected.with_tombstones
            assert owners.within(window).partly_seen == expected.within(window).partly_seen
            assert owners.where(lambda each: each.rows > 4) == expected.where(lambda each: each.rows > 4)
            inputs = Ownership((span, replace(each, attempt=rng.randrange(2))) for span, each in expected)
            stale = [
                span
                for (span, own), (_, its) in zip(expected, inputs, strict=True)
                if own.source_attempt != its.attempt
            ]
            assert owners.not_from(inputs) == Spans(stale)
            assert not owners.unlike(expected)
            assert {replace(each, worker="") for each in numbers.log.entries([name])} == set(logs[name])
    assert db.rows(shown) == before
    assert stored_entries(db) < entries / 2


def test_views_and_filters_read_packs_and_a_repair_outranks_one_commit_of_them(numbers, db, monkeypatch):
    monkeypatch.setattr(ownership, "_LONGEST_SPELT_OUT", 4)
    cron(numbers, 9)
    compact(db)
    assert stored_entries(db) == 9
    compact(db, grace=0)
    assert stored_entries(db) == 3
    numbers.load(2, 2, 77)
    collect_garbage(db, {"_numbers": "numbers"}, grace=0)
    filtered = db.rows(f"SELECT value FROM _numbers WHERE {numbers.owners().sql_filter()} ORDER BY ledger")
    assert numbers.visible() == numbers.stored() == [value for (value,) in filtered] == [0, 1, 77, 3, 4, 5, 6, 7, 8]


def test_a_tombstone_stays_while_any_commit_under_it_does(numbers, db):
    cron(numbers, 8)
    compact(db, grace=0)
    numbers.log.retract(Span(0, 5))
    collect_garbage(db, {"_numbers": "numbers"}, grace=0)
    assert stored_entries(db) == 2
    assert numbers.owners().spans == Spans.between(6, 7)
    assert numbers.visible() == numbers.stored() == [6, 7]


def test_a_packed_commit_can_grow_and_be_restamped(numbers, db):
    cron(numbers, 8)
    compact(db, grace=0)
    commits = [commit for _, commit in numbers.owners()]
    numbers.log.restamp(numbers.owners().entries_within(Spans.between(0, 5)), "new")
    assert [commit.context for _, commit in numbers.owners()] == ["new"] * 4 + ["old"] * 4
    numbers.write(8, 8, 8, commits[7].attempt)
    numbers.log.record([replace(commits[7], span=Span(7, 8))])
    collect_garbage(db, {"_numbers": "numbers"}, grace=0)
    assert (numbers.visible(), numbers.owners().spans) == (list(range(9)), Spans.between(0, 8))


def test_an_interrupted_compaction_changes_nothing_and_is_finished_by_the_next(numbers, db, monkeypatch):
    cron(numbers, 8)
    before = numbers.owners()

    def refuse(*_):
        raise DatabaseError("refused")

    with monkeypatch.context() as patch:
        patch.setattr(cleanup, "_delete", refuse)
        compact(db, grace=0)
    assert (stored_entries(db), numbers.owners(), numbers.visible()) == (10, before, list(range(8)))
    compact(db, grace=0)
    assert (stored_entries(db), numbers.owners(), numbers.visible()) == (2, before, list(range(8)))


def test_a_server_reads_packs_too(server_database, monkeypatch):
    monkeypatch.setattr(cleanup, "PACK_COMMITS", 4)
    with open_store(server_database, None) as db:
        numbers = Numbers(db)
        cron(numbers, 5)
        before = CommitLog(db).read()
        compact(db, grace=0)
        assert (stored_entries(db), CommitLog(db).read(), numbers.visible()) == (2, before, list(range(5)))
