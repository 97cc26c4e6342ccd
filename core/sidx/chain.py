"""All that the core asks of a chain. Each package under `chains/` fills in one of these records."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

CodeHistory = list[tuple[tuple[int, int], frozenset[str]]]
"""The hashes that a contract may have run from each position on, ascending. No hash means that nothing is known.

A position is a TOID and a place in that operation: 0 is its start, and an event stands at its index plus one.
"""


class Code(NamedTuple):
    """How to learn which code a contract ran. Each function takes the database and the lake to read."""

    tables: tuple[str, ...]
    """The lake tables that it is learnt from."""
    histories: Callable[[Any, Any, Iterable[str]], dict[str, CodeHistory]]
    running: Callable[[Any, Any, Iterable[str]], set[str]]
    """The contracts that ran one of some hashes at any time."""
    news_sql: Callable[[Any], str]
    """A query of the lake alone for (contract, hash, whether others may run it too, whether it is a change)."""


@dataclass(frozen=True)
class Chain:
    name: str
    code: Code
    is_contract: Callable[[str], bool]
    """Whether an address is one that can emit events."""
    token_topics: frozenset[bytes]
    """The first topics that every token emits, and that therefore say nothing of a protocol."""
