import os
import shutil

import pytest
import zstandard

from sidx.chains.stellar.networks import PUBNET, TESTNET
from sidx.chains.stellar.sources import open_sources, sep54
from sidx.errors import SourceError, SourceUnavailableError
from sidx.ranges.spans import Span, Spans
from tests.shared import LEDGERS, needs_shared
from tests.support.sep54 import batch, lake_objects, ledgers_read, write_files


def opened(path):
    (source,) = open_sources([path], PUBNET)
    return source


def test_keys_are_those_of_the_public_lake():
    layout = sep54.Layout(sep54.Naming(1, ".xdr.zst"), 64_000)
    assert layout.key(63092982) == "FC3E15FF--63040000-63103999/FC3D4709--63092982.xdr.zst"


@pytest.mark.parametrize("batch_size", [1, 2, 8])
@pytest.mark.parametrize("partition_batches", [1, 3])
@pytest.mark.parametrize(("extension", "passphrase"), [("zst", PUBNET), ("zstd", None)])
def test_every_layout_is_read_around_its_holes(tmp_path, batch_size, partition_batches, extension, passphrase):
    held = [*range(2, 40), *range(96, 104)]
    lake = opened(write_files(tmp_path, lake_objects(held, batch_size, partition_batches, extension, passphrase)))
    assert lake.available() == Spans.of(held)
    assert lake.available(Span(30, 99)) == Spans([Span(30, 39), Span(96, 99)])
    assert lake.latest() == 103
    assert ledgers_read(lake, 2, 103) == held
    assert ledgers_read(lake, 16, 23) == list(range(16, 24))


def test_a_span_inside_a_batch_gives_the_whole_batch_once(tmp_path):
    lake = opened(write_files(tmp_path, lake_objects(range(2, 32), batch_size=8)))
    assert ledgers_read(lake, 10, 17) == list(range(8, 24))


def test_loose_files_count_once_whatever_their_names(tmp_path):
    others = {"copy (1).zst": zstandard.compress(batch(6)), "plain.xdr": batch(20, 21), "notes.txt": b"x"}
    unfinished = {".FFFFFFF5--10.xdr.zst": b"", "FFFFFFF5--10.xdr.zst.part": b"", "truth.json": b"{}"}
    folder = opened(write_files(tmp_path, lake_objects([5, 6, 7], 1, 1, passphrase=None) | others | unfinished))
    assert folder.available() == Spans.of([5, 6, 7, 20, 21])
    assert ledgers_read(folder, 2, 30) == [5, 6, 7, 20, 21]


@pytest.mark.parametrize("name", ["download", "events.json", "FFFFFFF5--10.xdr.zst"])
def test_a_named_file_is_known_by_its_content(tmp_path, name):
    file = opened(write_files(tmp_path, {name: zstandard.compress(batch(70, 72))}) / name)
    assert (file.available(), file.latest()) == (Spans.between(70, 72), 72)
    assert ledgers_read(file, 71, 71) == [70, 71, 72]
    assert ledgers_read(file, 73, 80) == []


def test_an_empty_directory_grows(tmp_path):
    lake = opened(tmp_path)
    assert (lake.latest(), lake.available()) == (None, Spans())
    for ledger in (6, 7, 8, 30):
        write_files(tmp_path, lake_objects([ledger]))
        assert lake.latest() == ledger
        assert ledgers_read(lake, ledger, ledger) == [ledger]
    write_files(tmp_path, lake_objects([9]))
    assert lake.available() == Spans.of([6, 7, 8, 9, 30])


def test_polling_a_large_folder_does_not_list_it(tmp_path, monkeypatch):
    write_files(tmp_path, lake_objects(range(2, 1200), 1, 1))
    monkeypatch.setattr("sidx.chains.stellar.sources.directory._PAUSE_PER_LISTING_TIME", 10**9)
    lake = opened(tmp_path)
    assert lake.latest() == 1199
    write_files(tmp_path, lake_objects([1200, 1201], 1, 1))
    with monkeypatch.context() as patch:
        patch.delattr(os, "listdir")
        assert lake.latest() == 1201
        assert ledgers_read(lake, 1200, 1201) == [1200, 1201]


def test_a_directory_that_vanishes_is_an_outage(tmp_path):
    lake = opened(write_files(tmp_path / "lake", lake_objects([5])))
    shutil.rmtree(tmp_path / "lake")
    with pytest.raises(SourceUnavailableError, match="lake: the directory is gone"):
        lake.latest()


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        (lake_objects([], passphrase=TESTNET)[".config.json"], "another network: 'Test SDF Network"),
        (b'{"compression": "gzip"}', r"\.config\.json .* compression: Input should be 'zstd'"),
        (b'{"ledgersPerBatch": 0}', "ledgersPerBatch"),
        (b"{", r"\.config\.json .* Invalid JSON"),
    ],
)
def test_a_foreign_or_damaged_manifest_is_refused(tmp_path, manifest, cause):
    with pytest.raises(SourceError, match=cause):
        opened(write_files(tmp_path, {".config.json": manifest}))


def test_a_misnamed_object_is_refused(tmp_path):
    lake = opened(write_files(tmp_path, {"FFFFFFF5--10.xdr.zst": zstandard.compress(batch(11))}))
    with pytest.raises(SourceError, match=r"--10\.xdr\.zst: holds ledgers 11, not 10"):
        ledgers_read(lake, 10, 10)


def test_a_cut_file_is_worth_another_try_only_while_it_is_new(tmp_path):
    path = tmp_path / "FFFFFFF5--10.xdr.zst"
    path.write_bytes(zstandard.compress(batch(10))[:-3])
    with pytest.raises(SourceUnavailableError, match="truncated"):
        ledgers_read(opened(tmp_path), 10, 10)
    os.utime(path, (0, 0))
    with pytest.raises(SourceError, match="truncated") as caught:
        ledgers_read(opened(tmp_path), 10, 10)
    assert caught.type is SourceError


@needs_shared
def test_real_ledgers_equal_what_zstd_gives():
    folder = opened(LEDGERS / "pubnet")
    assert folder.available().count == 28
    assert Span(63092982, 63093001) in list(folder.available())
    for each in folder.objects(Span(2, 63093001)):
        with zstandard.open(each.name) as file:
            assert each.read() == file.read()
