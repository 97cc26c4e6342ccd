import os
import subprocess
import sys
import threading
from concurrent.futures import Future

import pytest

from sidx import Indexer
from sidx.live import Monitor, outages, upkeep
from sidx.registry import plugin_manager
from tests.operations.histories import PATIENCE_SECONDS, eventually
from tests.support import market

# Says when the slow imports are over, so that a random moment after that is one at which the job is at work.
CHILD = """
import chdb, clickhouse_connect, sidx.lake, sidx.projector, sidx_decoders.stellar.ledger
from sidx.cli import main
print(flush=True)
main()
"""


@pytest.fixture
def market_installed(workdir):
    plugin_manager().register(market, "market")
    yield
    plugin_manager().unregister(market)


@pytest.fixture
def indexer(market_installed):
    with Indexer() as opened:
        opened.writer()
        yield opened


@pytest.fixture
def no_rate_limit(workdir, monkeypatch):
    monkeypatch.setenv("SIDX_RPC_RATE_LIMIT", "10000")


@pytest.fixture
def spawn(market_installed, workdir):
    """Starts `sidx` in a process of its own, where the market plugin is installed."""
    info = workdir / "site" / "market-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: market\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[sidx]\nmarket = tests.support.market\n")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(info.parent), *sys.path])}
    children = []

    def start(*arguments, **options):
        command = [sys.executable, "-c", CHILD, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        children.append(subprocess.Popen(command, env=environment, **pipes, **options))
        children[-1].stdout.readline()
        return children[-1]

    yield start
    for child in children:
        child.kill()
        child.communicate()


class Following:
    """`Indexer.follow` on a thread, for the length of a `with` block."""

    def __init__(self, indexer, *arguments, **options):
        self.indexer, self.monitor, self.outcome = indexer, Monitor(), Future()
        options = {"plugins": ["market"], "monitor": self.monitor} | options
        self._thread = threading.Thread(target=self._run, args=(arguments, options), daemon=True)

    def _run(self, arguments, options):
        try:
            self.outcome.set_result(self.indexer.follow(*arguments, **options))
        except Exception as error:
            self.outcome.set_exception(error)

    def __enter__(self):
        self._thread.start()
        self.until(lambda: "follow" not in self.monitor.problems() or len(self.monitor.problems()) > 1)
        return self

    def until(self, holds):
        eventually(lambda: self.outcome.result() if self.outcome.done() else holds())

    def __exit__(self, *_):
        self.indexer.stop.set()
        self.outcome.result(PATIENCE_SECONDS)


@pytest.fixture
def following(monkeypatch):
    monkeypatch.setattr(upkeep, "REST_SECONDS", 0.2)
    monkeypatch.setattr(upkeep, "RETRY_SECONDS", 0.2)
    monkeypatch.setattr(outages, "LONGEST_PAUSE_SECONDS", 0.1)
    return Following
