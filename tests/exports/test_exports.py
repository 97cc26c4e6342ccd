"""`sidx export`, and ingesting what it wrote."""

import json
import shutil

import pytest

from sidx import Indexer
from sidx.errors import DatabaseError, SettingsError, SourceError
from sidx.exports import MANIFEST, writing
from sidx.lake import ingest
from sidx.lake.tables import by_dataset, lake_owners
from sidx.ranges import Span, Spans
from sidx.testing import evm
from tests.shared import LEDGERS, needs_shared
from tests.support import evm_lake
from tests.support.lake import MemorySource, busy_chain

HELD = Spans([Span(100, 119), Span(125, 129)])


def contents(indexer):
    db = indexer.reader()
    rows = {table.name: sorted(db.rows(f"SELECT * FROM {table.name}"), key=repr) for table in db.chain.tables}
    absent = {(ledger, each.context) for span, each in lake_owners(db) for ledger in range(span.first, span.last + 1)}
    return rows, by_dataset(db, lake_owners(db)), absent


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Synthetic ledgers with a gap, in several parts."""
    folder = tmp_path_factory.mktemp("exported")
    with Indexer(folder / "db") as indexer, pytest.MonkeyPatch.context() as patch:
        ingest(indexer.writer(), [MemorySource(each for each in busy_chain(30) if each.sequence in HELD)])
        patch.setattr(writing, "PART_ROWS", 400)
        report = indexer.export(folder / "out")
        assert (report.ledgers, report.missing) == (HELD, Spans.between(120, 124))
        return folder / "out", contents(indexer)


@pytest.fixture
def copy(exported, tmp_path):
    return shutil.copytree(exported[0], tmp_path / "copy")


@pytest.fixture
def target(tmp_path):
    with Indexer(tmp_path / "target") as indexer:
        yield indexer


def test_an_export_reads_back_with_the_same_rows_and_gaps(exported, target):
    folder, expected = exported
    assert len(list(folder.glob("soroban_events/*.parquet"))) > 1
    assert target.ingest(folder, 103, 105).loaded == Spans.between(103, 105)
    assert target.ingest(folder / MANIFEST).loaded == HELD - Spans.between(103, 105)
    assert contents(target) == expected
    assert not target.ingest(folder).loaded
    assert target.validate(100, 119).ok
    assert not target.validate().ok


def test_an_export_moves_a_lake_to_a_server(exported, server_database):
    with Indexer(server_database) as server:
        server.ingest(exported[0])
        assert contents(server) == exported[1]


def test_an_export_is_read_from_a_bucket(exported, target, minio):
    folder, bucket = exported[0], minio.new_bucket()
    minio.put(bucket, {f"lake/{path.relative_to(folder)}": path for path in folder.rglob("*") if path.is_file()})
    target.ingest(f"s3://{bucket}/lake/")
    assert contents(target) == exported[1]


def test_datasets_are_taken_one_by_one_and_others_added_later(exported, target):
    with pytest.raises(
        SourceError, match="holds soroban_events for the datasets classic,fees,soroban, not for soroban"
    ):
        target.ingest(exported[0], datasets=["soroban"])
    target.ingest(exported[0], last=119, datasets=["soroban", "classic", "fees"])
    assert target.reader().rows("SELECT count() FROM contract_storage") == [(0,)]
    assert target.validate().ok
    target.ingest(exported[0], last=119, datasets=["storage"])
    target.ingest(exported[0], datasets=exported[1][1])
    assert contents(target) == exported[1]


def test_what_an_export_lacks_stays_missing_for_another_source(tmp_path, caplog):
    source, few = MemorySource(busy_chain(4)), ["soroban", "classic", "fees"]
    with Indexer(tmp_path / "a") as indexer:
        ingest(indexer.writer(), [source], datasets=few)
        indexer.export(tmp_path / "out")
    with Indexer(tmp_path / "b") as indexer:
        indexer.ingest(tmp_path / "out", datasets=[*few, "storage"])
        assert "lacks storage for ledgers 100-103" in caplog.text
        assert set(contents(indexer)[1]) == set(few)
        assert ingest(indexer.writer(), [source], datasets=["storage"]).loaded.count == 4


def test_ages_count_back_from_the_newest_ledger(exported, target):
    assert target.ingest(exported[0], "12s").loaded == Spans.between(127, 129)


@pytest.mark.slow
def test_repair_reads_an_export(exported, target):
    target.ingest(exported[0])
    target.writer().command("ALTER TABLE _contract_storage DELETE WHERE ledger = 110", {"mutations_sync": 2})
    with pytest.raises(DatabaseError, match=r"lacks rows of ledgers .*Run `sidx validate`"):
        target.export(out := target.settings.location + "-out")
    with pytest.raises(SourceError, match="an export that was cut off"):
        target.ingest(out)
    target.repair(exported[0], 100, 119)
    assert contents(target) == exported[1]
    assert target.export(out).ledgers == HELD
    with pytest.raises(SettingsError, match="is not empty"):
        target.export(out)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "is cut off"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9] + bytes(9)), "was changed"),
        (lambda path: path.unlink(), "is missing"),
    ],
)
def test_a_damaged_file_is_named_and_none_of_its_ledgers_shown(copy, target, damage, cause):
    damage(path := min(copy.glob("contract_storage/*.parquet")))
    with pytest.raises(SourceError, match=f"contract_storage/{path.name} {cause}.*Copy it again"):
        target.ingest(copy)
    assert target.reader().rows("SELECT count() FROM soroban_events WHERE ledger = 100") == [(0,)]
    assert 100 not in lake_owners(target.reader()).spans


def test_a_bad_manifest_is_refused(copy, target):
    manifest = json.loads((copy / MANIFEST).read_text())
    outside = json.dumps(manifest).replace("ledgers/0", "../0")
    for text, cause in [
        (json.dumps(manifest | {"network": "evm:1"}), "is of another network: 'evm:1'.*--network"),
        (json.dumps(manifest | {"format": 2, "parts": 0}), "format 2.*Upgrade sidx"),
        (outside[:50], "is damaged"),
        (outside, "is damaged"),
    ]:
        (copy / MANIFEST).write_text(text)
        with pytest.raises(SourceError, match=cause):
            target.ingest(copy)


def test_an_export_of_another_history_is_refused(exported, target):
    ingest(target.writer(), [MemorySource(busy_chain(3, seed=1))])
    with pytest.raises(SourceError, match="hash chain is broken"):
        target.ingest(exported[0])
    assert lake_owners(target.reader()).spans == Spans.between(100, 102)


@pytest.mark.slow
def test_an_evm_lake_reads_back_with_its_own_datasets(tmp_path, sidx):
    chain = evm_lake.busy_chain(3)
    chain.add(evm.transaction(evm.call(evm_lake.BOB, value=2**256 - 1)))
    with Indexer("a", "ethereum") as indexer:
        indexer.ingest(evm.write_recordings(tmp_path / "replies", chain), datasets=evm_lake.DATASETS)
        expected = contents(indexer)
    assert "Exported 4 blocks" in sidx("export", "out", "--db", "a").stdout
    sidx("ingest", "out", "--db", "b", "--network", "ethereum")
    with Indexer("b") as indexer:
        assert contents(indexer) == expected


@pytest.mark.slow
@needs_shared
def test_real_ledgers_read_back(tmp_path):
    with Indexer(tmp_path / "a") as indexer:
        indexer.ingest(LEDGERS / "pubnet")
        indexer.export(tmp_path / "out")
        expected = contents(indexer)
    with Indexer(tmp_path / "b") as indexer:
        indexer.ingest(tmp_path / "out")
        assert contents(indexer) == expected
