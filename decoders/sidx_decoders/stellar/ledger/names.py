"""The text that stands for XDR in the lake. Few values recur often, so each function is called once for each."""

import functools
import hashlib

import numpy as np

from sidx_decoders.stellar import strkey
from sidx_decoders.stellar.ledger import schema as xdr
from sidx_decoders.stellar.ledger.keys import KEY_SIZE, TEXT_SIZE, strkeys

# A result is stored as a family of codes, then a code. The families: a transaction's, an operation's, and from
# INNER_CODES on that of each type of operation.
CODE_BITS = 16
OPERATION_CODES, INNER_CODES = 1, 2

_NATIVE, _POOL_SHARE = bytes(4), (3).to_bytes(4, "big")
_FROM_ASSET = (1).to_bytes(4, "big")
_ISSUER_SIZE = 36

_remembered = functools.lru_cache(maxsize=2**16)


def contracts(contract_ids: list[bytes]) -> list[bytes]:
    texts = iter(_addresses(contract_ids, strkey.CONTRACT))
    return [each and next(texts) for each in contract_ids]


def assets(wires: list[bytes]) -> list[bytes]:
    """Of Assets or TrustLineAssets. An account's own entry names none, and holds XLM."""
    issuers = _addresses([wire[-KEY_SIZE:].ljust(KEY_SIZE) for wire in wires], strkey.ACCOUNT)
    codes = (wire[4:-_ISSUER_SIZE].rstrip(b"\0").decode("ascii", "backslashreplace").encode() for wire in wires)
    issued = zip(wires, codes, issuers, strict=True)
    return _but_for_pools(
        wires, [b"%b:%b" % (code, issuer) if wire[4:] else b"native" for wire, code, issuer in issued]
    )


def tokens(passphrase: str, wires: list[bytes]) -> list[bytes]:
    """The contracts of assets."""
    prefix = strkey.contract_preimage_prefix(passphrase) + _FROM_ASSET
    contract_ids = [hashlib.sha256(prefix + (wire or _NATIVE)).digest() for wire in wires]
    return _but_for_pools(wires, _addresses(contract_ids, strkey.CONTRACT))


def _but_for_pools(wires: list[bytes], texts: list[bytes]) -> list[bytes]:
    """A pool's shares have neither a code nor a contract, and go by the pool's address."""
    shares = [place for place, wire in enumerate(wires) if wire[:4] == _POOL_SHARE]
    for place, pool in zip(shares, _addresses([wires[place][4:] for place in shares], strkey.POOL), strict=True):
        texts[place] = pool
    return texts


def _addresses(keys: list[bytes], kind: strkey.AddressKind) -> list[bytes]:
    """All at once, since a snapshot has hundreds of thousands of assets and contracts."""
    texts: list[bytes] = strkeys(np.frombuffer(bytearray().join(keys), np.uint8), kind).view(f"S{TEXT_SIZE}").tolist()
    return texts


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
