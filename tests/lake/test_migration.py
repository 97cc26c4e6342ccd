"""The step that splits format 1's one line of the lake."""

import pytest

from sidx.audit.integrity import lake_damage
from sidx.lake import ingest, lake_owners
from sidx.lake.state import Lake
from sidx.lake.tables import not_in_source
from sidx.ranges import Commit, CommitLog, Span, Spans, Status
from sidx.store.migrations.step_2_lake_lines import migrate
from sidx.testing import builders as b
from tests.support.lake import TOKEN, MemorySource, event_ledgers

ALL = frozenset({"soroban", "classic", "fees", "calls", "storage"})


def as_format_1(db, metas, datasets=ALL):
    """A ledger for each version of meta, or an empty one for None, in one commit that claims every dataset."""
    chain = b.Chain(first=100)
    for meta in metas:
        effects = b.call(TOKEN, "pay"), b.event(TOKEN, "paid")
        chain.add(*[b.transaction(*effects, fee=100, meta=meta)] if meta else [])
    ingest(db, [MemorySource(chain)], datasets=datasets)
    [attempt] = {commit.attempt for _, commit in lake_owners(db)}
    db.command("TRUNCATE TABLE _commits")
    CommitLog(db).record([Commit("lake", attempt, Span(100, 99 + len(metas)), rows=999, parts=frozenset(datasets))])
    return attempt


@pytest.mark.parametrize(
    ("metas", "datasets", "unproven"),
    [
        ([3, None, 3, 4, None, 4, 3, 4, None], ALL, "100-102, 106, 108"),
        ([4, 4], {"soroban", "classic"}, "100-101"),
        ([3, 3], {"soroban"}, ""),
    ],
)
def test_only_fee_events_prove_that_classic_ones_were_in_the_source(db, metas, datasets, unproven):
    attempt = as_format_1(db, metas, datasets)
    for _ in range(2):
        migrate(db)
        lake = Lake.read(db)
        inputs = lake.inputs(table.storage for table in db.chain.tables)
        assert str(inputs.where(lambda commit: bool(not_in_source(commit))).spans) == unproven
        assert {(commit.attempt, commit.parts) for _, commit in inputs} == {(attempt, frozenset(datasets))}
        assert inputs.spans == lake.owners("_soroban_events").spans == Spans.between(100, 99 + len(metas))
    assert bool(lake.owners("_contract_calls")) == ("calls" in datasets)
    assert lake_damage(db, lake.headers, inputs.spans) == []


def test_what_was_dropped_stays_hidden_in_every_table(db):
    as_format_1(db, [4, 4])
    log = CommitLog(db)
    log.record([Commit("lake", log.new_attempt(), Span(0, 100), Status.DROPPED)])
    migrate(db)
    assert event_ledgers(db) == [101, 101]
    assert db.rows("SELECT ledger FROM contract_calls") == [(101,)]
