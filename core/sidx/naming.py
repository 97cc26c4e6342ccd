"""The columns that sidx adds to decoded rows. Their stored names are the same on every chain; its views may differ."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

Columns = Mapping[str, tuple[str, str]]
"""The type and the comment of each."""

POSITION_COLUMNS = {
    "ledger": ("UInt32", "The ledger's sequence number."),
    "ledger_close_time": ("DateTime('UTC')", "When the ledger closed."),
    "tx_hash": ("String", "The transaction's hash, in lower-case hex."),
    "tx_index": ("UInt32", "The transaction's place in the ledger, from 1."),
    "op_index": ("UInt32", "The operation's place in the transaction, from 0."),
    "event_index": ("UInt32", "The event's place in the operation, from 0. It is 0 for a call."),
    "contract_id": ("LowCardinality(String)", "The contract that emitted the event."),
}
CHAIN_ORDER = ("ledger", "tx_index", "op_index", "event_index")
CORE_COLUMNS = POSITION_COLUMNS | {
    "version": ("LowCardinality(Nullable(String))", "The version of the contract's code, if it is known."),
    "item_index": ("UInt32", "The row's place among those of its event, from 0."),
}
RESERVED_COLUMNS = {*CORE_COLUMNS, "tx_hash_bytes", "position", "_attempt", "_claims", "_outcome", "_possible"}
RESERVED_COLUMNS |= {"_entry", "_expires"}

_COMPUTED = {"tx_hash": "lower(hex(tx_hash_bytes))"}
_KEYED = re.compile(r"(.*?) ?Key: \((\w+(?:, \w+)*)\)\.", re.DOTALL)


def keyed(doc: str, key: Sequence[str]) -> str:
    """A view's comment, which ends with its key. So whoever reads the database knows it, without the plugin."""
    return f"{doc} Key: ({key if isinstance(key, str) else ', '.join(key)}).".lstrip() if key else doc


def doc_and_key(comment: str) -> tuple[str, tuple[str, ...]]:
    found = _KEYED.fullmatch(comment)
    return (found[1], tuple(found[2].split(", "))) if found else (comment, ())


class Shown(NamedTuple):
    """A column as a chain's views have it."""

    name: str
    doc: str
    sql: str = ""
    """Over the stored columns, unless it is the stored value."""


@dataclass(frozen=True, eq=False)
class Naming:
    """How a chain's views, and the SQL of its plugins, differ from the core's own columns."""

    changed: Mapping[str, Shown | None] = field(default_factory=dict)
    """By the core's name. None leaves a column out."""

    def name(self, column: str) -> str:
        return shown.name if (shown := self.changed.get(column)) else column

    def sql(self, column: str) -> str:
        """Its value. An index serves a view only if both spell it alike."""
        shown = self.changed.get(column)
        return (shown and shown.sql) or _COMPUTED.get(column, column)

    def kept(self, columns: Iterable[str]) -> list[str]:
        return [column for column in columns if self.changed.get(column, True)]

    def shown(self, columns: Columns) -> dict[str, tuple[str, str]]:
        """Some of the core's columns, with the chain's names and comments."""
        docs = {column: shown.doc for column, shown in self.changed.items() if shown}
        return {self.name(each): (columns[each][0], docs.get(each, columns[each][1])) for each in self.kept(columns)}

    def values(self, columns: Iterable[str]) -> dict[str, str]:
        """The SQL of each, by the chain's name."""
        return {self.name(column): self.sql(column) for column in self.kept(columns)}

    @cached_property
    def position(self) -> Columns:
        return self.shown(POSITION_COLUMNS)

    @cached_property
    def order(self) -> list[str]:
        """The columns that put rows in the order of the chain."""
        return list(map(self.name, self.kept(CHAIN_ORDER)))

    @cached_property
    def core(self) -> Columns:
        return self.shown(CORE_COLUMNS)

    @cached_property
    def reserved(self) -> set[str]:
        return RESERVED_COLUMNS | self.core.keys()


CORE_NAMING = Naming()
