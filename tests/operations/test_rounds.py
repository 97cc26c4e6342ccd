"""A live round reads once for all plugins, and commits once."""

import threading
from collections import Counter

import pytest

from sidx.database import Database
from sidx.live import follower, upkeep
from sidx.live.run import Run, Worker
from sidx.projector import BackfillReport, Projector, Round
from sidx.projector.state import Snapshot
from sidx.ranges import CommitLog, Span
from sidx.testing import builders as b
from tests.operations.histories import POOL, steady_history, swap, swaps
from tests.support.lake import MemorySource
from tests.support.market import market

pytestmark = pytest.mark.slow

MOST_STATEMENTS = 30


class OneAtATime(MemorySource):
    """Offers the next ledger when the follower has nothing left to do."""

    def __init__(self, chain, on_ledger):
        super().__init__(chain)
        self.tip, self._on_ledger = chain[0].sequence, on_ledger

    def latest(self):
        return self.tip

    def wait(self, after, stop):
        self.tip += 1
        self._on_ledger()


def test_a_ledger_takes_few_statements_however_many_plugins_there_are(indexer, monkeypatch):
    monkeypatch.setattr(follower, "ROUND_SECONDS", 600)
    monkeypatch.setattr(upkeep, "REST_SECONDS", 600)
    monkeypatch.setattr(upkeep.Upkeep, "finish", lambda _: None)
    counts, token = [Counter()], b.contract("token")

    def counting(method, kind):
        def counted(*arguments, **options):
            counts[-1][kind] += threading.current_thread().name not in ("sidx-upkeep", "sidx-mending", "sidx-search")
            return method(*arguments, **options)

        return counted

    for name in ("rows", "command", "insert"):
        monkeypatch.setattr(Database, name, counting(getattr(Database, name), "statements"))
    monkeypatch.setattr(CommitLog, "record", counting(CommitLog.record, "commits"))
    chain, payment = steady_history(2), b.event(token, "transfer", b.account(1), b.account(2), data=5)
    for amount in (102, 103):
        busy = b.transaction(b.call(POOL, "swap"), swap(POOL, amount), payment, b.storage(POOL, "Price", 1, 2), fee=100)
        chain.add(busy, b.sighting(token, b.wasm_hash("token")))
    source = OneAtATime(chain, lambda: counts.append(Counter()))
    protocols = {name: each for name, each in indexer.registry.protocols.items() if each.language.chain == "stellar"}
    follower.Follower(Run(indexer.writer(), source, list(protocols.values()), first=100, last=103)).follow()

    last = counts[-1].copy()
    assert len(protocols) == 16
    assert (swaps(indexer.writer()), indexer.writer().rows("SELECT count() FROM sep41_movements")) == (
        [100, 101, 102, 103],
        [(2,)],
    )
    assert last["commits"] == 2, "one for the lake, and one for all plugins"
    assert last["statements"] <= MOST_STATEMENTS


@pytest.mark.parametrize("has_attempt", [False, True])
def test_a_round_cannot_outrank_a_retraction_that_came_after_its_snapshot(indexer, workdir, has_attempt):
    db, source = indexer.writer(), b.write_lake(workdir / "source", steady_history(3))
    indexer.ingest(source, last=100)
    projector = Projector(db, market())
    (projector if has_attempt else Projector(db, market())).catch_up()
    projector.adopt()
    indexer.ingest(source)
    late = Round(db, [projector.plan])
    CommitLog(db).retract(Span(102, 102))
    projector.catch_up(round=late)
    late.close()
    assert swaps(db) == [100, 101]
    indexer.ingest(source)
    projector.catch_up()
    assert swaps(db) == [100, 101, 102]


def test_a_poller_that_stops_at_complete_through_misses_nothing_behind_a_jump(indexer, monkeypatch):
    monkeypatch.setattr(follower, "LONGEST_CATCH_UP", 2)
    db, source, seen = indexer.writer(), MemorySource(steady_history(6)), []
    through = "SELECT ledger FROM complete_through WHERE table = 'market_swaps'"

    def poll(plugin, first, last):
        [(ledger,)] = db.rows(through)
        seen.append((ledger or 99, [each for each in swaps(db) if each <= (ledger or 0)]))

    follower.Follower(Run(db, source, [market()], first=100, last=105, listeners=[poll])).follow()
    assert [swapped for _, swapped in seen] == [list(range(100, ledger + 1)) for ledger, _ in seen]
    assert (seen[0][0], seen[-1][0]) == (99, 105)


def test_discoveries_leave_one_context_and_a_short_log(indexer, workdir):
    chain, db = steady_history(1), indexer.writer()
    for number in range(4):
        chain.add(b.event(b.contract("factory"), "pool", "usd", data=b.contract(number)))
    indexer.ingest(b.write_lake(workdir / "source", chain[:1]))
    indexer.backfill("market")
    for ledger in chain[1:]:
        indexer.ingest(b.write_lake(workdir / "source", [ledger]))
        Projector(db, market()).backfill()
    assert db.rows("SELECT count() FROM _contexts") == [(1,)]


@pytest.mark.parametrize("next_job", ["look", "backfill"])
def test_a_context_that_is_deleted_under_a_commit_on_its_way_is_stored_again(indexer, workdir, monkeypatch, next_job):
    chain, db = steady_history(1), indexer.writer()
    chain.add(swap(POOL, 7))
    chain.add(b.event(b.contract("factory"), "pool", "usd", data=b.contract("new")))
    source, worker = b.write_lake(workdir / "source", chain), Worker(Run(db, MemorySource(chain), [market()]))
    behind = worker.projectors["market"]
    indexer.ingest(source, last=100)
    behind.catch_up()
    indexer.ingest(source, last=101)
    late = Round(db, [behind.plan])
    behind.catch_up(round=late)
    indexer.ingest(source)
    Projector(db, market()).catch_up(Span(102, 102))
    late.close()
    assert [each.kind for each in indexer.validate().problems] == ["stale"]
    if next_job == "look":
        worker.decode_if_behind("market", Snapshot(db, worker.plans), Span(100, 102), is_thorough=False)
    else:
        monkeypatch.setattr(behind, "catch_up", lambda *_, **__: BackfillReport("market"))  # That was its commit.
        behind.backfill()
    assert indexer.validate().problems == []
