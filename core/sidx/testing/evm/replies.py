"""A synthetic transaction as a node reports it: its fields, its logs and its traces."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import rlp

from sidx.testing.evm.effects import Frame, Log, Transaction
from sidx.testing.evm.values import keccak, to_bytes, to_hex

Json: TypeAlias = dict[str, Any]

BASE_FEE, TIP = 7, 10**9
_GAS_OF_A_FRAME = 21_000
_IN_CALLERS_NAME = ("delegatecall", "callcode")


def gas_of(frame: Frame) -> int:
    return _GAS_OF_A_FRAME + sum(map(gas_of, _children(frame)))


def logs_of(frame: Frame) -> Iterator[Log]:
    """Those that no revert undid, in order."""
    for step in () if frame.error else frame.inside:
        yield from [step] if isinstance(step, Log) else logs_of(step)


def bloom_of(logs: Iterable[Log]) -> bytes:
    digests = [keccak(item) for log in logs for item in (to_bytes(log.address), *log.topics)]
    bits = {int.from_bytes(digest[start : start + 2]) % 2048 for digest in digests for start in (0, 2, 4)}
    return sum(1 << bit for bit in bits).to_bytes(256)


def transaction_fields(tx: Transaction, nonce: int, chain_id: int, number: int) -> Json:
    """An EIP-1559 transaction, whose hash is that of its fields. The signature is made up."""
    root, to = tx.root, None if tx.root.kind == "create" else tx.root.to
    # The block's number keeps apart the transactions of chains that start at different blocks.
    r, s = (int.from_bytes(keccak(f"{part} {tx.sender} {number}".encode())) >> 2 for part in "rs")
    head = {"chainId": chain_id, "nonce": nonce, "maxPriorityFeePerGas": TIP, "maxFeePerGas": 2 * TIP}
    head["gas"] = 2 * gas_of(root)
    signed = rlp.encode([*head.values(), to_bytes(to or ""), root.value, root.input, [], 0, r, s])
    quantities = head | {"type": 2, "gasPrice": BASE_FEE + TIP, "value": root.value, "v": 0, "yParity": 0}
    fields = {"hash": to_hex(keccak(b"\x02" + signed)), "from": tx.sender, "to": to, "input": to_hex(root.input)}
    return fields | {name: hex(value) for name, value in (quantities | {"r": r, "s": s}).items()} | {"accessList": []}


def traces_of(frame: Frame, caller: str, path: tuple[int, ...] = ()) -> Iterator[Json]:
    """The frame and all inside it, as `trace_block` lists them."""
    gas, children = gas_of(frame), _children(frame)
    action = {"from": caller, "gas": hex(2 * gas), "value": hex(frame.value)}
    result: Json | None
    if frame.kind == "selfdestruct":
        kind, result = "suicide", None
        action = {"address": caller, "refundAddress": frame.to, "balance": hex(frame.value)}
    elif frame.kind == "create":
        kind, result = "create", {"gasUsed": hex(gas), "address": frame.to, "code": to_hex(frame.output)}
        action |= {"init": to_hex(frame.input)}
    else:
        kind, result = "call", {"gasUsed": hex(gas), "output": to_hex(frame.output)}
        action |= {"callType": frame.kind, "to": frame.to, "input": to_hex(frame.input)}
    outcome = {"result": result} | ({"error": frame.error} if frame.error else {})
    yield {"type": kind, "action": action, "subtraces": len(children), "traceAddress": list(path)} | outcome
    for place, child in enumerate(children):
        yield from traces_of(child, _acting_address(frame, caller), (*path, place))


def call_tree(frame: Frame, caller: str) -> Json:
    """The frame and all inside it, as Geth's `callTracer` nests them."""
    gas = gas_of(frame)
    tree: Json = {"type": frame.kind.upper(), "from": caller, "to": frame.to, "value": hex(frame.value)}
    tree |= {"gas": hex(2 * gas), "gasUsed": hex(gas), "input": to_hex(frame.input), "output": to_hex(frame.output)}
    if frame.error:
        tree["error"] = "execution reverted"
    if children := _children(frame):
        tree["calls"] = [call_tree(child, _acting_address(frame, caller)) for child in children]
    return tree


def _children(frame: Frame) -> list[Frame]:
    return [step for step in frame.inside if isinstance(step, Frame)]


def _acting_address(frame: Frame, caller: str) -> str:
    return caller if frame.kind in _IN_CALLERS_NAME else frame.to
