"""Synthetic blocks, with true blooms, gas sums and hashes, and chains of them. The roots of tries are made up."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any

import rlp

from sidx.chains.choosing import parse_network
from sidx.chains.evm.networks import ETHEREUM, chain_id_of
from sidx.testing.chains import START_TIME, Consecutive, write_whole
from sidx.testing.evm import replies
from sidx.testing.evm.effects import Effect, Transaction, Withdrawal, transaction
from sidx.testing.evm.replies import Json
from sidx.testing.evm.values import account, keccak, to_bytes, to_hex


@dataclass(frozen=True)
class Block:
    """Hashes are in `0x` hex."""

    number: int
    hash: str
    time: datetime
    network: str
    transactions: Sequence[Transaction] = field(repr=False)
    tx_hashes: Sequence[str] = field(repr=False)
    replies: dict[str, Any] = field(repr=False)
    """The `result` that a node gives for the block, by method. The block has whole transactions."""


@dataclass
class Chain(Consecutive[Block]):
    """Consecutive blocks from `first` on, each naming the hash of the one before.

    `network` is spelt as for `--network`. Chains that differ in `seed` share no block.
    """

    network: str = ETHEREUM
    start_time: datetime = START_TIME
    interval: timedelta = timedelta(seconds=12)
    seed: int = 0
    _nonces: Counter[str] = field(default_factory=Counter, init=False, repr=False)
    _withdrawals: int = field(default=0, init=False, repr=False)
    _branch: str = field(default="", init=False, repr=False)
    _forks: Iterator[int] = field(default_factory=count, init=False, repr=False)

    def __post_init__(self) -> None:
        self.network = parse_network(self.network)

    def add(self, *parts: Transaction | Withdrawal | Effect) -> Block:
        """Makes the next block. A log, a call or a diff gets a transaction of its own."""
        number, time = self.first + len(self), self.start_time + self.interval * len(self)
        sent = [
            each if isinstance(each, Transaction) else transaction(each)
            for each in parts
            if not isinstance(each, Withdrawal)
        ]
        fields = [self._sign(tx, number) for tx in sent]
        withdrawals = [self._withdraw(part) for part in parts if isinstance(part, Withdrawal)]
        branch = keccak(f"{self.seed}{self._branch}".encode())
        parent = to_bytes(self[-1].hash) if self else branch if number else bytes(32)
        header = _header(number, parent, time, sent, branch, [*fields, *withdrawals])
        answers = _replies(header | {"withdrawals": withdrawals}, sent, fields)
        self._built.append(
            Block(number, header["hash"], time, self.network, sent, [f["hash"] for f in fields], answers)
        )
        return self[-1]

    def fork(self, depth: int) -> "Chain":
        """A chain without the last `depth` blocks of this one. Its new blocks are in no other chain, even if empty."""
        if not 0 <= depth <= len(self):
            raise ValueError(f"a chain of {len(self)} blocks has no fork {depth} deep")
        forked = replace(self)
        forked._built = self._built[: len(self) - depth]
        forked._nonces = Counter(tx.sender for block in forked for tx in block.transactions)
        forked._withdrawals = sum(len(block.replies["eth_getBlockByNumber"]["withdrawals"]) for block in forked)
        forked._branch = f"{self._branch} {next(self._forks)}"
        return forked

    def _sign(self, tx: Transaction, number: int) -> Json:
        self._nonces[tx.sender] += 1
        return replies.transaction_fields(tx, self._nonces[tx.sender] - 1, chain_id_of(self.network), number)

    def _withdraw(self, paid: Withdrawal) -> Json:
        self._withdrawals += 1
        numbers = {"index": self._withdrawals - 1, "validatorIndex": paid.validator, "amount": paid.gwei}
        return {name: hex(number) for name, number in numbers.items()} | {"address": paid.address}


def write_recordings(folder: Path | str, blocks: Iterable[Block]) -> Path:
    """Writes the blocks' replies to a directory, new or not, and returns it. Each file appears whole."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for block in blocks:
        for method, result in block.replies.items():
            write_whole(folder / f"{block.number}.{method}.json", json.dumps(result).encode())
    return folder


def _header(
    number: int, parent: bytes, time: datetime, sent: list[Transaction], branch: bytes, body: list[Json]
) -> Json:
    """A header of the Shanghai fork, with its hash."""
    gas_used = sum(replies.gas_of(tx.root) for tx in sent)
    contents = repr((body, sent)).encode()
    fields: dict[str, bytes | int] = {
        "parentHash": parent,
        "sha3Uncles": keccak(rlp.encode([])),
        "miner": to_bytes(account("miner")),
        "stateRoot": keccak(b"state" + contents),
        "transactionsRoot": keccak(b"transactions" + contents),
        "receiptsRoot": keccak(b"receipts" + contents),
        "logsBloom": replies.bloom_of(log for tx in sent for log in replies.logs_of(tx.root)),
        "difficulty": 0,
        "number": number,
        "gasLimit": max(30_000_000, 2 * gas_used),
        "gasUsed": gas_used,
        "timestamp": int(time.timestamp()),
        "extraData": b"synthetic",
        "mixHash": branch,
        "nonce": bytes(8),
        "baseFeePerGas": replies.BASE_FEE,
        "withdrawalsRoot": keccak(b"withdrawals" + contents),
    }
    encoded = rlp.encode(list(fields.values()))
    fields |= {"hash": keccak(encoded), "size": len(encoded) + sum(len(tx.root.input) + 110 for tx in sent)}
    return {name: hex(value) if isinstance(value, int) else to_hex(value) for name, value in fields.items()}


def _replies(header: Json, sent: list[Transaction], signed: list[Json]) -> dict[str, Any]:
    whole, receipts, traces, trees = [], [], [], []
    replays: list[Json] = []
    log_indexes, gas_so_far = count(), 0
    for index, (tx, fields) in enumerate(zip(sent, signed, strict=True)):
        root, named = tx.root, {"transactionHash": fields["hash"]}
        place = {"blockHash": header["hash"], "blockNumber": header["number"], "transactionIndex": hex(index)}
        gas_so_far += replies.gas_of(root)
        whole.append(fields | place)
        receipts.append(_receipt(tx, fields, place | named, log_indexes) | {"cumulativeGasUsed": hex(gas_so_far)})
        traced = {"blockHash": header["hash"], "blockNumber": int(header["number"], 16), "transactionPosition": index}
        traces += [trace | traced | named for trace in replies.traces_of(root, tx.sender)]
        trees.append({"txHash": fields["hash"], "result": replies.call_tree(root, tx.sender)})
        diffs = {diff.address: diff.fields for diff in tx.diffs}
        replays.append({"output": to_hex(root.output), "stateDiff": diffs, "trace": [], "vmTrace": None} | named)
    # The block comes last, so that whoever watches a folder finds it only when the rest is there.
    return {
        "eth_getBlockReceipts": receipts,
        "trace_block": traces,
        "debug_traceBlockByNumber.callTracer": trees,
        "trace_replayBlockTransactions": replays,
        "eth_getBlockByNumber": header | {"transactions": whole, "uncles": []},
    }


def _receipt(tx: Transaction, fields: Json, place: Json, log_indexes: Iterator[int]) -> Json:
    logs = list(replies.logs_of(tx.root))
    spelt = [
        {"address": log.address, "topics": list(map(to_hex, log.topics)), "data": to_hex(log.data)}
        | {"logIndex": hex(next(log_indexes)), "removed": False, **place}
        for log in logs
    ]
    return {
        **place,
        **{name: fields[name] for name in ("type", "from", "to")},
        "contractAddress": None if fields["to"] else tx.root.to,
        "status": "0x0" if tx.root.error else "0x1",
        "gasUsed": hex(replies.gas_of(tx.root)),
        "effectiveGasPrice": fields["gasPrice"],
        "logs": spelt,
        "logsBloom": to_hex(replies.bloom_of(logs)),
    }
