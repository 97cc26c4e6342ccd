"""An operation's position as one number, its TOID: 32 bits of ledger, 20 of transaction and 12 of operation."""

from sidx_decoders.sql.expr import call, name

TOID = call("bitShiftLeft", call("toUInt64", name("ledger")), 32) + name("tx_index") * 4096 + name("op_index")
"""In SQL, over the position columns of any table."""


def toid_of(ledger: int, tx_index: int = 0, op_index: int = 0) -> int:
    return ledger << 32 | tx_index << 12 | op_index


def ledger_of(toid: int) -> int:
    return toid >> 32


def event_id(ledger: int, tx_index: int, op_index: int, event_index: int) -> str:
    """As RPC's `getEvents` writes it."""
    return f"{toid_of(ledger, tx_index, op_index):019}-{event_index:010}"
