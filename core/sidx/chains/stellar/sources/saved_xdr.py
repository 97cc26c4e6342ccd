"""XDR values inside JSON: in base64, in the JSON form of SEP-51, or as the JavaScript SDK's objects."""

import binascii
import json
import struct
from functools import lru_cache
from typing import Any

_VARIABLE_ARMS = ("bytes", "str", "sym")
_WORD = struct.Struct(">I")
# stellar-sdk checks little by itself, so a wrong value fails in whatever way its code happens to.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, AssertionError, OverflowError, EOFError, struct.error)


@lru_cache(1024)
def plain_key(key: str) -> str:
    """One spelling for the RPC's `txHash` and an SDK's `tx_hash`."""
    return key.replace("_", "").lower()


def parsed(type_name: str, saved: Any) -> Any:
    """The stellar-sdk object of a saved value. Raises ValueError if it is not of that XDR type."""
    from stellar_sdk import xdr
    from xdrlib3 import Error

    kind = getattr(xdr, type_name)
    try:
        if isinstance(saved, dict) and "_switch" in saved and type_name == "SCVal":
            return kind.from_xdr_bytes(_packed_js(saved))
        if isinstance(saved, dict) or is_bare_case(saved):
            value = kind.from_json_dict(saved)
            value.to_xdr_bytes()
            return value
        return kind.from_xdr_bytes(binascii.a2b_base64(saved, strict_mode=True))
    except (*_MALFORMED, Error):
        if isinstance(saved, dict) and "_switch" in saved:
            raise ValueError(
                "holds the inner objects of the JavaScript SDK. Save the reply of its method with a leading `_`, "
                "such as `_getLedgers`, which keeps the base64"
            ) from None
        raise ValueError(f"must be a {type_name} in base64 or XDR's JSON form, found {json.dumps(saved):.80}") from None


def is_bare_case(saved: Any) -> bool:
    """In JSON, an SCVal without a payload is its name. `void` could pass for base64."""
    return saved in ("void", "ledger_key_contract_instance")


def js_bytes(saved: dict[str, Any]) -> bytes:
    """What `JSON.stringify` makes of a Buffer or a Uint8Array."""
    return bytes(list(saved["data"]) if "data" in saved else [saved[str(index)] for index in range(len(saved))])


def _packed_js(node: Any, arm: str = "") -> bytes:
    """An SCVal of the js-xdr library, whose objects list their members in wire order. Every list in one is optional."""
    match node:
        case None:
            return _WORD.pack(0)
        case int():
            return node.to_bytes(4, "big", signed=node < 0)
        case list():
            return b"".join([_WORD.pack(1), _WORD.pack(len(node)), *map(_packed_js, node)])
        case {"_switch": case}:
            return _packed_js(case) + (_packed_js(node.get("_value"), node["_arm"]) if _has_payload(node) else b"")
        case {"_attributes": members}:
            return b"".join(map(_packed_js, members.values()))
        case {"_value": str(digits)}:
            return int(digits).to_bytes(8, "big", signed=digits.startswith("-"))
        case {"name": _, "value": number}:
            return _packed_js(number)
    content = js_bytes(node)
    return _WORD.pack(len(content)) + content + bytes(-len(content) % 4) if arm in _VARIABLE_ARMS else content


def _has_payload(union: dict[str, Any]) -> bool:
    return isinstance(union.get("_arm"), str)
