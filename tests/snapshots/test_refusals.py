"""Archives that are wrong: the cause and the way forward are named, and the snapshot before stays as it was."""

import gzip
import json
import shutil
import socket

import pytest

from sidx import Indexer
from sidx.errors import BoundsError, SourceError, SourceUnavailableError
from sidx.lake.state import Lake
from tests.snapshots.worlds import state
from tests.support import archives

NEWEST, CHECKPOINT = ".well-known/stellar-history.json", "history/00/00/00/history-0000007f.json"
HEADERS = "ledger/00/00/00/ledger-0000007f.xdr.gz"


def rezipped(change):
    return lambda content: gzip.compress(change(gzip.decompress(content)))


def flipped(at):
    return lambda content: content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


def without_a_level(content):
    named = json.loads(content)
    named["hotArchiveBuckets"][0]["curr"] = "ab" * 32
    return json.dumps(named).encode()


@pytest.fixture(scope="module")
def indexer(tmp_path_factory, archive):
    with Indexer(tmp_path_factory.mktemp("db"), source_retries=0) as opened:
        opened.snapshot(archive, 63)
        before, counted = state(opened.reader()), "SELECT count() FROM _base_balance_changes"
        rows = opened.reader().rows(counted)
        yield opened
        assert (state(opened.reader()), opened.reader().rows(counted)) == (before, rows)


@pytest.mark.parametrize(
    ("path", "change", "cause"),
    [
        ("oldest", lambda content: content[:-20], r"bucket-\w+\.xdr\.gz is cut off, so nothing was loaded"),
        ("oldest", lambda content: b"", "is cut off"),
        ("oldest", lambda content: b"<html>", "cannot be unzipped"),
        ("oldest", rezipped(lambda content: content[:20]), "does not hash to its name.* another copy"),
        ("oldest", rezipped(flipped(50)), "does not hash to its name"),
        ("oldest", rezipped(flipped(20)), "does not hash to its name"),
        ("oldest", None, "lacks bucket/.* another copy"),
        (HEADERS, rezipped(flipped(-30)), "the header of ledger 127 does not match its hash"),
        (HEADERS, rezipped(lambda content: content[: len(content) // 2]), "does not end with ledger 127"),
        (HEADERS, None, "lacks ledger/.*, which proves the checkpoint"),
        (CHECKPOINT, without_a_level, "names other buckets than ledger 127 does"),
        (CHECKPOINT, lambda content: content.replace(b'"curr": "', b'"curr": "../'), "not a history archive's"),
        (CHECKPOINT, None, "lacks the checkpoint at ledger 127"),
        (NEWEST, lambda content: content.replace(b"Public Global", b"Other"), "another network.*--network"),
        (NEWEST, lambda content: content.replace(b'Ledger": 127', b'Ledger": 0'), "has no checkpoint yet"),
        (NEWEST, None, "Name the root of a history archive"),
    ],
)
def test_a_wrong_file(indexer, network, archive, tmp_path, monkeypatch, path, change, cause):
    monkeypatch.setattr("sidx.chains.stellar.history.loading.FLUSH_BYTES", 1000)
    copy = shutil.copytree(archive, tmp_path / "copy")
    file = copy / (network.bucket_paths(127)[-1] if path == "oldest" else path)
    file.write_bytes(change(file.read_bytes())) if change else file.unlink()
    with pytest.raises(SourceError, match=cause):
        indexer.snapshot(copy)
    assert Lake.read(indexer.reader()).base.spans.last == 63


@pytest.mark.parametrize(
    ("at", "cause"),
    [
        (100, "ledger 100 is no checkpoint: one in 64 is. Give --at 63 or 127"),
        (71, "Give --at 63 or 127"),
        (0, "Give --at 63$"),
        (191, "ends with the checkpoint at ledger 127"),
        ("2025-01-01", "is not a ledger"),
    ],
)
def test_a_ledger_that_is_no_checkpoint(indexer, archive, at, cause):
    with pytest.raises(BoundsError, match=cause):
        indexer.snapshot(archive, at)


def test_an_entry_of_a_newer_protocol(indexer, tmp_path):
    network = archives.Network(first=127)
    network.live.put(b"key", bytes(4) + (99).to_bytes(4), archives.INIT)
    with pytest.raises(SourceError, match=r"at byte 20 has an unknown variant.* upgrade stellar-sdk"):
        indexer.snapshot(network.add_until(127).write_archive(tmp_path))


def test_a_place_that_is_no_archive(indexer, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        port = closed.getsockname()[1]
    with pytest.raises(SourceUnavailableError, match=f"^http://127.0.0.1:{port}: the connection failed"):
        indexer.snapshot(f"http://user:secret@127.0.0.1:{port}/key")
    with pytest.raises(SourceError, match="absent: no such folder"):
        indexer.snapshot(tmp_path / "absent")
    with archives.serving(tmp_path) as server, pytest.raises(SourceError, match="Name the root"):
        indexer.snapshot(server.url)


def test_an_archive_that_names_no_network_needs_the_lake_for_a_witness(indexer, archive, tmp_path):
    copy = shutil.copytree(archive, tmp_path / "copy")
    for path in (NEWEST, CHECKPOINT):
        (copy / path).write_text((copy / path).read_text().replace("networkPassphrase", "other"))
    with pytest.raises(SourceError, match=r"does not name its network.* Ingest ledger 127 or 128 first"):
        indexer.snapshot(copy)
