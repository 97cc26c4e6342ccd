"""After any mix of jobs and crashes, one more backfill leaves exactly the rows of a fresh one over the same lake."""

import itertools
import os
import random
from contextlib import contextmanager, suppress

import pytest

from sidx import Indexer
from sidx.database import Database
from sidx.lake import ingest, tidy
from sidx.operations.live import follower, upkeep
from sidx.projector import Projector, census
from sidx.testing import builders as b
from tests.operations.histories import FIRST, decoded_rows, tangled_history
from tests.support.market import market

SEEDS = range(20) if os.environ.get("SIDX_SOAK") else (3, 11)
LEDGERS, JOBS = 40, 12


class CrashError(Exception):
    """Not an error that sidx expects, so nothing gets to record it."""


class Roads:
    def __init__(self, seed, folder, monkeypatch):
        self.dice, self.folder, self.patch = random.Random(seed), folder, monkeypatch
        self.chain = tangled_history(seed, LEDGERS)
        self.source = b.write_lake(folder / "source", self.chain)

    def take_one(self):
        job = self.dice.choice([self.ingest, self.ingest, self.excerpt, *[self.backfill] * 2, self.follow, self.repair])
        first = self.dice.randrange(FIRST, FIRST + LEDGERS)
        last = min(first + self.dice.randrange(12), FIRST + LEDGERS - 1)
        self.patch.setattr(census, "CHUNK_INPUTS", self.dice.choice([8, 10**6]))
        with Indexer() as indexer, self.crashing(after=self.dice.choice([self.dice.randrange(20), 10**6])):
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

    def backfill(self, indexer, first, last, force):
        indexer.backfill("market", *self.dice.choice([(first, last), (None, None)]), force=force)

    def follow(self, indexer, first, last, force):
        self.patch.setattr(follower, "ROUND_LEDGERS", self.dice.choice([2, 5]))
        self.patch.setattr(follower, "LONGEST_CATCH_UP", self.dice.choice([3, 500]))
        self.patch.setattr(upkeep, "SLICE_LEDGERS", self.dice.choice([4, 1000]))
        indexer.follow(self.source, first, last, plugins=["market"])

    def repair(self, indexer, first, last, force):
        indexer.repair(self.source, first, last, force=force)

    def clean_up(self):
        with Indexer() as indexer:
            tidy(indexer.writer(), grace=0)
            Projector(indexer.writer(), market()).tidy(grace=0)


def fresh_rows(db, name):
    Projector(db, market(name)).backfill()
    return decoded_rows(db, name)


@pytest.mark.parametrize("seed", SEEDS)
def test_any_mix_of_jobs_ends_with_the_rows_of_a_fresh_backfill(seed, indexer, workdir, monkeypatch):
    roads, db = Roads(seed, workdir, monkeypatch), indexer.writer()
    for _ in range(JOBS):
        roads.take_one()
    indexer.backfill("market")
    assert not any(table.missing or table.stale for table in Projector(db, market()).audit())
    assert decoded_rows(db) == fresh_rows(db, "over_gaps")

    indexer.registry.add(market("over_gaps"))
    assert indexer.repair(roads.source, FIRST, FIRST + LEDGERS - 1).remaining.problems == []
    assert decoded_rows(db) == fresh_rows(db, "over_all")
    assert decoded_rows(db)["swaps"]
