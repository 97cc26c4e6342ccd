"""The runbook's questions get right answers, whatever has become of a range."""

import pytest

from sidx.chain import LAKE
from sidx.cryo.views import create_views
from sidx.errors import DatabaseError, SourceError
from sidx.indexer import Indexer
from sidx.lake.rewinding import Rewinder
from sidx.ranges import Commit, CommitLog, Span, Status
from tests.cryo.synthetic import GAPS, LIVENESS, NETWORK, STATES, chain_of
from tests.support.evm_node import RECEIPTS, FakeNode

DONE = "completed"


@pytest.fixture
def indexer(workdir):
    with Indexer("db", NETWORK, source_retries=0) as opened:
        create_views(opened.writer(), 100, renew=True)
        yield opened


def ask(indexer, sql, dataset="logs"):
    return indexer.writer().rows(sql, {"dataset": dataset, "size": 100, "ranges": 5})


@pytest.mark.slow
def test_a_gap_a_failure_and_a_reorg(indexer):
    db = indexer.writer()

    def progress():
        columns = "total_ranges, completed_ranges, failed_ranges, pending_ranges, overall_status, total_rows_indexed"
        return db.rows(f"SELECT {columns}, continuity_description FROM indexing_summary WHERE dataset = 'logs'")[0]

    with FakeNode(chain_of(430)) as node:
        indexer.ingest(node.url, 0, 149)
        assert ask(indexer, STATES) == [(0, 100, DONE, 40), (100, 150, DONE, 20)]
        assert ask(indexer, STATES, "blocks") == [(0, 100, DONE, 120), (100, 150, DONE, 60)]

        node.tamper(RECEIPTS, 351, lambda receipts: [], times=2)  # It is asked again by itself.
        with pytest.raises(SourceError):
            indexer.ingest(node.url, 300, 399)
        indexer.ingest(node.url, 400, 429)
        assert ask(indexer, GAPS) == [(100,), (200,)]
        assert ask(indexer, STATES) == [(0, 100, DONE, 40), (300, 400, "failed", None), (400, 430, DONE, 12)]
        [(cause,)] = db.rows("SELECT DISTINCT error_message FROM indexing_state WHERE error_message IS NOT NULL")
        assert "block 351" in cause
        assert progress() == (5, 2, 1, 2, "pending", 52, "fragmented_2_segments")
        runs = "SELECT range_description, num_segments FROM continuous_ranges WHERE dataset = 'logs'"
        assert db.rows(runs) == [("0-100", 1), ("400-430", 1)]

        indexer.ingest(node.url, 0, 429)
        assert ask(indexer, GAPS) == []
        assert progress() == (5, 5, 0, 0, "complete", 172, "fully_continuous")
        assert db.rows(runs) == [("0-430", 5)]

        fork = node.chain.fork(40)
        fork.add_empty(45)
        node.chain = fork
        Rewinder(db, *indexer.sources(node.url)).rewind()
        assert ask(indexer, GAPS) == [(300,), (400,)]
        assert ask(indexer, LIVENESS)[0][0] == 300
        assert db.rows("SELECT count(), max(block_number) FROM blocks FINAL") == [(390, 389)]

        indexer.ingest(node.url, 0)
        assert ask(indexer, STATES)[3:] == [(300, 400, DONE, 36), (400, 435, DONE, 0)]
        assert db.rows("SELECT count(), uniqExact(block_number) FROM blocks FINAL") == [(435, 435)]
        assert db.rows("SELECT count() FROM logs FINAL") == [(progress()[5],)]


def record(indexer, first, last, status=Status.COMMITTED, datasets=("logs",)):
    log, span = CommitLog(indexer.writer()), Span(first, last)
    is_news, attempt = status in (Status.PROCESSING, Status.FAILED), log.new_attempt()
    lines = [LAKE] if is_news else [f"lake.evm_{name}" for name in datasets]
    log.record(Commit(line, attempt, span, status, parts=frozenset(datasets)) for line in lines)


def test_only_a_range_that_is_whole_or_at_an_end_is_completed(indexer):
    def states(dataset="logs"):
        return [row[:3] for row in ask(indexer, STATES, dataset)]

    record(indexer, 0, 599, Status.PROCESSING)
    record(indexer, 0, 249)
    record(indexer, 251, 599)
    assert states()[1:4] == [(100, 200, DONE), (200, 300, "processing"), (300, 400, DONE)]

    record(indexer, 0, 129, Status.DROPPED)
    record(indexer, 300, 300, Status.RETRACTED)
    record(indexer, 600, 610)
    record(indexer, 612, 620)
    assert states() == [(130, 200, DONE), (200, 300, "processing"), (400, 500, DONE), (500, 600, DONE)]

    record(indexer, 0, 199, datasets=["blocks"])
    record(indexer, 0, 99, datasets=["withdrawals"])
    assert states("blocks") == [(0, 100, DONE)]
    assert states("traces") == []


def test_a_table_of_the_user_is_not_replaced(indexer):
    db = indexer.writer()
    db.command("DROP VIEW logs")
    db.command("CREATE TABLE logs ENGINE = Log AS SELECT 7 AS line")
    with pytest.raises(DatabaseError, match="logs that `sidx cryo` did not make"):
        create_views(db, 100, renew=True)
    assert db.rows("SELECT * FROM logs") == [(7,)]
