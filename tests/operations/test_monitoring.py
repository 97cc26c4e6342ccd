import socket
import time

import pytest
import urllib3

from sidx import Indexer
from sidx.errors import SettingsError
from sidx.live.monitoring import STALLED_AFTER_SECONDS, Monitor


@pytest.fixture
def monitor():
    return Monitor()


@pytest.fixture
def get(monitor, workdir):
    indexer = Indexer(serve_token="for-the-tables")
    indexer.health = monitor
    with indexer.serving_metrics(0) as url:
        yield lambda path: urllib3.request("GET", url + path, retries=False)


def test_health_follows_the_latest_try_of_each_job(monitor, get):
    assert get("/health").status == 503
    monitor.round_ended()
    assert get("/health").json() == {"healthy": True, "problems": {}}
    monitor.failed("source", "no answer")
    assert (get("/health").status, get("/health").json()["problems"]) == (503, {"source": "no answer"})
    monitor.succeeded("source")
    assert get("/health").status == 200


def test_a_follower_that_hangs_is_unhealthy(monitor, monkeypatch):
    monitor.round_ended()
    later = time.monotonic() + STALLED_AFTER_SECONDS + 1
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert "no round has ended" in monitor.problems()["follow"]


def test_metrics_are_in_the_prometheus_format(monitor, get):
    monitor.decoded_ledger.labels("blend").set(7)
    monitor.failed("source", "no answer")
    lines = get("/metrics").data.decode().splitlines()
    assert {'sidx_decoded_ledger{plugin="blend"} 7.0', 'sidx_errors_total{job="source"} 1.0'} <= set(lines)
    assert [get(path).status for path in ("/other", "/tables", "/openapi.json")] == [404] * 3


def test_a_taken_port_is_named_with_the_default_host(workdir):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(SettingsError, match=f"127.0.0.1 port {port}: .*in use"), Indexer().serving_metrics(port):
            pass
