"""The text that stands for XDR in the lake. Few values recur often, so each function is called once for each."""

import functools
import hashlib

from sidx_decoders.stellar import strkey
from sidx_decoders.stellar.ledger import schema as xdr

# A result is stored as a family of codes, then a code. The families: a transaction's, an operation's, and from
# INNER_CODES on that of each type of operation.
CODE_BITS = 16
OPERATION_CODES, INNER_CODES = 1, 2

_NATIVE, _POOL_SHARE = bytes(4), (3).to_bytes(4, "big")
_FROM_ASSET = (1).to_bytes(4, "big")
_ISSUER_SIZE = 36

_remembered = functools.lru_cache(maxsize=2**16)


@_remembered
def contract(contract_id: bytes) -> str:
    return strkey.encode_contract(contract_id) if contract_id else ""


@_remembered
def asset(wire: bytes) -> str:
    """Of an Asset or a TrustLineAsset. An account's own entry names none, and holds XLM."""
    if wire in (b"", _NATIVE):
        return "native"
    if wire.startswith(_POOL_SHARE):
        return strkey.encode(strkey.POOL, wire[4:])
    code = wire[4:-_ISSUER_SIZE].rstrip(b"\0").decode("ascii", "backslashreplace")
    return f"{code}:{strkey.encode(strkey.ACCOUNT, wire[-32:])}"


@_remembered
def token(passphrase: str, wire: bytes) -> str:
    """The contract of an asset. A pool's shares have none, and go by the pool's address."""
    if wire.startswith(_POOL_SHARE):
        return asset(wire)
    preimage = strkey.contract_preimage_prefix(passphrase) + _FROM_ASSET + (wire or _NATIVE)
    return strkey.encode_contract(hashlib.sha256(preimage).digest())


@_remembered
def operation_type(number: int) -> str:
    return _arm(xdr.Named("OperationType"), number).case.lower()


@_remembered
def result(number: int) -> str:
    family, code = number >> CODE_BITS, int.from_bytes(number.to_bytes(4)[-CODE_BITS // 8 :], signed=True)
    if family >= INNER_CODES:
        by_type = _arm(xdr.Named("OperationResult"), 0).field.type
        return _arm(_arm(by_type, family - INNER_CODES).field.type, code).case
    return _arm(xdr.Named("OperationResultCode" if family == OPERATION_CODES else "TransactionResultCode"), code).case


@_remembered
def error(wire: bytes) -> str:
    """An SCError as Stellar's tools print it."""
    if not wire:
        return ""
    kind, code = _arm(xdr.Named("SCError"), int.from_bytes(wire[:4])), int.from_bytes(wire[4:])
    cause = f"#{code}" if kind.case == "SCE_CONTRACT" else _camel(_arm(kind.field.type, code).case)
    return f"Error({_camel(kind.case)}, {cause})"


def _camel(case: str) -> str:
    return "".join(word.title() for word in case.split("_")[1:])


def _arm(type_: xdr.Type, value: int) -> xdr.Arm:
    """The walker has checked that there is one."""
    schema = xdr.stellar_schema()
    while isinstance(type_, xdr.Named):
        type_ = schema[type_.name]
    arms = type_.arms if isinstance(type_, xdr.Union) else ()
    return next(arm for arm in arms if schema.value(arm.case) == value)
