"""What a synthetic transaction does: its logs, calls and creations, and its changes of state."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from sidx.testing.evm.values import (
    account,
    contract,
    encode_as,
    parse_signature,
    to_bytes,
    to_hex,
    to_word,
    topic_of,
)

Change: TypeAlias = tuple[Any, Any]
"""A value before and after. None stands for an account or a slot that does not exist."""

REVERTED = "Reverted"


@dataclass(frozen=True)
class Log:
    address: str
    topics: tuple[bytes, ...]
    data: bytes


@dataclass(frozen=True)
class Frame:
    """A call, a creation or a selfdestruct. A creation's input and output are its init code and its code."""

    kind: str
    to: str
    input: bytes = b""
    output: bytes = b""
    value: int = 0
    error: str | None = None
    inside: tuple["Log | Frame", ...] = ()


@dataclass(frozen=True)
class StateDiff:
    address: str
    fields: dict[str, Any]
    """As `trace_replayBlockTransactions` spells them."""


Effect: TypeAlias = Log | Frame | StateDiff


@dataclass(frozen=True)
class Transaction:
    sender: str
    root: Frame
    diffs: tuple[StateDiff, ...]


@dataclass(frozen=True)
class Withdrawal:
    address: str
    gwei: int
    validator: int


def log(address: str, signature: str, *values: Any) -> Log:
    """A log from its declaration in Solidity and its values, in the declaration's order.

    The signature says which values are `indexed`, and may end in `anonymous`. A struct is a tuple, in both.
    """
    parsed = parse_signature(signature)
    if len(values) != len(parsed.inputs):
        raise ValueError(f"{signature} takes {len(parsed.inputs)} values, not {len(values)}")
    pairs = list(zip(parsed.inputs, values, strict=True))
    topics = [topic_of(parameter.type, value) for parameter, value in pairs if parameter.is_indexed]
    plain = [pair for pair in pairs if not pair[0].is_indexed]
    data = encode_as([parameter for parameter, _ in plain], [value for _, value in plain])
    return raw_log(address, *([] if parsed.is_anonymous else [parsed.hash]), *topics, data=data)


def raw_log(address: str, *topics: bytes | str | int, data: bytes | str = b"") -> Log:
    """A log of any shape. Topics are padded to a word; text is hex."""
    if len(topics) > 4:
        raise ValueError(f"a log has at most 4 topics, not {len(topics)}")
    return Log(address.lower(), tuple(map(to_word, topics)), to_bytes(data))


def call(
    to: str,
    signature: str | bytes = b"",
    *arguments: Any,
    returns: Any = None,
    inside: Iterable[Log | Frame] = (),
    value: int = 0,
    reverts: bool = False,
    kind: Literal["call", "delegatecall", "staticcall", "callcode"] = "call",
) -> Frame:
    """A call from a signature and arguments, or from raw input. `inside` is what it does in turn, in order.

    If the signature ends in `returns (…)`, `returns` is the value, or a tuple of several. Otherwise it is raw output.
    A call that reverts stays in the traces, and its logs are lost.
    """
    if isinstance(signature, bytes):
        data, outputs = signature, []
    else:
        parsed = parse_signature(signature)
        data, outputs = parsed.hash[:4] + encode_as(parsed.inputs, arguments), parsed.outputs
    if outputs and returns is not None:
        returns = encode_as(outputs, [returns] if len(outputs) == 1 else returns)
    return Frame(kind, to.lower(), data, to_bytes(returns or b""), value, REVERTED if reverts else None, tuple(inside))


def creation(
    address: str,
    *,
    code: bytes = b"\x00",
    init: bytes = b"\x60\x80",
    inside: Iterable[Log | Frame] = (),
    value: int = 0,
    reverts: bool = False,
) -> Frame:
    """The deployment of a contract at `address`."""
    return Frame("create", address.lower(), init, code, value, REVERTED if reverts else None, tuple(inside))


def selfdestruct(beneficiary: str, value: int = 0) -> Frame:
    """The end of the contract inside whose call it stands."""
    return Frame("selfdestruct", beneficiary.lower(), value=value)


def state_diff(
    address: str,
    *,
    balance: Change | None = None,
    nonce: Change | None = None,
    code: Change | None = None,
    storage: Mapping[int | bytes, Change] | None = None,
) -> StateDiff:
    """How a transaction changed an account, as pairs of (before, after). Nothing else makes a diff."""
    fields = {"balance": _change(balance, hex), "nonce": _change(nonce, hex), "code": _change(code, to_hex)}
    slots = {_hex_word(slot): _change(change, _hex_word) for slot, change in (storage or {}).items()}
    return StateDiff(address.lower(), fields | {"storage": slots})


def _hex_word(value: int | bytes) -> str:
    return to_hex(to_word(value))


def _change(change: Change | None, spell: Any) -> object:
    match change:
        case (None, after):
            return {"+": spell(after)}
        case (before, None):
            return {"-": spell(before)}
        case (before, after):
            return {"*": {"from": spell(before), "to": spell(after)}}
    return "="


def transaction(*effects: Effect, sender: str = account("sender")) -> Transaction:
    """If the first effect is a call or a creation, it is the transaction's own, and the others happen inside it.

    Otherwise they all happen inside a call of `contract("router")`.
    """
    steps = [effect for effect in effects if not isinstance(effect, StateDiff)]
    match steps:
        case [Frame() as own, *rest]:
            root = replace(own, inside=(*own.inside, *rest))
        case _:
            root = call(contract("router"), inside=steps)
    diffs = tuple(effect for effect in effects if isinstance(effect, StateDiff))
    return Transaction(sender.lower(), root, diffs)


def withdrawal(address: str, gwei: int, validator: int = 0) -> Withdrawal:
    return Withdrawal(address.lower(), gwei, validator)
