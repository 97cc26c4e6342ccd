"""Rewrites what Geth's tracers give as what the `trace_` methods would. A reply that is not theirs is a ValueError."""

import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import msgspec

from sidx.chains.evm.replies import ZERO_ADDRESS, Json

_DEEPEST_JSON = 2 * 1025
_NO_WORD = "0x" + "00" * 32
_HASH_OF_NO_CODE = "0xc5d2460186f7233c927e7db2dcc703c0e500b653ca82273b7bfad8045d85a470"
"""It alone shows that an account has given up its delegation (EIP-7702)."""


class _Transaction(msgspec.Struct, rename={"sender": "from"}):
    hash: str
    sender: str | None = None


class Outline(msgspec.Struct, rename="camel"):
    """Of a block with whole transactions."""

    hash: str
    transactions: list[_Transaction]
    parent_beacon_block_root: str | None = None
    """It came with Cancun, since when a selfdestruct deletes no contract that is older than its transaction."""

    @property
    def hashes(self) -> list[str]:
        return [transaction.hash for transaction in self.transactions]


class _Frame(msgspec.Struct, rename={"sender": "from", "gas_used": "gasUsed"}):
    type: str
    sender: str
    to: str | None = None
    value: str | None = None
    gas: str = "0x0"
    gas_used: str = "0x0"
    input: str = "0x"
    output: str | None = None
    error: str | None = None
    calls: "list[_Frame] | None" = None


class _Account(msgspec.Struct, rename="camel"):
    balance: str | None = None
    nonce: int | None = None
    code: str | None = None
    code_hash: str | None = None
    storage: dict[str, str] = {}


class _States(msgspec.Struct):
    pre: dict[str, _Account]
    post: dict[str, _Account]


class _Action(msgspec.Struct, rename="camel"):
    to: str | None = None
    call_type: str | None = None
    address: str | None = None
    """Only a selfdestruct has it."""
    refund_address: str | None = None


class _Trace(msgspec.Struct, rename="camel"):
    action: _Action
    trace_address: tuple[int, ...] = ()
    subtraces: int = 0
    transaction_hash: str | None = None
    error: str | None = None


class HiddenChangesError(Exception):
    """A reply is well formed, and does not tell all that a transaction changed."""


class _Entry(msgspec.Struct, rename="camel"):
    result: msgspec.Raw = msgspec.Raw(b"null")
    tx_hash: str | None = None
    error: str | None = None


def outline(block: Json) -> Outline:
    return msgspec.json.decode(block, type=Outline)


def allow_deepest_calls() -> None:
    """Calls nest 1,024 deep, and Python would refuse to read their frames."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST_JSON + 1000))


def traces_of_frames(reply: Json, block: Outline) -> bytes:
    return msgspec.json.encode(
        [
            trace | {"transactionHash": tx_hash, "blockHash": block.hash}
            for tx_hash, result in _by_transaction(reply, block)
            for trace in _flattened(msgspec.json.decode(result, type=_Frame))
        ]
    )


def diffs_of_states(reply: Json, block: Outline, read_traces: Callable[[], Json]) -> bytes:
    """Geth shows a contract as deleted even if its selfdestruct was undone, so the traces must confirm it."""
    traces, diffs = cache(lambda: msgspec.json.decode(read_traces(), type=list[_Trace])), []
    for tx_hash, result in _by_transaction(reply, block):
        states = msgspec.json.decode(result, type=_States)
        for address, before in list(states.pre.items()):
            is_shown_deleted = address not in states.post and before.code not in (None, "0x")
            if is_shown_deleted and not _was_deleted(address, tx_hash, traces(), block):
                del states.pre[address]
        diffs.append({"transactionHash": tx_hash, "stateDiff": _state_diff(states)})
    return msgspec.json.encode(diffs)


def _was_deleted(address: str, tx_hash: str, traces: list[_Trace], block: Outline) -> bool:
    """If not, it is unchanged. Of a contract that lived on and may have changed, the tracer tells nothing."""
    own = [trace for trace in traces if trace.transaction_hash == tx_hash]
    failed = {trace.trace_address for trace in own if trace.error}
    lasting = [trace.action for trace in own if not any(trace.trace_address[: len(path)] == path for path in failed)]
    has_ended = any(action.address == address for action in lasting)
    if has_ended and not block.parent_beacon_block_root:
        return True
    # These traces may be read for this alone, and then pass no proof.
    if not (has_ended or failed) or sum(trace.subtraces for trace in own) != len(own) - 1:
        raise HiddenChangesError(
            f"the traces of transaction {tx_hash} are too few to show whether it deleted {address}"
        )
    if has_ended or any(
        each.refund_address == address or (each.to, each.call_type) == (address, "call") for each in lasting
    ):
        raise HiddenChangesError(
            f"prestateTracer hides how transaction {tx_hash} changed {address}, which outlived its selfdestruct. "
            "Load this block's diffs from a node that has trace_replayBlockTransactions"
        )
    return False


def _by_transaction(reply: Json, block: Outline) -> Iterator[tuple[str, msgspec.Raw]]:
    """Older nodes do not name the transactions, and are trusted to keep their order."""
    entries = msgspec.json.decode(reply, type=list[_Entry])
    hashes = block.hashes
    if len(entries) == len(hashes) - 1 and block.transactions[-1].sender == ZERO_ADDRESS:
        hashes.pop()  # Polygon's state sync, which Bor does not trace.
    if len(entries) != len(hashes):
        raise ValueError(f"it has {len(entries)} entries for {len(hashes)} transactions")
    for entry, tx_hash in zip(entries, hashes, strict=True):
        if entry.error:
            raise ValueError(f"the node failed to trace transaction {tx_hash}")
        yield entry.tx_hash or tx_hash, entry.result


def _flattened(root: _Frame) -> Iterator[dict[str, Any]]:
    waiting: list[tuple[_Frame, list[int], str]] = [(root, [], "0x0")]
    while waiting:
        frame, path, callers_value = waiting.pop()
        value = frame.value or (callers_value if frame.type.lower() == "delegatecall" else "0x0")
        children = [(child, [*path, place], value) for place, child in enumerate(frame.calls or ())]
        yield _trace(frame, value) | {"traceAddress": path, "subtraces": len(children), "error": frame.error}
        waiting += reversed(children)


def _trace(frame: _Frame, value: str) -> dict[str, Any]:
    kind, output = frame.type.lower(), frame.output or "0x"
    if kind == "selfdestruct":
        return {"type": "suicide", "action": {"address": frame.sender, "refundAddress": frame.to, "balance": value}}
    action: dict[str, str | None] = {"from": frame.sender, "gas": frame.gas, "value": value}
    if kind.startswith("create"):
        result = None if frame.error else {"gasUsed": frame.gas_used, "address": frame.to, "code": output}
        return {"type": "create", "action": action | {"init": frame.input}, "result": result}
    result = None if frame.error and not frame.output else {"gasUsed": frame.gas_used, "output": output}
    return {
        "type": "call",
        "action": action | {"callType": kind, "to": frame.to, "input": frame.input},
        "result": result,
    }


def _state_diff(states: _States) -> dict[str, Any]:
    """`post` leaves out the fields that stayed, the slots that became zero, and the accounts that were deleted."""
    diff = {}
    for address in states.pre | states.post:
        before, after = states.pre.get(address, _Account()), states.post.get(address, _Account("0x0", 0, "0x"))
        diff[address] = {
            "balance": _change(before.balance or "0x0", after.balance),
            "nonce": _change(hex(before.nonce or 0), None if after.nonce is None else hex(after.nonce)),
            "code": _change(before.code or "0x", "0x" if after.code_hash == _HASH_OF_NO_CODE else after.code),
            "storage": {
                slot: _change(before.storage.get(slot, _NO_WORD), after.storage.get(slot, _NO_WORD))
                for slot in before.storage | after.storage
            },
        }
    return diff


def _change(before: str, after: str | None) -> object:
    return "=" if after in (None, before) else {"*": {"from": before, "to": after}}
