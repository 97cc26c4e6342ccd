"""An operation's position as one number, its TOID: 32 bits of ledger, 20 of transaction and 12 of operation."""

from collections.abc import Sequence
from typing import Any

from sidx_decoders.sql.expr import call, name
from sidx_decoders.sql.render import expression

LAST_TRANSACTION, LAST_OPERATION = 2**20 - 1, 2**12 - 1

TOID = call("bitShiftLeft", call("toUInt64", name("ledger")), 32) + name("tx_index") * 4096 + name("op_index")
"""In SQL, over the position columns of any table."""


def position_sql(places: Sequence[str]) -> str:
    """One number that orders rows: by their operation, and in it by at most two columns. A tuple compares slower."""
    position = call("toUInt128", TOID)
    for place in places:
        position = call("bitShiftLeft", position, 32) + name(place)
    return expression(position)


def toid_of(ledger: int, tx_index: int = 0, op_index: int = 0) -> int:
    return ledger << 32 | tx_index << 12 | op_index


def ledger_of(toid: int) -> int:
    return toid >> 32


def split_toids(toids: Any) -> dict[str, Any]:
    """The position columns of one TOID, or of a numpy array of them."""
    return {"ledger": ledger_of(toids), "tx_index": toids >> 12 & LAST_TRANSACTION, "op_index": toids & LAST_OPERATION}


def event_id(ledger: int, tx_index: int, op_index: int, event_index: int) -> str:
    """As RPC's `getEvents` writes it."""
    return f"{toid_of(ledger, tx_index, op_index):019}-{event_index:010}"
