"""Single events, read from a subquery that has the columns of `Scope.source`, and groups of alike ones."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any

from sidx.compiler.inputs import INDEX_BITS, INDEX_MARKS
from sidx.language.steps import Input
from sidx.ranges.positions import TOID, toid_of
from sidx.store import Store
from sidx.testing.kits import Kit
from sidx_decoders.sql.render import expression

PLACE = f"(bitShiftLeft(toUInt128({expression(TOID)}), 32) + _index)"
"""One number that orders all inputs."""

LEADING_TOPICS = tuple(f"topic_{place}_xdr" for place in range(4))


@dataclass(frozen=True, order=True)
class Event:
    """An event of the lake, or another input read as one. Its parts are the chain's bytes."""

    ledger: int
    tx_index: int
    op_index: int
    event_index: int
    close_time: datetime
    tx_hash: str
    contract_id: str
    topics: tuple[bytes, ...]
    body: bytes
    chain: str
    input: Input
    possible: int
    """The bits of the versions that its contract may be of, where it was read for a plugin."""
    before: bytes
    """What a storage entry held, or what an invocation returned. An entry that was removed has no `body`."""

    @property
    def position(self) -> tuple[int, int, int, int]:
        return self.ledger, self.tx_index, self.op_index, self.event_index

    @property
    def is_of_base(self) -> bool:
        """An entry of the base of state is of no transaction."""
        return not self.tx_hash.strip("0")

    @property
    def place(self) -> int:
        """Its `PLACE` in a plugin's source."""
        return self.operation << 32 | INDEX_MARKS.get(self.input, 0) << INDEX_BITS | self.event_index

    @property
    def operation(self) -> int:
        """Its TOID."""
        return toid_of(self.ledger, self.tx_index, self.op_index)


@dataclass(frozen=True)
class Layout:
    """Events that are built alike, so that a parser fits all of them or none."""

    count: int
    first: Event
    last: Event

    @property
    def examples(self) -> tuple[Event, Event]:
        return self.first, self.last


@dataclass(frozen=True)
class Shape(ABC):
    """Layouts that one picture describes. Its `str` is that picture."""

    layouts: tuple[Layout, ...]

    @property
    @abstractmethod
    def names(self) -> tuple[str, ...]:
        """The leading topics that say which event it is, as text."""

    @property
    def count(self) -> int:
        return sum(layout.count for layout in self.layouts)

    @property
    def examples(self) -> list[Event]:
        """The first and the last event of each layout, in the order of the chain."""
        return sorted({event for layout in self.layouts for event in layout.examples})


def events_at(db: Store, source: str, places: Iterable[int]) -> dict[int, Event]:
    if not (wanted := sorted(set(places))):
        return {}
    listed = f"SELECT toUInt128(arrayJoin({list(map(str, wanted))}))"
    return read_events(db, source, f"ledger IN {sorted({place >> 64 for place in wanted})} AND _place IN ({listed})")


def read_events(db: Store, source: str, condition: str = "1") -> dict[int, Event]:
    """By place."""
    # Of a call's topics, `topics_xdr` may show only the function.
    leading = ", ".join(f"concat({column}, '')" for column in LEADING_TOPICS)
    topics = f"arrayConcat(arraySlice([{leading}], 1, topic_count), arraySlice(topics_xdr, 5))"
    rows = db.rows(
        f"SELECT {PLACE} AS _place, ledger, tx_index, op_index, event_index, ledger_close_time, "
        f"{db.chain.naming.sql('tx_hash')}, contract_id, {topics}, body_xdr, "
        f"_input, _possible, before_xdr FROM ({source}) WHERE {condition} ORDER BY _place",
        binary=True,
    )
    return {place: _event(db.chain.name, row) for place, *row in rows}


def _event(chain: str, row: list[Any]) -> Event:
    ledger, tx, op, index, time, tx_hash, contract, topics, body, kind, *rest = row
    place = ledger, tx, op, index, time, tx_hash.decode(), contract.decode()
    return Event(*place, tuple(topics), body, chain, Input(kind), *rest)


def rebuilt(
    inputs: Iterable[Event],
    kit: Kit,
    network: str,
    transaction: Callable[[list[Event]], Any],
    prepare: Callable[[Any, int], None] = lambda *_: None,
) -> Iterator[Any]:
    """Synthetic ledgers around ordered inputs, with real numbers and times, and a transaction for each operation."""
    chain = kit.builders.Chain(0, network)
    for number, group in groupby(inputs, lambda event: event.ledger):
        events = list(group)
        if number != chain.first + len(chain):
            chain = kit.builders.Chain(number, network)
        chain.start_time = events[0].close_time - chain.interval * len(chain)
        prepare(chain, number)
        yield chain.add(*(transaction(list(each)) for _, each in groupby(events, lambda event: event.operation)))
