"""Real processes, killed at random moments or run side by side. `make soak` runs many more rounds."""

import os
import random
import re
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from sidx import Indexer
from sidx.errors import DatabaseMissingError
from sidx.testing import builders as b
from tests.operations.histories import FIRST, PATIENCE_SECONDS, all_rows, eventually, tangled_history

pytestmark = pytest.mark.slow

IS_SOAK = bool(os.environ.get("SIDX_SOAK"))
KILLS, CROWDED_ROUNDS = (20, 50) if IS_SOAK else (2, 1)
STEP = 12
"""New ledgers for each round, so that every job has work."""


def clean_run(source):
    with Indexer(db="clean") as indexer:
        indexer.ingest(source)
        indexer.backfill("market")
        return all_rows(indexer.reader())


def killed_at_work(child, dice, within):
    with suppress(subprocess.TimeoutExpired):
        child.wait(dice.uniform(0, within))
    child.kill()
    errors = child.communicate()[1]
    assert child.returncode in (0, -signal.SIGKILL), errors
    return child.returncode != 0


def finished(child):
    output, errors = child.communicate(timeout=PATIENCE_SECONDS * 5)
    assert child.returncode == 0, output + errors


def assert_nothing_half_done():
    with Indexer() as indexer, suppress(DatabaseMissingError):
        assert {problem.kind for problem in indexer.validate().problems} <= {"missing", "stale"}


@pytest.mark.parametrize("job", ["ingest", "backfill", "follow"])
def test_kills_at_random_moments_end_with_the_rows_of_a_clean_run(job, spawn, workdir):
    dice, chain, source = random.Random(job), tangled_history(1, STEP * KILLS * 5), workdir / "source"
    command = {
        "ingest": ["ingest", source],
        "backfill": ["plugin", "backfill", "market"],
        "follow": ["follow", source, "--from", FIRST, "--plugins", "market"],
    }[job]
    kills, rounds, within = 0, 0, 2.0
    while kills < KILLS:
        rounds += 1
        b.write_lake(source, chain[STEP * (rounds - 1) : STEP * rounds])
        if job == "backfill":
            with Indexer() as indexer:
                indexer.ingest(source)
        started = time.monotonic()
        bound = ["--to", chain[min(STEP * rounds, len(chain)) - 1].sequence]
        if killed_at_work(spawn(*command, *bound), dice, within):
            kills += 1
            within *= 1.05
        else:
            within = min(within, time.monotonic() - started) * 0.9
        assert_nothing_half_done()

    with Indexer() as indexer:
        if job == "follow":
            indexer.follow(source, FIRST, bound[1], plugins=["market"])
        else:
            indexer.ingest(source)
            indexer.backfill("market")
        assert indexer.validate().problems == []
        rows = all_rows(indexer.reader())
    assert rows == clean_run(source)


@pytest.mark.long
def test_three_workers_and_a_repair_beside_a_live_writer(server_database, spawn, workdir, monkeypatch):
    dice, source = random.Random(0), workdir / "source"
    chain = tangled_history(2, 2 * STEP * CROWDED_ROUNDS)
    live = spawn(
        "--db", server_database, "follow", b.write_lake(source, chain[:1]), "--from", FIRST, "--plugins", "market"
    )
    for start in range(0, len(chain), 2 * STEP):
        b.write_lake(source, chain[start : start + STEP])
        recent = ["--from", chain[max(start - STEP, 0)].sequence, "--to", chain[start + STEP - 1].sequence]
        jobs = [["ingest", source, "--force"], ["ingest", source], ["plugin", "backfill", "market", "--force"]]
        workers = [spawn("--db", server_database, *job, *recent) for job in dice.sample(jobs, 3)]
        repair = spawn("--db", server_database, "repair", source, "--force", *recent)
        for ledger in chain[start + STEP : start + 2 * STEP]:
            b.write_lake(source, [ledger])
            time.sleep(dice.uniform(0, 0.1))
        killed_at_work(workers.pop(), dice, within=0.5)
        for worker in workers:
            finished(worker)
        # It may end with 1, since the others can make stale again what it has redone.
        assert not re.search("^(error|Traceback)", repair.communicate(timeout=PATIENCE_SECONDS * 5)[1], re.MULTILINE)

    with Indexer(db=server_database) as indexer:
        eventually(lambda: indexer.validate(FIRST, chain[-1].sequence).ok)
        live.terminate()
        finished(live)
        assert all_rows(indexer.reader()) == clean_run(source)
