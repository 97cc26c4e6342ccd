"""What a follower tells the outside: Prometheus metrics at /metrics, and its health at /health."""

import json
import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from sidx.errors import SettingsError
from sidx.text import without_secrets

STALLED_AFTER_SECONDS = 120

log = logging.getLogger(__name__)


class Monitor:
    """The figures and open problems of one follower."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.source_ledger = Gauge("sidx_source_ledger", "The source's latest ledger.", registry=registry)
        self.lake_ledger = Gauge("sidx_lake_ledger", "The latest ledger in the lake.", registry=registry)
        self.decoded_ledger = Gauge(
            "sidx_decoded_ledger", "The latest ledger that a plugin has decoded.", ["plugin"], registry=registry
        )
        self.missing_ledgers = Gauge("sidx_missing_ledgers", "Ledgers absent behind the tip.", registry=registry)
        self.ingested_ledgers = Counter("sidx_ingested_ledgers", "Ledgers written to the lake.", registry=registry)
        self.retracted_ledgers = Counter("sidx_retracted_ledgers", "Ledgers taken back in reorgs.", registry=registry)
        self.errors = Counter("sidx_errors", "Steps that failed, by job.", ["job"], registry=registry)
        self.round_seconds = Histogram(
            "sidx_round_seconds", "From seeing a new ledger to its decoded rows being visible.", registry=registry
        )
        healthy = Gauge("sidx_healthy", "1 while /health answers 200.", registry=registry)
        healthy.set_function(lambda: not self.problems())
        self._problems: dict[str, str] = {}
        self._last_round: float | None = None

    def round_ended(self) -> None:
        self._last_round = time.monotonic()

    def failed(self, job: str, cause: str) -> None:
        """A cause is logged once, however often it recurs."""
        self.errors.labels(job).inc()
        if self._problems.get(job) != (cause := without_secrets(cause)):
            log.warning("%s: %s", job, cause)
        self._problems[job] = cause

    def succeeded(self, job: str) -> None:
        if self._problems.pop(job, None):
            log.info("%s: working again", job)

    def problems(self) -> dict[str, str]:
        """The cause for each job whose latest try failed. Empty when all is well."""
        problems = dict(self._problems)
        if self._last_round is None:
            problems["follow"] = "the first round has not ended yet"
        elif (silence := time.monotonic() - self._last_round) > STALLED_AFTER_SECONDS:
            problems["follow"] = f"no round has ended for {silence:.0f} s"
        return problems

    def metrics(self) -> bytes:
        """The body of /metrics."""
        return generate_latest(self.registry)

    def health(self) -> dict[str, object]:
        """The body of /health."""
        problems = self.problems()
        return {"healthy": not problems, "problems": problems}

    @contextmanager
    def serve(self, port: int, host: str = "127.0.0.1") -> Iterator[int]:
        """Answer HTTP requests during the block. Gives the port, which the system picks if `port` is 0."""
        try:
            server = _Server(self, host, port)
        except (OSError, OverflowError) as error:
            raise SettingsError(f"cannot serve metrics on {host} port {port}: {error}") from error
        with server:
            threading.Thread(target=server.serve_forever, args=(0.1,), name="metrics", daemon=True).start()
            try:
                yield server.server_port
            finally:
                server.shutdown()


class _Server(ThreadingHTTPServer):
    def __init__(self, monitor: Monitor, host: str, port: int) -> None:
        self.monitor = monitor
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        match urlsplit(self.path).path:
            case "/metrics":
                self._reply(HTTPStatus.OK, CONTENT_TYPE_LATEST, self.server.monitor.metrics())
            case "/health":
                health = self.server.monitor.health()
                status = HTTPStatus.OK if health["healthy"] else HTTPStatus.SERVICE_UNAVAILABLE
                self._reply(status, "application/json", json.dumps(health).encode())
            case _:
                self.send_error(HTTPStatus.NOT_FOUND)

    def _reply(self, status: HTTPStatus, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """A scrape every few seconds would drown the log."""
