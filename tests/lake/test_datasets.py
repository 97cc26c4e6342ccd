"""Each table has its own line in the commit log, and a ledger gains a dataset without losing or redoing another."""

import threading
from dataclasses import replace

import pyarrow as pa
import pytest

from sidx import I128, Contracts, Maybe, Protocol, Row, Sequence
from sidx.audit.status import status
from sidx.audit.validation import validate
from sidx.chains.choosing import open_store
from sidx.chains.stellar import datasets
from sidx.chains.stellar.chain import STELLAR
from sidx.errors import SourceError
from sidx.lake import LakeWriter, ingest, keeping, lake_owners, tidy
from sidx.lake.state import Lake
from sidx.lake.tables import holding, not_in_source
from sidx.live import Monitor
from sidx.live.follower import follow
from sidx.live.run import Run
from sidx.projector import Projector
from sidx.ranges import Commit, CommitLog, Span, Spans, Status
from sidx.registry import Registry
from sidx.testing import builders as b
from sidx_decoders.stellar import ledger
from tests.docs.generate import lake_tables
from tests.support.lake import TOKEN, MemorySource, busy_chain

EVENTS, CALLS = "_soroban_events", "_contract_calls"
COUNTS = "SELECT DISTINCT event_count, call_count, version_count, storage_count FROM ledgers"

CLOSINGS = """
from sidx.chain import Dataset, LakeTable
from sidx.chains.stellar.datasets._columns import CLOSE_TIME, LEDGER

TABLE = LakeTable("closings", "One row for each close.", (LEDGER, CLOSE_TIME), order_by=("ledger",), key=("ledger",))
DATASETS = (Dataset("closings", "When ledgers closed", (TABLE,)),)
"""


class ClosingScanner(ledger.Scanner):
    """The scanner's part of the table `closings`."""

    def __init__(self, passphrase, names, order=None):
        super().__init__(passphrase, set(names) - {"closings"}, order)

    def take(self, lent=False) -> dict[str, pa.Table]:
        tables = super().take(lent)
        return tables | {"closings": tables["ledgers"].select(["ledger", "ledger_close_time"])}


class Paid(Row, table="pay_events"):
    amount = I128()


class Payment(Row, table="pay_operations"):
    amount = I128()
    asked = I128(optional=True)


def spied(monkeypatch, db, *methods):
    """The first arguments of the calls that follow."""
    seen = []
    for name in methods:
        real = getattr(db, name)
        monkeypatch.setattr(db, name, lambda first, *a, real=real, **k: seen.append(first) or real(first, *a, **k))
    return seen


def test_one_new_file_gives_an_existing_database_a_table_with_its_view_audit_and_docs(tmp_path, monkeypatch):
    source, location = MemorySource(busy_chain(3)), str(tmp_path / "db")
    with open_store(location, None) as db:
        ingest(db, [source], last=101)
    (tmp_path / "closings.py").write_text(CLOSINGS)
    monkeypatch.setattr(datasets, "__path__", [*datasets.__path__, str(tmp_path)])
    tables, declared = datasets.declared()
    monkeypatch.setattr("sidx.chains.stellar.chain.STELLAR", replace(STELLAR, tables=tables, datasets=declared))
    monkeypatch.setattr(ledger, "Scanner", ClosingScanner)

    with open_store(location, None) as db:
        assert ingest(db, [source]).loaded == Spans.of([102]), "an existing database keeps its own datasets"
        assert db.rows("SELECT ledger FROM closings") == []
        ingest(db, [source], datasets=["closings"])
        assert db.rows("SELECT * FROM closings ORDER BY 1") == db.rows(
            "SELECT ledger, close_time FROM ledgers ORDER BY 1"
        )
        assert validate(db, Registry()).ok
        db.command("INSERT INTO _closings SELECT * FROM _closings WHERE ledger = 101")
        assert list(map(str, validate(db, Registry()).problems)) == ["lake: duplicates 101-101: in closings"]
        assert "### `closings`\n\nOne row for each close." in lake_tables(db.chain)


def test_adding_a_dataset_writes_its_table_and_keeps_the_counts_of_the_others(db, monkeypatch):
    source = MemorySource(busy_chain(2))
    ingest(db, [source], datasets=["soroban", "storage"])
    inserted = spied(monkeypatch, db, "insert")
    ingest(db, [source], datasets=["calls"])
    assert sorted(inserted) == [CALLS, "_ledgers"]
    assert db.rows(COUNTS) == [(1, 1, 1, 1)]

    ingest(db, [source], datasets=["fees"])
    assert sorted(inserted[2:]) == ["_ledgers", EVENTS]
    assert db.rows(COUNTS) == [(2, 1, 1, 1)]
    tidy(db, grace=0)
    assert db.rows(f"SELECT count() FROM {EVENTS}") == db.rows("SELECT count() FROM soroban_events") == [(4,)]
    assert validate(db, Registry()).ok


def test_only_the_tables_that_read_a_new_dataset_go_stale(db):
    token, source = Contracts("token", pubnet=[TOKEN]), MemorySource(busy_chain(2))
    paid = token.event("paid", data=Paid.amount)
    steps = token.event("paid", data=Payment.amount), Maybe(token.call("pay", Payment.asked))
    projector = Projector(db, Protocol("pay", parsers=[paid, Sequence(*steps)]))
    ingest(db, [source], datasets=["soroban"])
    projector.backfill()
    assert db.rows("SELECT DISTINCT amount, asked FROM pay_operations") == [(2, None)]

    ingest(db, [source], datasets=["storage"])
    assert not any(state.stale for state in projector.audit())
    ingest(db, [source], 101, datasets=["calls"])
    stale = {state.table.name: str(state.stale) for state in projector.audit()}
    assert (stale["pay_events"], stale["pay_operations"]) == ("", "101")
    projector.backfill()
    assert db.rows("SELECT ledger, asked FROM pay_operations ORDER BY ledger") == [(100, None), (101, 1)]


def test_a_dataset_of_another_history_is_refused_by_the_stored_header(db):
    ingest(db, [MemorySource(busy_chain(1))], datasets=["soroban"])
    with pytest.raises(SourceError, match="ledger 100 contradicts the stored ledger 100"):
        ingest(db, [MemorySource(busy_chain(1, seed=1))], datasets=["calls"])
    assert db.rows(f"SELECT count() FROM {CALLS}") == [(0,)]
    assert db.rows(COUNTS) == [(1, 0, 1, 0)]


def test_replacing_a_header_retracts_the_other_datasets_in_the_same_insert(db, monkeypatch):
    ingest(db, [MemorySource(busy_chain(2))])
    commands = spied(monkeypatch, db, "command")
    ingest(db, [MemorySource(busy_chain(2, seed=1))], force=True, datasets=["soroban"])
    [commit] = [sql for sql in commands if '"committed"' in sql]
    assert commit.count('"committed"') == 3
    assert commit.count('"retracted"') == len(db.chain.tables) - 3
    assert db.rows("SELECT (SELECT count() FROM contract_calls), count() FROM contract_storage") == [(0, 0)]
    assert validate(db, Registry()).ok


def test_what_a_source_lacked_is_remembered_until_that_dataset_is_read_again(db):
    def absent():
        return [sorted(not_in_source(commit)) for _, commit in lake_owners(db)]

    old_meta = MemorySource(busy_chain(1, meta=3))
    ingest(db, [old_meta], datasets=["soroban"])
    assert absent() == [[]]
    ingest(db, [old_meta], datasets=["classic"])
    ingest(db, [old_meta], datasets=["calls"])
    assert absent() == [["classic"]]
    ingest(db, [MemorySource(busy_chain(1))], datasets=["fees"])
    assert absent() == [[]]


def test_kept_rows_keep_the_owners_that_they_were_decoded_from(db):
    source, dropped = MemorySource(busy_chain(2)), Span(100, 101)
    ingest(db, [source], datasets=["soroban"])
    ingest(db, [source], 101, datasets=["calls"])
    log, before = CommitLog(db), Lake.read(db)
    keeping.create_tables(db)
    kept = keeping.keep(db, before, Spans([dropped]), [101 << 32 | 1 << 12], frozenset())
    attempt = log.new_attempt()
    log.record([*kept, *(Commit(line, attempt, dropped, Status.DROPPED) for line in before.lines)])

    after = Lake.read(db).with_kept()
    for tables in ([EVENTS], [CALLS], [EVENTS, CALLS]):
        assert after.inputs(tables).spans == Spans([dropped])
        assert not after.inputs(tables).unlike(before.inputs(tables))
    assert [db.rows(after.select(table, "ledger")) for table in (EVENTS, CALLS)] == [[(101,)], [(101,)]]
    assert db.rows("SELECT count() FROM contract_calls") == [(0,)]


def test_a_live_ledger_takes_a_statement_for_each_table_with_rows_and_three_more(db, monkeypatch):
    source, writer = MemorySource(busy_chain(2)), LakeWriter(db)
    writer.write(source, Span(100, 100))
    statements = spied(monkeypatch, db, "insert", "command", "rows")
    writer.write(source, Span(101, 101))
    assert len(statements) == 10


def test_a_transaction_or_an_account_is_looked_up_in_the_parts_that_hold_it(db):
    chain, accounts = b.Chain(first=100), [b.account(number) for number in range(4)]
    for account in accounts:
        name = "rare" if account == accounts[2] else "transfer"
        chain.add(b.call(TOKEN, "pay"), b.event(TOKEN, name, account, accounts[0]))
    ingest(db, [MemorySource(chain)], chunk_size=1)
    account = f"unhex('{b.val(accounts[2]).to_xdr_bytes().hex()}')"
    for rows in (
        f"soroban_events WHERE tx_hash = '{chain[2].tx_hashes[1]}'",
        f"soroban_events WHERE topic_1_xdr = {account} OR topic_2_xdr = {account}",
        "soroban_events WHERE topic_0_sym = 'rare'",
        f"soroban_events WHERE topic_0_xdr = unhex('{b.val('rare').to_xdr_bytes().hex()}')",
        f"contract_calls WHERE tx_hash = '{chain[2].tx_hashes[0]}'",
    ):
        assert db.rows(f"SELECT ledger FROM {rows}") == [(102,)]
        assert [parts for _, table, parts, *_ in db.rows(f"EXPLAIN ESTIMATE SELECT * FROM {rows}") if parts] == [1]


@pytest.mark.parametrize("is_stored", [False, True])
def test_two_workers_with_different_datasets_leave_the_ledgers_with_both(server_database, is_stored):
    source = MemorySource(busy_chain(2))
    with open_store(server_database, None) as db:
        if is_stored:
            ingest(db, [source], datasets=["soroban"])
        rivals = iter([LakeWriter(db, ["storage"])])

        def race(_):
            for rival in rivals:
                rival.write(source, Span(100, 101))

        LakeWriter(db, ["calls"]).write(source, Span(100, 101), on_read=race)
        assert db.rows("SELECT DISTINCT call_count, storage_count, event_count FROM ledgers") == [(1, 1, is_stored)]
        assert holding(lake_owners(db), frozenset(["calls", "storage"])).count == 2
        assert validate(db, Registry()).problems == []


def test_a_dataset_that_some_ledgers_lack_is_shown_and_a_hole_in_it_is_mended(db):
    source = MemorySource(busy_chain(5))
    ingest(db, [source], datasets=["soroban"])
    for ledger_number in (101, 103):
        ingest(db, [source], ledger_number, ledger_number, datasets=["calls"])
    assert status(db, Registry(), "").lake.without == {"calls": Spans.of([100, 102, 104])}
    assert [str(each) for each in validate(db, Registry()).problems] == ["lake: missing 102-102: in calls"]
    follow(lambda: Run(db, source, last=104, datasets=frozenset(["calls"])), Monitor(), threading.Event())
    assert db.rows("SELECT ledger FROM contract_calls ORDER BY 1") == [(101,), (102,), (103,), (104,)]
