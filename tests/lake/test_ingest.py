import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sidx.chains.choosing import open_store
from sidx.chains.stellar import scanning
from sidx.chains.stellar.networks import TESTNET
from sidx.errors import OTHER_NETWORK, DatabaseError, SettingsError, SourceError, SourceUnavailableError
from sidx.lake import LAKE, LakeWriter, ingest, ingestion, lake_owners, loading, tidy
from sidx.lake.state import Lake
from sidx.ranges import Commit, CommitLog, Span, Spans, Status, count_rows
from sidx.sources.base import LedgerObject
from sidx.testing import builders as b
from sidx_decoders.stellar import strkey
from tests.shared import LEDGERS, needs_shared
from tests.support.lake import TOKEN, MemorySource, busy_chain, chain_of, event_ledgers, opened

CHAIN = chain_of(12)
OTHER_HISTORY = chain_of(12, seed=1)
STORAGE = ["_ledgers", "_soroban_events", "_contract_calls", "_contract_versions", "_contract_storage"]
ALL = list(range(100, 112))


@pytest.fixture(autouse=True)
def _no_pause_between_tries(monkeypatch):
    monkeypatch.setattr(loading, "FIRST_RETRY_SECONDS", 0)


def stored(db):
    return list(count_rows(db, STORAGE, "1").values())


def failures(db):
    return list(CommitLog(db).unfinished(LAKE, Status.FAILED))


def test_the_views_give_the_documented_columns(db):
    chain = b.Chain(first=100)
    topics = [b.string("many"), 1, 2, 3, "fifth", [6, 7]]
    ledger = chain.add(b.event(TOKEN, *topics, data=9), b.event(TOKEN, 5), b.event(None))
    ingest(db, [MemorySource(chain)])
    columns = "tx_hash, contract_id_hex, topic_0_sym, topic_count, topics_xdr, body_xdr"
    many, one, none = db.rows(
        f"SELECT {columns} FROM soroban_events WHERE tx_index BETWEEN 1 AND 3 ORDER BY tx_index", binary=True
    )
    topics_xdr = [b.val(topic).to_xdr_bytes() for topic in topics]
    raw_id = strkey.decode_contract(TOKEN)
    assert many == (ledger.tx_hashes[0].encode(), raw_id, b"many", 6, topics_xdr, b.val(9).to_xdr_bytes())
    assert one[2:5] == (None, 1, [b.val(5).to_xdr_bytes()])
    assert none[1:5] == (b"", None, 0, [])
    assert db.rows("SELECT sequence, hash, is_partial FROM ledgers") == [(100, ledger.hash, False)]


def test_each_table_has_a_commit_that_counts_its_rows(db):
    ingest(db, [MemorySource(busy_chain(1))])
    assert all(stored(db))
    assert [commit.rows for table in STORAGE for _, commit in Lake.read(db).owners(table)] == stored(db)
    assert db.rows("SELECT wasm_hash FROM contract_versions") == [(b.wasm_hash(1),)]
    assert db.rows("SELECT function, successful FROM contract_calls") == [("pay", True)]


@pytest.mark.parametrize(("chunk_size", "threads", "per_batch"), [(1000, 1, 1), (5, 3, 4), (3, 2, 1)])
def test_any_chunking_gives_the_same_lake_under_one_commit(db, tmp_path, monkeypatch, chunk_size, threads, per_batch):
    monkeypatch.setattr(scanning, "FLUSH_BYTES", 1000)
    folder = b.write_lake(tmp_path / "lake", CHAIN, ledgers_per_batch=per_batch)
    seen = []
    report = ingest(
        db, opened(db, folder), progress=lambda *now: seen.append(now), chunk_size=chunk_size, threads=threads
    )
    assert event_ledgers(db) == ALL
    assert (report.loaded, report.events, seen[-1]) == (Spans.of(ALL), 12, (12, 12))
    assert [span for span, _ in lake_owners(db)] == [Span(100, 111)]


def test_reading_goes_on_during_an_insert_and_its_late_failure_stops_the_commit(db, monkeypatch):
    monkeypatch.setattr(scanning, "FLUSH_BYTES", 1)
    insert, read_on = db.insert, threading.Event()

    def fails_late(table, rows, on_copied):
        insert(table, rows, on_copied)
        assert read_on.wait(30)
        raise DatabaseError("the sync failed")

    monkeypatch.setattr(db, "insert", fails_late)
    with pytest.raises(DatabaseError, match="the sync failed"):
        ingest(db, [MemorySource(CHAIN)], progress=lambda done, _: done < 2 or read_on.set())
    assert not lake_owners(db).complete


@pytest.mark.parametrize(("threads", "chunks"), [(1, 1), (2, 2), (4, 4), (64, 4)])
def test_a_short_load_is_shared_among_the_threads(db, monkeypatch, threads, chunks):
    monkeypatch.setattr(ingestion, "SMALLEST_CHUNK", 3)
    chain = b.Chain(first=120)
    for _ in range(12):
        chain.add()
    ingest(db, [MemorySource(chain)], chunk_size=12, threads=threads)
    assert db.rows("SELECT uniqExact(_part), count() FROM _ledgers") == [(chunks, 12)]


def test_rows_stored_ahead_of_their_headers_are_committed_with_them(db, monkeypatch):
    monkeypatch.setattr(scanning, "FLUSH_BYTES", 1)
    source = MemorySource(busy_chain(5))
    ingest(db, [source], datasets=["calls"])
    source.failures[103] = [SourceError("damaged")]
    with pytest.raises(SourceError, match="damaged"):
        ingest(db, [source], datasets=["soroban", "storage"])
    counts = db.rows("SELECT event_count, call_count, storage_count FROM ledgers ORDER BY sequence")
    assert counts == [(1, 1, 1)] * 3 + [(0, 1, 0)] * 2
    assert event_ledgers(db) == [100, 101, 102]
    assert db.rows("SELECT ledger FROM contract_storage ORDER BY ledger") == [(100,), (101,), (102,)]


def test_only_what_is_missing_is_read(db):
    ingest(db, [MemorySource(CHAIN)], 103, 105)
    source = MemorySource(CHAIN)
    report = ingest(db, [source], last=108)
    assert source.reads == [100, 101, 102, 106, 107, 108]
    assert report.skipped == Spans.between(103, 105)
    assert not ingest(db, [source], last=108).loaded
    assert event_ledgers(db) == ALL[:9]


def test_the_first_source_that_holds_a_ledger_supplies_it(db):
    first, second = MemorySource(CHAIN[4:8]), MemorySource(CHAIN)
    ingest(db, [first, second])
    assert first.reads == ALL[4:8]
    assert not set(first.reads) & set(second.reads)
    assert event_ledgers(db) == ALL


def test_bounds_beyond_the_sources_are_reported(db):
    source = MemorySource([*CHAIN[:2], *CHAIN[4:6]])
    assert not ingest(db, [source]).unavailable
    assert ingest(db, [source], 98, 107).unavailable == Spans.of([98, 99, 102, 103, 106, 107])
    assert ingest(db, [source], 200).unavailable == Spans.of([200])


def test_force_replaces_ledgers_and_tidy_frees_the_old_rows(db):
    ingest(db, [MemorySource(busy_chain(1))])
    once = stored(db)
    assert ingest(db, [MemorySource(busy_chain(1))], force=True).loaded == Spans.of([100])
    assert stored(db) == [2 * rows for rows in once]
    assert len(event_ledgers(db)) == once[1]
    tidy(db, grace=0)
    assert stored(db) == once


def test_more_datasets_load_a_ledger_again_and_keep_the_earlier_ones(db):
    source = MemorySource(busy_chain(1))
    counts = "SELECT event_count, call_count, storage_count FROM ledgers"
    ingest(db, [source], datasets=["calls"])
    assert db.rows(counts) == [(0, 1, 0)]
    ingest(db, [source], datasets=["soroban"])
    assert db.rows(counts) == [(1, 1, 0)]
    assert not ingest(db, [source], datasets=["calls"]).loaded
    with pytest.raises(SettingsError, match="unknown dataset 'sorban'"):
        ingest(db, [source], datasets=["sorban"])


def test_ledgers_before_a_damaged_one_stay_and_a_later_run_resumes(db):
    source = MemorySource(CHAIN)
    source.batches[107] = source.batches[107][:-8]
    with pytest.raises(SourceError, match="object 107: "):
        ingest(db, [source], chunk_size=5, threads=1)
    assert event_ledgers(db) == ALL[:7]
    [(span, entry)] = failures(db)
    assert (span, entry.tries) == (Span(107, 109), 1)
    assert "object 107" in entry.error
    assert ingest(db, [MemorySource(CHAIN)]).loaded == Spans.between(107, 111)
    assert (event_ledgers(db), failures(db)) == (ALL, [])


def test_a_ledger_of_another_network_is_refused(db):
    with pytest.raises(SourceError, match=r"object 100: .*network"):
        ingest(db, [MemorySource(chain_of(2, passphrase=TESTNET))])
    assert [entry.error_code for _, entry in failures(db)] == [OTHER_NETWORK]
    assert not lake_owners(db)


def test_an_object_that_holds_another_ledger_leaves_no_hole(db):
    source = MemorySource(CHAIN)
    source.batches[102] = source.batches[105]
    with pytest.raises(SourceError, match="object 102 should hold ledger 102"):
        ingest(db, [source])
    assert event_ledgers(db) == [100, 101]


def test_a_source_that_ends_early_leaves_no_hole(db, monkeypatch):
    source = MemorySource(CHAIN)
    monkeypatch.setattr(source, "objects", lambda span: MemorySource.objects(source, Span(100, 101)))
    with pytest.raises(SourceError, match="memory does not hold ledger 102"):
        ingest(db, [source])
    assert lake_owners(db).spans == Spans.between(100, 101)


def test_an_empty_source_is_named(db):
    with pytest.raises(SourceError, match="memory holds no ledgers"):
        ingest(db, [MemorySource([])])


def test_a_break_in_the_hash_chain_ends_the_commit(db):
    with pytest.raises(SourceError, match=r"object 104: .*contradicts ledger 103 of object 103"):
        ingest(db, [MemorySource([*CHAIN[:4], *OTHER_HISTORY[4:]])])
    assert event_ledgers(db) == ALL[:4]


@pytest.mark.parametrize("kept", [slice(0, 2), slice(10, 12)])
@pytest.mark.parametrize("chunk_size", [2, 1000])
def test_nothing_of_another_history_gets_in_beside_stored_ledgers(db, kept, chunk_size):
    ingest(db, [MemorySource(CHAIN[kept])])
    with pytest.raises(SourceError, match="contradicts the stored ledger"):
        ingest(db, [MemorySource(OTHER_HISTORY)], chunk_size=chunk_size)
    assert event_ledgers(db) == ALL[kept]


def test_force_may_replace_a_whole_history_but_not_a_part_of_one(db):
    ingest(db, [MemorySource(CHAIN)])
    with pytest.raises(SourceError, match="contradicts the stored ledger 102"):
        ingest(db, [MemorySource(OTHER_HISTORY)], 103, 104, force=True)
    ingest(db, [MemorySource(OTHER_HISTORY)], force=True, chunk_size=4)
    assert db.rows("SELECT hash FROM ledgers ORDER BY sequence") == [(ledger.hash,) for ledger in OTHER_HISTORY]


def test_an_outage_is_retried_from_where_it_struck(db):
    source = MemorySource(CHAIN, {105: [SourceUnavailableError("timed out")] * 2})
    assert ingest(db, [source]).loaded == Spans.of(ALL)
    assert source.reads == [*ALL[:5], 105, 105, *ALL[5:]]
    assert (event_ledgers(db), failures(db)) == (ALL, [])


def test_a_lasting_outage_is_recorded_with_its_tries(db):
    with pytest.raises(SourceUnavailableError):
        ingest(db, [MemorySource(CHAIN, {105: [SourceUnavailableError("timed out")] * 9})])
    [(span, entry)] = failures(db)
    assert (span, entry.tries, entry.error) == (Span(105, 111), loading.TRIES, "timed out")
    assert entry.worker


def test_a_crash_between_rows_and_commit_neither_loses_nor_repeats(db, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sidx.ranges.Attempt.commit", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            ingest(db, [MemorySource(CHAIN)])
    assert event_ledgers(db) == []
    ingest(db, [MemorySource(CHAIN)])
    tidy(db, grace=0)
    assert (event_ledgers(db), stored(db)[:2]) == (ALL, [12, 12])


@pytest.mark.parametrize("flush_bytes", [1, scanning.FLUSH_BYTES], ids=["ahead", "with its headers"])
@pytest.mark.parametrize("copies", [0, 2])
def test_an_insert_that_is_lost_or_repeated_is_never_committed(db, monkeypatch, copies, flush_bytes):
    monkeypatch.setattr(scanning, "FLUSH_BYTES", flush_bytes)
    insert, faults = db.insert, [copies]

    def faulty_insert(table, rows, _on_copied):
        for _ in range(faults.pop() if faults and table == "_soroban_events" else 1):
            insert(table, rows)

    monkeypatch.setattr(db, "insert", faulty_insert)
    ingest(db, [MemorySource(CHAIN)])
    assert event_ledgers(db) == ALL
    assert [commit.tries for _, commit in lake_owners(db)] == [2]


@pytest.mark.parametrize("count", ["count()", "countIf("], ids=["of rows", "of headers"])
def test_a_stale_read_after_the_insert_leads_to_a_retry(db, monkeypatch, count):
    rows, stale = db.rows, [f"0 * {count}"]

    def once_stale(sql, **how):
        return rows(sql.replace(count, stale.pop()) if stale and count in sql and "_attempt =" in sql else sql, **how)

    monkeypatch.setattr(db, "rows", once_stale)
    ingest(db, [MemorySource(CHAIN)])
    assert event_ledgers(db) == ALL
    assert [commit.tries for _, commit in lake_owners(db)] == [2]


def test_a_refusal_by_the_database_is_reported_and_recorded(db):
    db.command("ALTER TABLE _soroban_events MODIFY SETTING min_free_disk_bytes_to_perform_insert = 1000000000000000000")
    with pytest.raises(DatabaseError, match="the disk is full"):
        ingest(db, [MemorySource(CHAIN)])
    assert [span for span, _ in failures(db)] == [Span(100, 111)]
    assert db.rows("SELECT count() FROM ledgers") == [(0,)]


def test_a_live_writer_grows_one_commit_and_renews_its_attempt_after_a_failure(db):
    source, writer = MemorySource(CHAIN, {104: [SourceUnavailableError("later")]}), LakeWriter(db)
    for ledger in ALL[:3]:
        writer.write(source, Span(ledger, ledger))
    with pytest.raises(SourceUnavailableError):
        writer.write(source, Span(103, 105))
    writer.write(source, Span(104, 105))
    assert [span for span, _ in lake_owners(db)] == [Span(100, 103), Span(104, 105)]
    assert event_ledgers(db) == ALL[:6]


def test_a_chunk_that_another_worker_took_is_done_last_and_not_skipped(server_database):
    with open_store(server_database, None) as db:
        log, source = CommitLog(db), MemorySource(CHAIN)
        log.record([Commit(LAKE, log.new_attempt(), Span(100, 103), Status.PROCESSING, worker="gone:1")])
        ingest(db, [source], chunk_size=4, threads=1)
        assert source.reads == ALL[4:] + ALL[:4]
        assert event_ledgers(db) == ALL


def test_workers_on_a_server_end_with_each_row_once(server_database):
    def work(_):
        with open_store(server_database, None) as db:
            ingest(db, [MemorySource(CHAIN)], chunk_size=3, threads=1)
            return event_ledgers(db)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(3))) == [ALL] * 3


@needs_shared
def test_real_events_take_at_most_forty_bytes_each_and_their_indexes_little_more(db):
    assert ingest(db, opened(db, LEDGERS / "pubnet")).events == 16_507
    [(size, indexes)] = db.rows(
        "SELECT sum(bytes_on_disk), sum(secondary_indices_compressed_bytes) FROM system.parts "
        "WHERE active AND table = '_soroban_events'"
    )
    assert (size - indexes) / 16_507 <= 40
    assert indexes / 16_507 <= 1.35


def test_sorted_rows_of_an_object_that_fails_are_left_out(db, monkeypatch):
    monkeypatch.setattr("sidx_decoders.stellar.ledger.columns.FEWEST_SORTED", 1)
    chain = b.Chain(first=100)
    for _ in range(3):
        chain.add(b.event(b.contract(1), "a"), b.event(b.contract(2), "b"))
    source = MemorySource(chain)
    lacking_one = LedgerObject("short", Span(102, 103), lambda: source.batches[102])
    objects = [*source.objects(Span(100, 101)), lacking_one]
    monkeypatch.setattr(source, "objects", lambda _: objects)
    with pytest.raises(SourceError, match="short should hold ledger 103"):
        LakeWriter(db).write(source, Span(100, 103))
    assert db.rows("SELECT ledger, count() FROM _soroban_events GROUP BY 1 ORDER BY 1") == [(100, 2), (101, 2)]
