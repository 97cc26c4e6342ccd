"""A snapshot from a URL outlasts dropped connections and a kill."""

import subprocess
import threading
from pathlib import Path

import pytest

from sidx import Indexer
from sidx.errors import SettingsError, SourceUnavailableError
from sidx.lake.state import Lake
from tests.snapshots.worlds import state
from tests.support import archives
from tests.support.cli import SIDX


def test_a_dropped_connection_goes_on_where_it_stopped(workdir, network, archive):
    *_, second, oldest = network.bucket_paths(127)
    downloads, size = workdir / ".sidx" / "downloads", (archive / oldest).stat().st_size
    with Indexer(source_retries=0) as indexer, archives.serving(archive) as server:
        server.cuts = {oldest: [100, 100, 0]}
        with pytest.raises(SourceUnavailableError, match="dropped"):
            indexer.snapshot(server.url)
        assert not Lake.read(indexer.reader()).base
        (downloads / Path(second).name).write_bytes(b"spoilt by a loss of power")
        server.sent.clear()
        indexer.snapshot(server.url)
        assert next(each[1:] for each in server.sent if each[0] == oldest) == (200, size - 200)
        assert [each[1] for each in server.sent if each[0] == second] == [25, 0]
        assert not downloads.exists()
        fetched = state(indexer.reader())

        server.cuts, server.takes_ranges = {oldest: [100]}, False
        indexer.snapshot(server.url, force=True)
        assert state(indexer.reader()) == fetched
        indexer.snapshot(archive, force=True)
        assert state(indexer.reader()) == fetched
        with pytest.raises(SettingsError, match="already at ledger 127"):
            indexer.snapshot(archive, 63)


@pytest.mark.slow
def test_a_killed_run_shows_nothing_and_the_next_fetches_only_the_rest(sidx, network, archive, workdir):
    oldest, is_cut, is_killed = network.bucket_paths(127)[-1], threading.Event(), threading.Event()
    with archives.serving(archive) as server:
        server.cuts = {oldest: [100, 0]}
        server.on_cut = lambda: server.cuts[oldest] or (is_cut.set(), is_killed.wait(60))
        with subprocess.Popen([SIDX, "snapshot", server.url]) as child:
            assert is_cut.wait(120)
            child.kill()
        is_killed.set()
        assert "The lake is empty" in sidx("status").stdout
        assert "State is whole at ledger 127" in sidx("snapshot", server.url).stdout
    assert [start for path, start, _ in server.sent if path == oldest] == [0, 100, 100]
    with Indexer() as indexer:
        resumed = state(indexer.reader())
        indexer.snapshot(archive, force=True)
        assert state(indexer.reader()) == resumed


@pytest.mark.slow
def test_a_server_s_downloads_lie_in_the_cache(workdir, monkeypatch, network, archive, server_database):
    monkeypatch.setenv("XDG_CACHE_HOME", str(workdir / "cache"))
    with Indexer(server_database, source_retries=0) as indexer, archives.serving(archive) as server:
        server.cuts = {network.bucket_paths(127)[-1]: [100, 0]}
        with pytest.raises(SourceUnavailableError):
            indexer.snapshot(server.url)
        assert list(workdir.glob("cache/sidx/*/bucket-*"))
        report = indexer.snapshot(server.url)
        assert len(state(indexer.reader())["balances"]) == report.entries["account"] + report.entries["trustline"] > 0
    assert not list(workdir.glob("cache/sidx/*"))
