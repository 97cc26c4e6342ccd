"""An EVM node on loopback that serves synthetic blocks, and can reorg, lag, prune, limit and misbehave."""

import copy
import json
import threading
from collections import Counter, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sidx.chains.evm.networks import chain_id_of
from tests.support.rpc_server import Http, RpcError

BLOCK, RECEIPTS, TRACES = "eth_getBlockByNumber", "eth_getBlockReceipts", "trace_block"
DIFFS, FRAMES = "trace_replayBlockTransactions", "debug_traceBlockByNumber.callTracer"
ALWAYS = float("inf")


class FakeNode(ThreadingHTTPServer):
    """`with FakeNode(chain) as node`. Blocks may be added at any time, and a reorg is `node.chain = chain.fork(3)`.

    `chain` is an `evm.Chain`, or any consecutive blocks with a `number` and `replies`.
    Each item of `faults` answers one HTTP request: an Http, an RpcError, or a function of the right reply's bytes.
    """

    daemon_threads = True

    def __init__(self, chain, network=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.chain, self.network = f"http://127.0.0.1:{self.server_port}", chain, network or chain.network
        self.calls, self.batches, self.faults = Counter(), [], deque()
        self.without, self.batch_limit, self.lag = set(), 100, 0
        self.pruned = {}
        """For some methods, the first block that they serve."""
        self.receipts_from = 0
        """As on Reth, earlier blocks have null receipts unless they are empty, and no logs, all without an error."""
        self.most_addresses = 1000
        self.longest_range, self.most_logs, self.has_log_times = 10_000, 10_000, False
        self.before_answer = lambda method, params: None
        self._changes = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def tamper(self, method, number, change, times=ALWAYS):
        """Have `change` take a copy of a block's result, and return another or raise an RpcError."""
        self._changes[method, number] = [change, times]

    def reply(self, request):
        if not isinstance(request, list):
            return self._reply(request)
        self.batches.append(len(request))
        if len(request) > self.batch_limit:
            return _error(None, -32600, "batch too large")
        # Nothing promises their order.
        return [self._reply(each) for each in request][::-1]

    def _reply(self, request):
        method, params = request["method"], request.get("params") or []
        self.calls[method] += 1
        try:
            self.before_answer(method, params)
            return {"jsonrpc": "2.0", "id": request["id"], "result": self._answer(method, params)}
        except RpcError as error:
            return _error(request["id"], *error.args)

    def _answer(self, method, params):
        chain = self.chain
        blocks = chain[: max(len(chain) - self.lag, 0)]
        match method not in self.without and method, params:
            case "eth_chainId", []:
                return hex(chain_id_of(self.network))
            case "eth_blockNumber", []:
                return hex(blocks[-1].number)
            case "eth_getBlockByNumber", [number, False]:
                block = self._result(blocks, BLOCK, number, is_whole=False)
                return block and block | {"transactions": [tx["hash"] for tx in block["transactions"]]}
            case "eth_getBlockByNumber" | "eth_getBlockReceipts", [number, *_]:
                return self._result(blocks, method, number)
            case "trace_block" | "trace_replayBlockTransactions", [number, *_]:
                return self._result(blocks, method, number, unseen=[])
            case "debug_traceBlockByNumber", [number, {"tracer": tracer}]:
                if (result := self._result(blocks, f"{method}.{tracer}", number)) is None:
                    raise RpcError(-32000, f"block #{int(number, 16)} not found")
                return result
            case "eth_getTransactionReceipt", [tx_hash]:
                receipts = (each for block in blocks for each in self._result(blocks, RECEIPTS, hex(block.number)))
                return next((each for each in receipts if each["transactionHash"] == tx_hash), None)
            case "eth_getLogs", [query]:
                return self._logs(blocks, query)
        raise RpcError(-32601, f"the method {method} does not exist/is not available")

    def _result(self, blocks, method, name, unseen=None, is_whole=True):
        if not blocks:
            return unseen
        number = blocks[-1].number if name == "latest" else int(name, 16)
        if 0 < number < self.pruned.get(method, 0):
            raise RpcError(4444, "pruned history unavailable")
        if not blocks[0].number <= number <= blocks[-1].number:
            return unseen
        if (result := blocks[number - blocks[0].number].replies.get(method)) is None:
            raise RpcError(-32601, f"the method {method} does not exist/is not available")
        if method == RECEIPTS and result and number < self.receipts_from:
            return None
        if is_whole and (change := self._changes.get((method, number))) and change[1]:
            change[1] -= 1
            return change[0](copy.deepcopy(result))
        return result

    def _logs(self, blocks, query):
        """Like a real node, it says nothing of the blocks that it lacks."""
        first, last = int(query["fromBlock"], 16), int(query["toBlock"], 16)
        if last - first >= self.longest_range:
            raise RpcError(-32602, f"block range is too wide: the most is {self.longest_range}")
        addresses, [topics, *_] = query.get("address"), query.get("topics") or [None]
        if len(addresses or ()) > self.most_addresses:
            raise RpcError(-32000, "exceed max addresses or topics per search position")
        logs = [
            log | ({"blockTimestamp": block.replies[BLOCK]["timestamp"]} if self.has_log_times else {})
            for block in blocks
            if max(first, self.pruned.get(BLOCK, 0), self.receipts_from) <= block.number <= last
            for receipt in block.replies[RECEIPTS]
            for log in receipt["logs"]
            if (not addresses or log["address"] in addresses) and (not topics or set(log["topics"][:1]) & set(topics))
        ]
        if len(logs) > self.most_logs:
            raise RpcError(-32005, f"query returned more than {self.most_logs} results")
        return logs


def _error(request_id, code, message):
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        fault = self.server.faults.popleft() if self.server.faults else bytes
        if isinstance(fault, RpcError):
            fault = Http(200, json.dumps(_error(None, *fault.args)).encode())
        reply = fault if isinstance(fault, Http) else Http(200, fault(json.dumps(self.server.reply(request)).encode()))
        self.send_response(reply.status)
        for header in (*reply.headers, ("Content-Length", str(len(reply.body)))):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_):
        pass
