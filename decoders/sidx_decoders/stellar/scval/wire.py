"""The tags and the padding of SCVal's XDR."""

from enum import IntEnum

from sidx_decoders.sql.expr import Expr, call

Tag = IntEnum(
    "Tag",
    "BOOL VOID ERROR U32 I32 U64 I64 TIMEPOINT DURATION U128 I128 U256 I256 BYTES STRING SYMBOL VEC MAP ADDRESS "
    "INSTANCE INSTANCE_KEY NONCE_KEY EXECUTABLE_TAG",
    start=0,
)


def words(*values: int) -> bytes:
    return b"".join(value.to_bytes(4, "big") for value in values)


def padded(size: Expr) -> Expr:
    return call("bitAnd", size + 3, 2**34 - 4)
