"""A Stellar RPC node on loopback that can grow, lag, fail and limit its rate."""

import base64
import json
import threading
from collections import deque
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from sidx.chains.stellar.networks import PUBNET

HANG, DROP = "hang", "drop"


class Http(NamedTuple):
    status: int
    body: bytes = b""
    headers: tuple = ()


class RpcError(Exception):
    """Its arguments are the code and the message."""


class RpcServer(ThreadingHTTPServer):
    """`ledgers` maps consecutive sequences to bare LedgerCloseMeta, and may be changed at any time.

    Each item of `faults` answers one request: an Http reply, an RpcError, a result, HANG or DROP.
    While `outage` is one of these, it answers every request.
    A real node that is backed by a lake `claims_all_history`, whatever the lake holds.
    """

    def __init__(self, ledgers, passphrase=PUBNET, describe=lambda meta: {}):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.ledgers, self.passphrase, self.describe = dict(ledgers), passphrase, describe
        self.faults, self.outage, self.requests = deque(), None, []
        self.largest_page, self.longest_reply, self.retention = 200, 200, 120_960
        self.is_behind, self.claims_all_history, self.before_answer = False, False, lambda: None
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    @cached_property
    def contracts(self):
        """What answers `getEvents` and `getLedgerEntries`. It needs real ledgers."""
        from tests.support.rpc_contracts import Contracts

        return Contracts(self)

    def answer(self, method, params):
        self.before_answer()
        if method == "getNetwork":
            return {"passphrase": self.passphrase, "protocolVersion": 23}
        if method not in ("getHealth", "getLedgers", "getEvents", "getLedgerEntries"):
            raise RpcError(-32601, "method not found")
        if not (held := sorted(self.ledgers)):
            raise RpcError(-32603, "data stores are not initialized")
        window = {"latestLedger": held[-1], "oldestLedger": held[-self.retention :][0]}
        if method == "getHealth" and self.is_behind:
            raise RpcError(-32603, "latency (41s) since last known ledger closed is too high (>30s)")
        if method == "getHealth":
            return {"status": "healthy", **window, "ledgerRetentionWindow": self.retention}
        if method == "getEvents":
            return self.contracts.get_events(params, window["oldestLedger"], held[-1]) | window
        if method == "getLedgerEntries":
            return self.contracts.get_ledger_entries(params, held[-1])
        return self._page(params, 2 if self.claims_all_history else held[0], held[-1]) | window

    def _page(self, params, oldest, latest):
        """Like a node backed by a lake, it also serves what lies before its retention window."""
        start, limit = params["startLedger"], params.get("pagination", {}).get("limit", 50)
        if not oldest <= start <= latest:
            bounds = f"the oldest ledger: {oldest} and the latest ledger: {latest}"
            raise RpcError(-32600, f"start ledger ({start}) must be between {bounds} for this rpc instance")
        if limit > self.largest_page:
            raise RpcError(-32600, f"limit must not exceed {self.largest_page}")
        sequences = range(start, min(start + min(limit, self.longest_reply), latest + 1))
        if absent := [sequence for sequence in sequences if sequence not in self.ledgers]:
            cause = f"ledger object containing sequence {absent[0]} is missing"
            raise RpcError(-32603, f"error fetching ledgers from datastore: {cause}")
        return {"ledgers": [self.item(sequence) for sequence in sequences], "cursor": str(sequences[-1])}

    def item(self, sequence):
        meta = self.ledgers[sequence]
        return {"sequence": sequence, "metadataXdr": base64.b64encode(meta).decode(), **self.describe(meta)}


def serving(ledgers, **options):
    """A node with ledgers from the test kit's builders."""
    return RpcServer({ledger.sequence: ledger.meta.to_xdr_bytes() for ledger in ledgers}, **options)


def header_fields(meta):
    """The rest of a real node's item. It needs real ledgers, and is slow."""
    from stellar_sdk import xdr

    parsed = xdr.LedgerCloseMeta.from_xdr_bytes(meta)
    entry = getattr(parsed, f"v{parsed.v}").ledger_header
    close_time = entry.header.scp_value.close_time.time_point.uint64
    return {"hash": entry.hash.hash.hex(), "ledgerCloseTime": str(close_time), "headerXdr": entry.to_xdr()}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"path": self.path, "authorization": self.headers["Authorization"]})
        fault = self.server.faults.popleft() if self.server.faults else self.server.outage
        if fault == HANG:
            self.server.closing.wait()
        if fault in (HANG, DROP):
            self.close_connection = True
        else:
            self._send(fault if isinstance(fault, Http) else self._reply(request, fault))

    def _reply(self, request, fault):
        try:
            if isinstance(fault, RpcError):
                raise fault
            outcome = {"result": fault or self.server.answer(request["method"], request.get("params"))}
        except RpcError as error:
            outcome = {"error": dict(zip(("code", "message"), error.args, strict=True))}
        return Http(200, json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}).encode())

    def _send(self, reply):
        self.send_response(reply.status)
        for name, value in (("Content-Length", len(reply.body)), *reply.headers):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_):
        pass
