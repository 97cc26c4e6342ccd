"""An export also carries the base of state, kept rows and excerpts."""

import random

import pytest

from sidx import Indexer
from sidx.errors import SourceError
from sidx.exports import layers
from sidx.lake import coverage
from sidx.lake.state import Lake
from sidx.projector import Projector
from sidx.ranges import Spans
from sidx.testing import builders as b
from tests.snapshots.worlds import busy_network, state
from tests.state.bank import bank
from tests.support.lake import TOKEN, chain_of, event_ledgers
from tests.support.rpc_server import serving


def shown(indexer):
    Projector(indexer.writer(), bank).backfill()
    db = indexer.reader()
    kept = Lake.read(db).with_kept().select("_contract_versions", "ledger, contract_id, executable")
    vaults = db.rows("SELECT owner, debt, as_of, is_whole FROM bank_vaults ORDER BY ALL")
    return state(db), sorted(db.rows(kept)), vaults, indexer.status().as_json()["state"]


@pytest.mark.slow
@pytest.mark.parametrize("has_snapshot", [True, False], ids=["a snapshot", "--keep"])
def test_state_arrives_whole_or_not_at_all(workdir, monkeypatch, caplog, has_snapshot):
    monkeypatch.setattr(layers, "FILE_ROWS", 1)
    network = busy_network(random.Random(1), last=70)
    ledgers = b.write_lake("ledgers", network)
    with Indexer("a") as indexer:
        if has_snapshot:
            indexer.snapshot(network.write_archive(workdir / "archive"))
            indexer.ingest(ledgers)
        else:
            indexer.ingest(ledgers, last=68)
            indexer.follow(ledgers, last=70, keep=7, force=True)
        expected = shown(indexer)
        assert "the base of state" in indexer.export("out").layers
        assert not indexer.export("late", 67).layers
        assert "left out, since the bounds cut it off: the base of state" in caplog.text
    assert expected[2]
    last_file = max((workdir / "out").glob("_base*/*.parquet"))
    last_file.rename(aside := workdir / "aside")
    with Indexer("b") as indexer:
        with pytest.raises(SourceError, match="is missing"):
            indexer.ingest("out")
        assert not Lake.read(indexer.reader()).base
        aside.rename(last_file)
        assert indexer.ingest("out").layers
        assert shown(indexer) == expected
        assert {problem.subject for problem in indexer.validate().problems} == {"bank"}  # It is not installed.
        caplog.clear()
        assert not indexer.ingest("out").layers
        assert "left out" not in caplog.text


@pytest.mark.slow
def test_event_files_stay_excerpts(workdir, sidx):
    chain = chain_of(6)
    (workdir / "events.jsonl").write_text("".join(b.event_lines(chain)))
    sidx("ingest", "events.jsonl", "--db", "a")
    assert "Exported the ledgers of --only and of event files" in sidx("export", "bare", "--db", "a").stdout
    sidx("ingest", b.write_lake("ledgers", chain[2:4]), "--db", "a")
    sidx("export", "mixed", "--db", "a")
    for export, whole in [("bare", Spans()), ("mixed", Spans.between(102, 103))]:
        with Indexer(f"from-{export}") as indexer:
            indexer.ingest(export)
            assert event_ledgers(indexer.reader()) == list(range(100, 106))
            assert Lake.read(indexer.reader()).headers.complete == whole
            assert {problem.kind for problem in indexer.validate().problems} == {"partial"}


def test_ledgers_of_only_stay_complete_for_their_contracts(workdir, monkeypatch):
    quiet = b.contract("quiet")
    with serving(chain_of(3)) as node:
        with Indexer("a", rpc_rate_limit=10_000) as indexer:
            for contract in (TOKEN, quiet):
                indexer.ingest(node.url, only=contract)
            indexer.export("out")
        monkeypatch.setattr(coverage, "_LISTS", {})
        with Indexer("b") as indexer:
            indexer.ingest("out")
            assert (event_ledgers(indexer.reader()), indexer.validate().problems) == ([100, 101, 102], [])
            assert indexer.ingest(node.url, only=[TOKEN, quiet]).skipped == Spans.between(100, 102)
