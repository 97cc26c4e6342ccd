"""Each kind of problem is made on purpose, found by `validate`, and mended by `repair`."""

import json
from pathlib import Path

import pytest

from sidx import TESTNET, Indexer
from sidx.errors import SourceError
from sidx.projector import Projector, stored_tables
from sidx.registry import plugin_manager
from sidx.testing import builders as b
from tests.operations.histories import POOL, all_rows, steady_history, swap, swaps
from tests.support import market

pytestmark = pytest.mark.slow

CHAIN = steady_history(10)
EVERY_SWAP = list(range(100, 110))


@pytest.fixture
def source(workdir):
    return b.write_lake(workdir / "source", CHAIN)


@pytest.fixture
def loaded(indexer, source):
    indexer.ingest(source)
    indexer.backfill("market")
    return indexer


def problems(indexer, *bounds):
    found = indexer.validate(*bounds).problems
    return [(each.kind, each.subject, each.span and (each.span.first, each.span.last)) for each in found]


def foreign_chain():
    chain = b.Chain(first=5, passphrase=TESTNET)
    chain.add(b.event(b.contract(1), "ping"))
    return chain


def storage_of(indexer, name):
    return next((table.storage for table in stored_tables(indexer.writer()) if table.name == name), name)


def test_gaps_are_named_by_their_first_and_last_ledger(sidx, indexer, source, workdir):
    (workdir / "events.jsonl").write_text("".join(b.event_lines([CHAIN[4], CHAIN[6]])))
    indexer.ingest(source, 100, 101)
    indexer.ingest([source, "events.jsonl"], 109, 109)
    indexer.ingest("events.jsonl")
    report = json.loads(sidx("validate", "--json", code=1).stdout)
    assert (report["ok"], report["first"], report["last"]) == (False, 100, 109)
    assert [(each["kind"], each["first"], each["last"]) for each in report["problems"]] == [
        ("missing", 102, 103),
        ("missing", 105, 105),
        ("missing", 107, 108),
        ("partial", 104, 104),
        ("partial", 106, 106),
    ]
    assert "lake: missing 110-120" in sidx("validate", "--from", 109, "--to", 120, code=1).stdout
    assert "No gaps" in sidx("validate", "--to", 101).stdout

    assert "Loaded 7 ledgers (102-108)" in sidx("repair", source).stdout
    assert "No gaps" in sidx("validate").stdout


def test_a_failed_range_keeps_its_cause_until_it_is_repaired(sidx, indexer, source):
    [path] = source.glob("*/*--107.xdr.zst")
    path.write_bytes(b"not a ledger")
    with pytest.raises(SourceError):
        indexer.ingest(source)
    assert problems(indexer) == [("failed", "lake", (107, 109))]
    assert path.name in sidx("status").stdout
    assert path.name in sidx("repair", source, code=1).stderr

    b.write_lake(source, CHAIN)
    assert indexer.repair(source).remaining.ok


def test_undecoded_and_stale_ledgers_are_decoded_without_reading_the_source(indexer, source):
    indexer.ingest(source)
    indexer.backfill("market", last=107)
    indexer.ingest(source, 102, 103, force=True)
    assert {("missing", "market", (108, 109)), ("stale", "market", (102, 103))} <= set(problems(indexer))
    report = indexer.repair(source)
    assert (report.reloaded.count, report.remaining.ok, swaps(indexer.writer())) == (0, True, EVERY_SWAP)


DELETE = "ALTER TABLE {0} DELETE WHERE ledger = 104 SETTINGS mutations_sync = 1"
REPEAT = "INSERT INTO {0} SELECT * FROM {0} WHERE ledger = 104"
FORGE = "ALTER TABLE {0} UPDATE hash_bytes = previous_hash_bytes WHERE ledger = 104 SETTINGS mutations_sync = 1"


@pytest.mark.parametrize(
    ("table", "statement", "expected"),
    [
        ("_soroban_events", DELETE, [("wrong_count", "lake", (104, 104))]),
        ("_ledgers", DELETE, [("wrong_count", "lake", (104, 104))]),
        ("_soroban_events", REPEAT, [("duplicates", "lake", (104, 104))]),
        ("_ledgers", FORGE, [("broken_chain", "lake", (104, 105))]),
        ("market_swaps", DELETE, [("wrong_count", "market", (100, 109))]),
        ("market_swaps", REPEAT, [("duplicates", "market", (104, 104)), ("wrong_count", "market", (100, 109))]),
    ],
)
def test_damage_behind_a_commit_is_found_and_repaired(loaded, source, table, statement, expected):
    loaded.writer().command(statement.format(storage_of(loaded, table)))
    assert problems(loaded) == expected
    assert loaded.repair(source).remaining.ok
    assert swaps(loaded.writer()) == EVERY_SWAP


@pytest.mark.parametrize("table", ["market_swaps", "market_failures"])
@pytest.mark.parametrize("is_cut_by_bounds", [True, False])
def test_rows_lost_from_a_commit_that_is_seen_in_part_are_found(indexer, workdir, table, is_cut_by_bounds):
    chain = steady_history(4)
    chain.add(swap(POOL, 104), b.event(POOL, "surprise"))
    chain.add(swap(POOL, 105))
    indexer.ingest(source := b.write_lake(workdir / "source", chain))
    indexer.backfill("market")
    bounds = (103, 105) if is_cut_by_bounds else ()
    if not is_cut_by_bounds:
        indexer.backfill("market", 101, 102, force=True)
        Projector(indexer.writer(), market.market()).tidy(grace=0)
    assert problems(indexer, *bounds) == []

    indexer.writer().command(DELETE.format(storage_of(indexer, table)))
    assert set(problems(indexer, *bounds)) == {("wrong_count", "market", (104, 104))}
    assert indexer.repair(source, *bounds).remaining.ok
    assert swaps(indexer.writer()) == list(range(100, 106))
    assert indexer.status().plugins["market"].decode_failures == {"unknown_event": 1}


def test_repairs_in_turn_are_not_swallowed_by_tables_that_deduplicate(loaded, source):
    db, storages = loaded.writer(), ["_soroban_events", storage_of(loaded, "market_swaps")]
    for storage in storages:
        db.command(f"ALTER TABLE {storage} MODIFY SETTING non_replicated_deduplication_window = 100")
    for _ in range(2):
        for storage in storages:
            db.command(DELETE.format(storage))
        assert loaded.repair(source).remaining.ok
        assert swaps(db) == EVERY_SWAP


def test_ledgers_of_another_network_leave_no_gap_behind(loaded, workdir):
    with pytest.raises(SourceError, match="another network"):
        loaded.ingest(b.write_lake(workdir / "foreign", foreign_chain()))
    assert problems(loaded) == []


def test_a_detached_part_is_dropped_only_once_its_rows_are_back(loaded, source, workdir):
    loaded.writer().command("ALTER TABLE _soroban_events DETACH PARTITION 0")
    expected = [("wrong_count", "lake", (100, 109)), ("detached_part", "lake", None)]
    assert problems(loaded) == expected
    report = loaded.repair(b.write_lake(workdir / "short", CHAIN[:5]))
    assert report.obstacles == ["no source holds ledgers 105-109"]
    assert ("detached_part", "lake", None) in problems(loaded)

    loaded.repair(source)
    assert (problems(loaded), swaps(loaded.writer())) == ([], EVERY_SWAP)


def test_a_plugin_that_is_gone_or_changed_is_a_problem(loaded, sidx):
    Projector(loaded.writer(), market.market(edition=1)).backfill()
    assert "the installed version defines market_factories" in sidx("validate", code=1).stdout
    plugin_manager().unregister(market)
    try:
        refusal = sidx("validate", code=1).stdout
        assert "market: plugin: it is active in this database, but there is no" in refusal
        assert "`sidx plugin drop market`" in refusal
        assert "market_swaps" in sidx("plugin", "drop", "market").stdout
        assert "Checked: the lake." in sidx("validate").stdout
        assert sidx.rows("SELECT name FROM system.tables WHERE name LIKE '%market%'") == []
        assert sidx.rows("SELECT count() FROM decode_failures") == [(0,)]
        assert "no plugin market is active" in sidx("plugin", "drop", "market", code=1).stderr
    finally:
        plugin_manager().register(market, "market")
    loaded.backfill("market")
    assert swaps(loaded.writer()) == EVERY_SWAP


def damage(indexer, table, offset):
    """Flips one byte of a table's only part, whose file ends with the columns. Returns the part's name."""
    db, storage = indexer.writer(), storage_of(indexer, table)
    [(name, path)] = db.rows(f"SELECT name, path FROM system.parts WHERE table = '{storage}' AND active")
    data = bytearray((file := Path(path, "data.packed")).read_bytes())
    data[offset] ^= 0xFF
    file.write_bytes(data)
    return name


@pytest.mark.parametrize(
    ("table", "subject", "offset"),
    [("_soroban_events", "lake", -900), ("_ledgers", "lake", -300), ("market_swaps", "market", -60)],
)
def test_one_flipped_byte_is_found_and_repaired(loaded, sidx, source, table, subject, offset):
    before, part = all_rows(loaded.writer()), damage(loaded, table, offset)
    report = sidx("validate", code=1).stdout
    assert f"{subject}: corrupt 100-109: the part {part} of {storage_of(loaded, table)} is damaged" in report
    assert "Stack trace" not in report
    assert ("corrupt", subject, (100, 109)) in problems(loaded, 104, 105)
    assert "No gaps or damage" in sidx("repair", source).stdout
    assert (problems(loaded), all_rows(loaded.writer())) == ([], before)


def test_a_corrupt_part_stays_while_no_source_can_replace_it(loaded, workdir):
    part = damage(loaded, "_soroban_events", -60)
    report = loaded.repair(b.write_lake(workdir / "short", CHAIN[:5]))
    assert "no source holds ledgers 105-109" in report.obstacles
    assert loaded.writer().rows(f"SELECT count() FROM _soroban_events WHERE _part = '{part}'") == [(12,)]


@pytest.mark.parametrize(
    ("subject", "names"),
    [("lake", ["ledgers", "soroban_events", "_contract_versions"]), ("market", ["market_swaps", "decode_failures"])],
)
def test_dropped_views_and_tables_are_found_and_made_again(loaded, source, subject, names):
    db = loaded.writer()
    before = all_rows(db)
    for name in [*names, *[storage_of(loaded, "market_pools")] * (subject == "market")]:
        db.command(f"DROP TABLE {name}")
    [found] = [each for each in loaded.validate().problems if each.kind == "schema"]
    assert (found.subject, [name for name in names if name not in found.detail]) == (subject, [])
    assert loaded.repair(source).remaining.problems == []
    assert all_rows(db) == before


def test_an_empty_or_absent_lake_is_not_sound(sidx):
    assert "there is no database" in sidx("validate", code=1).stderr
    with Indexer() as indexer:
        indexer.writer()
    assert "there is no ledger to check" in sidx("validate", code=1).stdout
    assert "The lake is empty" in sidx("status").stdout


def test_the_least_of_no_ledgers_is_not_ledger_0(indexer, source, workdir):
    (workdir / "events.jsonl").write_text("".join(b.event_lines(CHAIN)))
    indexer.ingest("events.jsonl", 500, 600)
    assert not indexer.backfill("market").ledgers
    lake = indexer.status().as_json()["lake"]
    assert (lake["first"], lake["last"], lake["last_close_time"], lake["missing"]) == (None, None, None, [])

    indexer.ingest(source)
    assert (indexer.repair(source).remaining.problems, str(indexer.validate().ledgers)) == ([], "100-109")


def test_rows_that_are_written_again_later_are_the_same(loaded, source):
    """No stored value comes from the clock, on which a retry and its first try would differ."""
    db, before = loaded.writer(), all_rows(loaded.writer())
    timed = db.rows("SELECT table FROM system.columns WHERE database = 'sidx' AND default_expression LIKE 'now%'")
    assert sorted(timed) == [("_commits",), ("_incoming_events",), ("_plugins",)]
    assert loaded.repair(source, force=True).remaining.ok
    assert all_rows(db) == before


def test_status_shows_gaps_lag_and_failures(sidx, indexer, workdir):
    chain = steady_history(3, first=200)
    chain.add(b.event(market.REGISTRY, "surprise"))
    chain.add_empty(4)
    indexer.ingest(b.write_lake(workdir / "source", [*chain[:4], *chain[6:]]))
    indexer.backfill("market", last=206)
    text, status = sidx("status").stdout, json.loads(sidx("status", "--json").stdout)
    assert f"lake    [{'#' * 20}{'.' * 10}{'#' * 10}]   75.0%  6 ledgers" in text
    assert "market: in decode_failures: 1 unknown_event" in text
    assert "the lake starts at ledger 200, after its registry did at 100" in text
    assert (status["lake"]["missing"], status["lake"]["events"]) == ([{"first": 204, "last": 205}], 6)
    assert status["plugins"]["market"]["lag_ledgers"] == 1


def test_event_files_cannot_repair_or_be_followed(sidx, workdir):
    (workdir / "events.jsonl").write_text("".join(b.event_lines(CHAIN)))
    for command in ("repair", "follow"):
        assert "needs whole ledgers" in sidx(command, "events.jsonl", code=1).stderr
