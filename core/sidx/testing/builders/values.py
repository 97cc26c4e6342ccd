"""Synthetic addresses, and short ways to write an SCVal."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from stellar_sdk import StrKey, scval, xdr

Value: TypeAlias = xdr.SCVal | bool | int | str | bytes | Sequence["Value"] | Mapping[Any, "Value"] | None

address = scval.to_address
sym = scval.to_symbol
string = scval.to_string
void = scval.to_void
u32, u64, u128, u256 = scval.to_uint32, scval.to_uint64, scval.to_uint128, scval.to_uint256
i32, i64, i128, i256 = scval.to_int32, scval.to_int64, scval.to_int128, scval.to_int256
timepoint, duration = scval.to_timepoint, scval.to_duration

# Longer than any Symbol.
_STRKEY = re.compile(r"[A-Z2-7]{56,69}")


def seeded_bytes(*seed: object) -> bytes:
    """32 bytes that depend only on `seed`."""
    return hashlib.sha256(" ".join(map(str, seed)).encode()).digest()


def account(name: int | str) -> str:
    """A `G…` address, the same for the same name."""
    return StrKey.encode_ed25519_public_key(seeded_bytes("account", name))


def contract(name: int | str) -> str:
    """A `C…` address, the same for the same name."""
    return StrKey.encode_contract(seeded_bytes("contract", name))


def wasm_hash(name: int | str) -> str:
    """A hash in hex, the same for the same name."""
    return seeded_bytes("wasm", name).hex()


class _Key(xdr.SCVal):
    """stellar-sdk cannot hash a Vec or a Map, and so takes neither as a dict's key."""

    def __hash__(self) -> int:
        return hash(self.to_xdr_bytes())


def val(value: Value) -> xdr.SCVal:
    """The SCVal that a Python value most often means. For any other type, use `u32`, `string` and the like.

    An int is an I128, a strkey an Address, other text a Symbol, None is Void, a list a Vec and a dict a sorted Map.
    """
    match value:
        case xdr.SCVal():
            return value
        case None:
            return void()
        case bool():
            return scval.to_bool(value)
        case int():
            return i128(value)
        case str():
            return address(value) if _STRKEY.fullmatch(value) else sym(value)
        case bytes():
            return scval.to_bytes(value)
        case Mapping():
            return scval.to_map(
                {_Key.from_xdr_bytes(val(key).to_xdr_bytes()): val(item) for key, item in value.items()}
            )
        case Sequence():
            return scval.to_vec([val(item) for item in value])
    raise TypeError(f"{value!r} has no SCVal form")


def sc_address(strkey: str) -> xdr.SCAddress:
    return scval.from_address(address(strkey)).to_xdr_sc_address()
