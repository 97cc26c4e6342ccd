"""Synthetic addresses, and Python values in the ABI's encoding, which is left to eth-abi."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from Crypto.Hash import keccak as _keccak
from eth_abi import abi, grammar

ZERO_ADDRESS = "0x" + "00" * 20

_SIGNATURE = re.compile(
    r"\s*(?:(?:event|function)\s+)?(?P<name>[\w$]+)\s*\((?P<inputs>.*?)\)(?P<modifiers>[a-z\s]*?)"
    r"(?:returns\s*\((?P<outputs>.*)\))?\s*;?\s*",
    re.DOTALL,
)
_PARAMETER = re.compile(
    r"(?:(?:tuple)?\((?P<members>.*)\)|(?P<base>\w+))(?P<lengths>[\d\[\]]*)(?P<words>[\w$\s]*)", re.DOTALL
)


class Parameter(NamedTuple):
    type: str
    is_indexed: bool


class Signature(NamedTuple):
    hash: bytes
    inputs: list[Parameter]
    outputs: list[Parameter]
    is_anonymous: bool


def keccak(content: bytes) -> bytes:
    return _keccak.new(data=content, digest_bits=256).digest()


def account(name: int | str) -> str:
    """An address, the same for the same name."""
    return to_hex(keccak(f"account {name}".encode())[:20])


def contract(name: int | str) -> str:
    """An address, the same for the same name, and not that of the account."""
    return to_hex(keccak(f"contract {name}".encode())[:20])


def to_hex(content: bytes) -> str:
    return f"0x{content.hex()}"


def to_bytes(value: bytes | str) -> bytes:
    return value if isinstance(value, bytes) else bytes.fromhex(value.removeprefix("0x"))


def to_word(value: bytes | str | int) -> bytes:
    return value.to_bytes(32, signed=value < 0) if isinstance(value, int) else to_bytes(value).rjust(32, b"\0")


def encode(types: str, *values: Any) -> bytes:
    """The encoding of values whose types are separated by commas, as in `encode("uint256,string", 5, "five")`."""
    return encode_as(_parameters(types), values)


def encode_as(parameters: Sequence[Parameter], values: Sequence[Any]) -> bytes:
    return abi.encode([parameter.type for parameter in parameters], values)


def topic_of(type_name: str, value: Any) -> bytes:
    """An indexed value as a log holds it: a word, or the hash of a string, bytes, an array or a tuple."""
    abi_type = grammar.parse(type_name)
    if abi_type.is_array or isinstance(abi_type, grammar.TupleType):
        return keccak(_in_place(abi_type, value))
    if abi_type.is_dynamic:
        return keccak(value.encode() if isinstance(value, str) else value)
    return abi.encode([type_name], [value])


def _in_place(abi_type: Any, value: Any) -> bytes:
    if abi_type.is_array:
        return b"".join(_in_place(abi_type.item_type, item) for item in value)
    if isinstance(abi_type, grammar.TupleType):
        return b"".join(_in_place(*pair) for pair in zip(abi_type.components, value, strict=True))
    offset_and_length = 64 if abi_type.is_dynamic else 0
    return abi.encode([abi_type.to_type_str()], [value])[offset_and_length:]


def parse_signature(text: str) -> Signature:
    if not (found := _SIGNATURE.fullmatch(text)):
        raise ValueError(f"{text!r} is not a signature such as 'Transfer(address indexed from, uint256 value)'")
    inputs = _parameters(found["inputs"])
    canonical = f"{found['name']}({','.join(parameter.type for parameter in inputs)})"
    outputs = _parameters(found["outputs"] or "")
    return Signature(keccak(canonical.encode()), inputs, outputs, "anonymous" in found["modifiers"])


def _parameters(text: str) -> list[Parameter]:
    return [_parameter(part.strip()) for part in _split(text)] if text.strip() else []


def _parameter(text: str) -> Parameter:
    if not (found := _PARAMETER.fullmatch(text)):
        raise ValueError(f"{text!r} is not a parameter such as 'address indexed from'")
    base = found["base"] or f"({','.join(member.type for member in _parameters(found['members']))})"
    base += "256" * (base in ("uint", "int"))
    return Parameter(base + found["lengths"], "indexed" in found["words"].split())


def _split(text: str) -> Iterator[str]:
    """The parts between the commas that are in no parentheses."""
    start = depth = 0
    for place, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if character == "," and not depth:
            yield text[start:place]
            start = place + 1
    yield text[start:]
