"""Loading, dates, audits and many workers on an EVM chain, which are the same code as Stellar's."""

import subprocess
import threading
from datetime import timedelta

import pytest

from sidx import Indexer
from sidx.chains.evm import reading
from sidx.errors import SourceError
from sidx.ranges import Spans
from sidx.testing import evm
from tests.support.cli import SIDX
from tests.support.evm_lake import DATASETS, add_busy_block, busy_chain, rows_of
from tests.support.evm_node import BLOCK, RECEIPTS, TRACES, FakeNode


@pytest.fixture(scope="module")
def indexer(tmp_path_factory):
    with Indexer(db=str(tmp_path_factory.mktemp("db")), network="ethereum") as opened:
        yield opened


@pytest.mark.slow
def test_every_dataset_loads_from_block_0_and_a_repair_mends_repeated_rows(indexer):
    with FakeNode(chain := busy_chain(6, first=0)) as node:
        assert indexer.ingest(node.url, datasets=DATASETS).loaded == Spans.between(0, 5)
        whole = rows_of(indexer.writer(), chain)
        assert [len(whole[name]) for name in ("blocks", "transactions", "traces", "code_diffs")] == [6, 10, 20, 5]
        assert not indexer.validate(0, 5).problems
        indexer.writer().command("INSERT INTO _evm_traces SELECT * FROM _evm_traces WHERE ledger = 3")
        [problem] = indexer.validate(0, 5).problems
        assert (problem.span.first, problem.span.last, "evm_traces" in problem.detail) == (3, 3, True)
        indexer.repair(node.url, 0, 5)
    assert not indexer.validate(0, 5).problems
    assert rows_of(indexer.writer(), chain) == whole


def test_a_dataset_is_added_alone_and_only_to_the_same_blocks(indexer, tmp_path):
    chain = busy_chain(3)
    first, last, db = chain[0].number, chain[-1].number, indexer.writer()
    add_busy_block(other := chain.fork(1))
    with FakeNode(chain) as node:
        indexer.ingest(node.url, first, datasets=["logs"])
        node.calls.clear()
        indexer.ingest(node.url, first, last - 1, datasets=["traces"])
        assert (node.calls[TRACES], node.calls[RECEIPTS]) == (2, 0)
        assert db.rows(f"SELECT count() FROM _evm_logs WHERE ledger BETWEEN {first} AND {last}") == [(9,)]
        assert not indexer.validate(first, last).problems
        with pytest.raises(SourceError, match="contradicts the stored"):
            indexer.ingest(evm.write_recordings(tmp_path, other), datasets=["traces"])
    assert {row[0] for row in rows_of(db, chain, ["traces"])["traces"]} == {first, last - 1}


def test_dates_are_found_in_the_node(indexer):
    chain = evm.Chain(first=0, interval=timedelta(hours=6), seed=1)
    chain.add_empty(12)
    with FakeNode(chain) as node:
        [source] = indexer.sources(node.url)
        timeline = indexer.writer().chain.timeline(indexer.writer(), source)
        noon = int(chain[6].time.timestamp())
        assert (timeline.first_from(noon), timeline.last_until(noon - 1), timeline.first_from(0)) == (6, 5, 0)


def test_a_day_is_loaded_from_recordings(indexer, tmp_path):
    chain = evm.Chain(first=500, interval=timedelta(hours=6))
    chain.add_empty(12)
    report = indexer.ingest(evm.write_recordings(tmp_path, chain), "2026-01-02", "2026-01-02", datasets=["withdrawals"])
    assert report.loaded == Spans.between(504, 507)


def test_large_blocks_make_small_batches(indexer, monkeypatch):
    monkeypatch.setattr(reading, "REPLY_BYTES", 1)
    monkeypatch.setattr("sidx.chains.evm.sources.node.PAGE_BYTES", 1)
    chain, db, counted = busy_chain(3), indexer.writer(), []
    with FakeNode(chain) as node:
        spans = Spans.between(chain[0].number, chain[-1].number)
        batches = db.chain.reader(db, frozenset(["blocks"])).read(*indexer.sources(node.url), spans, counted.append)
        assert [(len(batch.headers), node.calls[BLOCK]) for batch in batches] == [(1, 1), (1, 2), (1, 3)]
    assert sum(counted) == 3


@pytest.mark.parametrize(
    ("table", "column"),
    [("transactions", "from_address"), ("logs", "topic1"), ("logs", "topic0"), ("traces", "transaction_hash")],
)
def test_a_lookup_of_what_is_absent_reads_no_granule(indexer, tmp_path, table, column):
    indexer.ingest(evm.write_recordings(tmp_path, busy_chain(1)), datasets=[table])
    lookup = f"EXPLAIN indexes = 1 SELECT * FROM evm_{table} WHERE {column} = '0x1234'"
    plan = "\n".join(line for (line,) in indexer.writer().rows(lookup))
    assert "Granules: 0/" in plan.split("Skip")[-1], plan


@pytest.mark.slow
def test_a_server_gives_the_same_rows_and_names_a_malformed_value(indexer, server_database):
    with FakeNode(chain := busy_chain(3)) as node, Indexer(server_database, "ethereum", source_retries=0) as remote:
        for each in (indexer, remote):
            each.ingest(node.url, chain[0].number, datasets=DATASETS)
        assert rows_of(remote.writer(), chain) == rows_of(indexer.writer(), chain)
        number = add_busy_block(chain).number
        for change, words in ((lambda r: [r[0] | {"gasUsed": "0xzz"}, r[1]], "`gasUsed`"), (lambda r: 5, "shape")):
            node.tamper(RECEIPTS, number, change)
            with pytest.raises(SourceError, match=words):
                remote.ingest(node.url, number, datasets=["logs"])


@pytest.mark.slow
def test_workers_share_a_server_and_one_that_is_killed_leaves_nothing(server_database):
    chain = evm.Chain(first=900)
    for number in range(900, 2100):
        add_busy_block(chain) if number % 50 == 0 else chain.add()
    with FakeNode(chain) as node, Indexer(server_database, "ethereum") as indexer:
        tables = "SELECT name FROM system.tables WHERE database IN (currentDatabase(), '') ORDER BY name"
        before, is_midway = indexer.writer().rows(tables), threading.Event()
        command = [SIDX, "--db", server_database, "ingest", node.url, "--from", "900", "--datasets", "logs,traces"]
        node.before_answer = lambda method, params: params[:1] == [hex(1500)] and is_midway.set()
        with subprocess.Popen(command) as doomed:
            assert is_midway.wait(120)
            doomed.kill()
        assert [worker.wait() for worker in [subprocess.Popen(command) for _ in range(2)]] == [0, 0]
        assert not indexer.validate().problems
        assert indexer.writer().rows("SELECT count(), uniqExact(block_number) FROM evm_logs") == [(72, 24)]
        assert indexer.writer().rows("SELECT count() FROM ledgers") == [(1200,)]
        assert indexer.writer().rows(tables) == before
