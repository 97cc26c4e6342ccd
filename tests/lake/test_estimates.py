"""The line that says what a long load will take."""

import logging
import re

from sidx.errors import SourceError
from sidx.lake import estimates, ingest
from sidx.testing import builders as b
from sidx.text import rough_count, rough_duration, rough_size
from tests.support.lake import TOKEN, MemorySource, chain_of


def test_a_long_load_is_judged_by_ledgers_from_all_over_it(db, caplog, monkeypatch):
    monkeypatch.setattr(estimates, "LONG_JOB_LEDGERS", 300)
    caplog.set_level(logging.INFO, "sidx")
    chain = b.Chain(first=100)
    for place in range(300):
        chain.add(*(b.event(TOKEN, "tick", data=n) for n in range(6 if place >= 200 else 0)))
    ingest(db, [MemorySource(chain)], datasets=["soroban"], chunk_size=10)
    [line] = [message for message in caplog.messages if "to load" in message]
    assert re.fullmatch(
        r"300 ledgers to load: about 900 rows, [\d.]+ \w+ and [\d.]+ .B of disk, judging by 3 of them", line
    )
    assert db.rows("SELECT (SELECT count() FROM _ledgers) + (SELECT count() FROM _soroban_events)") == [(900,)]


def test_a_short_load_reads_each_ledger_once_and_a_failed_sample_stops_nothing(db, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "sidx")
    source = MemorySource(chain_of(320))
    ingest(db, [source], last=119)
    assert source.reads == list(range(100, 120))
    monkeypatch.setattr(estimates, "LONG_JOB_LEDGERS", 300)
    source.failures[120] = [SourceError("unlucky")]
    assert ingest(db, [source]).loaded.count == 300
    assert "to load" not in caplog.text


def test_rough_figures():
    assert [rough_count(n) for n in (7, 1_234_567)] == ["7", "1,200,000"]
    assert [rough_size(n) for n in (300, 1.54e9, 27.4e9)] == ["0.3 kB", "1,500 MB", "27 GB"]
    assert [rough_duration(n) for n in (12.3, 600, 9000, 1e6)] == ["12 s", "10 min", "2.5 h", "12 days"]
