import json
from datetime import timedelta

import pytest

from sidx.testing import builders as b

TOKEN = b.contract("token")
LEDGERS = "SELECT sequence FROM ledgers ORDER BY sequence"


def chain_of(count, **options):
    """Ledgers from 1000 on, four to a day from 2026-01-01 on, with one event each."""
    chain = b.Chain(interval=timedelta(hours=6), **options)
    for amount in range(count):
        chain.add(b.event(TOKEN, "mint", data=amount))
    return chain


@pytest.fixture
def lake(workdir):
    return b.write_lake(workdir / "lake", chain_of(12))


def test_ingest_loads_only_what_is_missing(sidx, lake):
    assert sidx("ingest", lake, "--to", "1,003").stdout == "Loaded 4 ledgers (1000-1003) with 4 events.\n"
    assert sidx("ingest", lake).stdout.splitlines() == [
        "Loaded 8 ledgers (1004-1011) with 8 events.",
        "Skipped 4 ledgers (1000-1003), loaded already.",
    ]
    assert sidx("ingest", lake, "--from", 1011, "--force").stdout == "Loaded 1 ledger (1011) with 1 event.\n"
    assert sidx.rows("SELECT count(), uniqExact(ledger) FROM soroban_events") == [(12, 12)]


def test_datasets_are_chosen_by_name(sidx, lake):
    sidx("ingest", lake, "--datasets", "calls, storage")
    assert sidx.rows("SELECT count() FROM soroban_events") == [(0,)]
    assert "unknown dataset 'call'" in sidx("ingest", lake, "--datasets", "call", code=1).stderr


def test_dates_are_whole_days(sidx, lake):
    assert "(1004-1007)" in sidx("ingest", lake, "--from", "2026-01-02", "--to", "2026-01-02").stdout
    assert "no ledger in" in sidx("ingest", lake, "--from", "2026-02-01", code=1).stderr


def test_ledgers_that_no_source_holds_are_a_failure_after_the_rest_is_loaded(sidx, lake):
    result = sidx("ingest", lake, "--from", 1010, "--to", 1020, code=1)
    assert result.stdout.startswith("Loaded 2 ledgers")
    assert result.stderr == "error: no source holds 9 ledgers (1012-1020)\n"


def test_the_database_remembers_its_network(sidx, workdir):
    lake = b.write_lake(workdir / "lake", chain_of(2, passphrase=b.TESTNET))
    assert "another network" in sidx("ingest", lake, code=1).stderr
    sidx("--network", "testnet", "ingest", lake, "--to", 1000)
    sidx("ingest", lake)
    assert sidx.rows(LEDGERS) == [(1000,), (1001,)]
    assert "bound to another network" in sidx("ingest", lake, "--network", "pubnet", code=1).stderr


def test_a_damaged_ledger_is_named_and_what_was_committed_stays(sidx, lake):
    sidx("ingest", lake, "--to", 1001)
    (damaged,) = lake.glob("*/*--1005.xdr.zst")
    damaged.write_bytes(damaged.read_bytes()[:-20])
    assert damaged.name in sidx("ingest", lake, code=1).stderr
    loaded = sidx.rows(LEDGERS)
    assert loaded[:2] == [(1000,), (1001,)]
    assert (1005,) not in loaded


def test_a_loose_ledger_of_another_network_is_named(sidx, workdir):
    (path,) = b.write_lake(workdir / "lake", chain_of(1, passphrase=b.TESTNET)).glob("*/*.zst")
    message = sidx("ingest", path.rename(workdir / path.name), code=1).stderr
    assert path.name in message
    assert "another network" in message


def test_a_malformed_line_is_named_by_file_and_number(sidx, workdir):
    lines = list(b.event_lines(chain_of(3)))
    (workdir / "good.jsonl").write_text("".join(lines[:2] + lines[:1]))
    (workdir / "bad.jsonl").write_text(lines[2] + '{"ledger": oops}\n')
    assert sidx("ingest", "good.jsonl").stdout == "Read 3 events from files, 2 of them new.\n"
    message = sidx("ingest", "bad.jsonl", code=1).stderr
    assert "bad.jsonl" in message
    assert "line 2" in message
    assert sidx.rows("SELECT count() FROM soroban_events") == [(2,)]


def test_a_missing_path_is_named_as_text(sidx):
    assert sidx("ingest", "no\x1b[2Jpe", code=1).stderr == "error: no\\u001b[2Jpe: No such file or directory\n"


def test_a_foreign_directory_is_left_alone(sidx, lake):
    before = sorted(lake.rglob("*"))
    assert "is not a sidx database" in sidx("ingest", lake, "--db", lake, code=1).stderr
    assert sorted(lake.rglob("*")) == before


@pytest.mark.parametrize("bound", ["yesterday", "01/02/2026", "2026-02-30", "-1", "1e6", str(2**32)])
def test_a_bound_that_is_neither_ledger_nor_date_is_bad_usage(sidx, bound):
    assert "Invalid value for '--from'" in sidx("ingest", "lake", f"--from={bound}", code=2).stderr


def test_errors_can_be_json(sidx):
    entry = json.loads(sidx("ingest", "nope", "--log-format", "json", code=1).stderr)
    assert (entry["level"], entry["message"]) == ("error", "nope: No such file or directory")
