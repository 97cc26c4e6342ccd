"""Single events, read from a subquery that has the columns of `Scope.source`."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from stellar_sdk import xdr

from sidx.compiler.inputs import POSITION
from sidx.language.steps import Input
from sidx.ranges.positions import TOID, toid_of
from sidx.store import Store
from sidx.testing import builders
from sidx_decoders.sql.render import expression
from sidx_decoders.stellar.scval.topics import TOPIC_COLUMNS

PLACE = f"(bitShiftLeft(toUInt128({expression(TOID)}), 32) + _index)"
"""One number that orders all inputs."""

SOURCE_COLUMNS: tuple[str, ...] = (*POSITION, *TOPIC_COLUMNS, "topic_count", "topics_xdr", "body_xdr", "before_xdr")
SOURCE_COLUMNS += ("_index", "_input", "_possible")


@dataclass(frozen=True, order=True)
class Event:
    """An event of the lake, or a call or a storage change read as one. `topics` and `body` are XDR."""

    ledger: int
    tx_index: int
    op_index: int
    event_index: int
    close_time: datetime
    tx_hash: str
    contract_id: str
    topics: tuple[bytes, ...]
    body: bytes
    input: Input = Input.EVENT
    possible: int = 0
    """The bits of the versions that its contract may be of, where it was read for a plugin."""
    before: bytes = b""
    """What a storage entry held, unless it is new. One that was removed has no `body`."""

    @property
    def position(self) -> tuple[int, int, int, int]:
        return self.ledger, self.tx_index, self.op_index, self.event_index

    @property
    def operation(self) -> int:
        """Its TOID."""
        return toid_of(self.ledger, self.tx_index, self.op_index)

    def line(self) -> str:
        """As a line of an event file."""
        return builders.event_line(self.as_xdr(), *self.position, tx_hash=self.tx_hash, close_time=self.close_time)

    def as_xdr(self) -> xdr.ContractEvent:
        *topics, data = map(_Verbatim, (*self.topics, self.body))
        return builders.event(self.contract_id, *topics, data=data)


class _Verbatim(xdr.SCVal):
    """A value that is written without being read, as the lake may hold one nested too deep for the SDK."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def pack(self, packer: Any) -> None:
        packer.pack_fopaque(len(self._data), self._data)


def events_at(db: Store, source: str, places: Iterable[int]) -> dict[int, Event]:
    if not (wanted := sorted(set(places))):
        return {}
    listed = f"SELECT toUInt128(arrayJoin({list(map(str, wanted))}))"
    return read_events(db, source, f"ledger IN {sorted({place >> 64 for place in wanted})} AND _place IN ({listed})")


def read_events(db: Store, source: str, condition: str = "1") -> dict[int, Event]:
    """By place."""
    rows = db.rows(
        f"SELECT {PLACE} AS _place, ledger, tx_index, op_index, event_index, ledger_close_time, tx_hash_bytes, "
        f"contract_id, topics_xdr, body_xdr, _input, _possible, before_xdr "
        f"FROM ({source}) WHERE {condition} ORDER BY _place",
        binary=True,
    )
    return {
        place: Event(
            ledger, tx, op, index, time, tx_hash.hex(), contract.decode(), tuple(topics), body, Input(kind), *rest
        )
        for place, ledger, tx, op, index, time, tx_hash, contract, topics, body, kind, *rest in rows
    }
