"""After any mix of jobs and crashes, one more backfill leaves exactly the rows of a fresh one over the same lake."""

import itertools
import os
import random
from contextlib import contextmanager, suppress
from functools import partial

import pytest

from sidx import Indexer
from sidx.chains.stellar.selecting import RpcSelector
from sidx.database import Database
from sidx.lake import ingest, tidy
from sidx.live import follower, upkeep
from sidx.projector import Projector, chunks
from sidx.registry import Registry
from sidx.testing import builders as b
from tests.operations.histories import FIRST, decoded_rows, tangled_history
from tests.support.market import REGISTRY, market
from tests.support.rpc_server import serving

pytestmark = pytest.mark.slow

SOAK = os.environ.get("SIDX_SOAK")
SEEDS = range(20) if SOAK else (3, 11)
LEDGERS, JOBS = 40, 12
POOLS = [b.contract(f"pool {number}") for number in range(5)]


class CrashError(Exception):
    """Not an error that sidx expects, so nothing gets to record it."""


class Roads:
    plugin = "market"

    def __init__(self, seed, folder, monkeypatch, chain=None):
        self.dice, self.folder, self.patch = random.Random(seed), folder, monkeypatch
        self.chain = chain or tangled_history(seed, LEDGERS)
        self.source = b.write_lake(folder / "source", self.chain)
        self.edition, self.keeps = 0, [None, None, 5]
        self.jobs = [
            *[self.ingest, self.backfill, self.follow, self.select] * 2,
            self.excerpt,
            self.repair,
            self.upgrade,
        ]

    def indexer(self, *arguments):
        """With the edition of the plugin that is installed now."""
        indexer = Indexer(*arguments, rpc_rate_limit=10_000)
        indexer.registry = Registry()
        indexer.registry.add(market(edition=self.edition))
        return indexer

    def take_one(self):
        job = self.dice.choice(self.jobs)
        first = self.dice.randrange(FIRST, FIRST + LEDGERS)
        last = min(first + self.dice.randrange(12), FIRST + LEDGERS - 1)
        self.take(job, first, last)

    def take(self, job, first, last):
        self.patch.setattr(chunks, "CHUNK_INPUTS", self.dice.choice([8, 10**6]))
        self.patch.setattr(chunks, "FEW_LEDGERS", self.dice.choice([2, 100]))
        with self.indexer() as indexer, self.crashing(after=self.dice.choice([self.dice.randrange(30), 10**6])):
            job(indexer, first, last, force=self.dice.random() < 0.3)
        if self.dice.random() < 0.2:
            self.clean_up()

    @contextmanager
    def crashing(self, after):
        writes = itertools.count()

        def doomed(method):
            def write(*arguments, **options):
                if next(writes) >= after:
                    raise CrashError
                return method(*arguments, **options)

            return write

        with self.patch.context() as patch, suppress(CrashError):
            patch.setattr(Database, "command", doomed(Database.command))
            patch.setattr(Database, "insert", doomed(Database.insert))
            yield

    def ingest(self, indexer, first, last, force):
        chunk_size = self.dice.choice([3, 1000])
        ingest(indexer.writer(), indexer.sources(self.source), first, last, force, chunk_size=chunk_size)

    def excerpt(self, indexer, first, last, force):
        lines = b.event_lines(self.chain[first - FIRST : last - FIRST + 1])
        if chosen := [line for line in lines if self.dice.random() < 0.7]:
            (self.folder / "excerpt.jsonl").write_text("".join(chosen))
            indexer.ingest(self.folder / "excerpt.jsonl")

    def select(self, indexer, first, last, force):
        only = self.dice.choice(["market", "market", self.dice.sample(POOLS, 2), [REGISTRY]])
        self.patch.setattr(RpcSelector, "scan_ledgers", self.dice.choice([4, 10_000]))
        with serving(self.chain) as node:
            node.contracts.largest_page = self.dice.choice([3, 10_000])
            follow = partial(indexer.follow, keep=self.dice.choice(self.keeps))
            job = self.dice.choice([indexer.ingest, indexer.ingest, indexer.repair, follow])
            job(node.url, first, last, force=force or job is follow, only=only)

    def backfill(self, indexer, first, last, force):
        indexer.backfill(self.plugin, *self.dice.choice([(first, last), (None, None)]), force=force)

    def follow(self, indexer, first, last, force):
        self.patch.setattr(follower, "ROUND_LEDGERS", self.dice.choice([2, 5]))
        self.patch.setattr(follower, "LONGEST_CATCH_UP", self.dice.choice([3, 500]))
        self.patch.setattr(upkeep, "SLICE_LEDGERS", self.dice.choice([4, 1000]))
        indexer.follow(self.source, first, last, plugins=[self.plugin], keep=self.dice.choice(self.keeps), force=True)

    def upgrade(self, indexer, first, last, force):
        self.edition += 1

    def repair(self, indexer, first, last, force):
        indexer.repair(self.source, first, last, force=force)

    def clean_up(self):
        with self.indexer() as indexer:
            tidy(indexer.writer(), grace=0)
            Projector(indexer.writer(), indexer.protocol(self.plugin)).tidy(grace=0)


def fresh_rows(db, name, edition):
    Projector(db, market(name, edition=edition)).backfill()
    return decoded_rows(db, name)


@pytest.mark.parametrize("seed", SEEDS)
def test_any_mix_of_jobs_ends_with_the_rows_of_a_fresh_backfill(seed, indexer, workdir, monkeypatch):
    roads, db = Roads(seed, workdir, monkeypatch), indexer.writer()
    for _ in range(JOBS):
        roads.take_one()
    with roads.indexer() as last:
        last.backfill("market")
        assert not any(table.missing or table.stale for table in Projector(db, last.protocol("market")).audit())
        assert decoded_rows(db) == fresh_rows(db, "over_gaps", roads.edition)

        last.registry.add(market("over_gaps", edition=roads.edition))
        assert last.repair(roads.source, FIRST, FIRST + LEDGERS - 1).remaining.problems == []
    assert decoded_rows(db) == fresh_rows(db, "over_all", roads.edition)
    assert decoded_rows(db)["swaps"]


@pytest.mark.long
@pytest.mark.parametrize("seed", SEEDS if SOAK else SEEDS[:1])
def test_after_any_mix_of_jobs_only_gives_the_rows_of_whole_ledgers(seed, workdir, monkeypatch):
    roads = Roads(seed, workdir, monkeypatch)
    roads.keeps, roads.jobs = [None], [*[roads.select] * 4, roads.ingest, roads.excerpt, roads.backfill]
    for _ in range(JOBS if SOAK else JOBS // 2):
        roads.take_one()
    with roads.indexer() as indexer, serving(roads.chain) as node:
        indexer.ingest(node.url, only="market")
        indexer.backfill("market")
        assert indexer.validate().problems == []
        db = indexer.writer()
        assert db.rows("SELECT ledger FROM complete_through WHERE table = 'market_swaps'") == [(FIRST + LEDGERS - 1,)]
        selected = decoded_rows(db)
        indexer.ingest(roads.source)
        assert selected == fresh_rows(db, "whole", roads.edition)
    assert selected["swaps"]


@pytest.mark.parametrize("seed", SEEDS if SOAK else SEEDS[:1])
@pytest.mark.long
def test_a_kept_window_always_holds_the_rows_of_a_full_lake(seed, workdir, monkeypatch):
    """Each run starts after a pause, which may be longer than the window, and often with a new edition."""
    roads, seen = Roads(seed, workdir, monkeypatch), []
    roads.keeps = [keep := roads.dice.choice([3, 6])]
    tips = sorted(roads.dice.sample(range(FIRST + keep, FIRST + LEDGERS), 6 if SOAK else 3))
    for tip in tips:
        for job in (roads.dice.choice([roads.upgrade, roads.backfill]), roads.follow):
            roads.take(job, FIRST, tip)
        with roads.indexer() as indexer:
            roads.follow(indexer, FIRST, tip, force=False)
            assert (indexer.validate().problems, indexer.validate().ledgers.count) == ([], keep)
            seen.append((roads.edition, decoded_rows(indexer.writer())))

    for tip, (roads.edition, kept) in zip(tips, seen, strict=True):
        with roads.indexer("full") as indexer:
            indexer.ingest(roads.source, last=tip)
            indexer.backfill("market")
            full = decoded_rows(indexer.writer())
        window = {name: [row for row in full[name] if row[0] > tip - keep] for name in ("swaps", "failures")}
        assert kept == full | window
