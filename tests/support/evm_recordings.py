"""Real blocks from ../shared, each with a synthetic header where only its other replies were recorded."""

import json
from typing import NamedTuple

import zstandard

from tests.shared import SHARED
from tests.support.evm_node import BLOCK, DIFFS, RECEIPTS, TRACES

RECORDINGS = SHARED / "data" / "evm"
_ZEROS = {
    **dict.fromkeys(("hash", "parentHash", "sha3Uncles", "stateRoot", "transactionsRoot", "receiptsRoot"), 32),
    "miner": 20,
    "logsBloom": 256,
    "extraData": 0,
}


class Recorded(NamedTuple):
    number: int
    replies: dict


def recorded(number, chain="ethereum", without=()):
    replies = {
        method: json.loads(zstandard.decompress(path.read_bytes()))
        for path in (RECORDINGS / chain).glob(f"{number}.*")
        if (method := path.name.removeprefix(f"{number}.").removesuffix(".json.zst")) not in without
    }
    return Recorded(number, {BLOCK: replies.get(BLOCK) or _header(number, replies)} | replies)


def _header(number, replies):
    items = replies.get(RECEIPTS) or replies.get(TRACES) or replies[DIFFS]
    hashes = dict.fromkeys(filter(None, (item.get("transactionHash") for item in items)))
    header = {name: "0x" + "00" * size for name, size in _ZEROS.items()}
    header |= dict.fromkeys(("difficulty", "gasLimit", "timestamp"), "0x1") | {"number": hex(number), "uncles": []}
    header |= {"hash": items[0].get("blockHash", header["hash"]), "gasUsed": items[-1].get("cumulativeGasUsed", "0x0")}
    plain = {"from": header["miner"], "input": "0x"} | dict.fromkeys(("nonce", "value", "gas", "r", "s", "v"), "0x1")
    return header | {"transactions": [plain | {"hash": each} for each in hashes]}
