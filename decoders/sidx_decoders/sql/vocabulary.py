"""What the statements of one chain are written with."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from sidx_decoders.sql.expr import EMPTY, Expr, Function, Literal


class InputTable(NamedTuple):
    """How a lake table gives one kind of input. All kinds take an event's columns, so one set of patterns reads all."""

    table: str
    condition: Expr
    """Which rows are inputs."""
    place: Expr
    """The place among the operation's inputs of this kind."""
    columns: Mapping[str, Expr]
    """The topics and the body. Every kind has the same, in the same order."""
    topics: Expr
    """All topics, as one array."""
    emitted: Expr = EMPTY
    """The indexes of the events that an invocation emitted, where the chain tells."""


class Vocabulary(NamedTuple):
    inputs: Mapping[int, InputTable]
    """By the number of each kind of input that the chain has."""
    helpers: Mapping[str, Callable[[], Expr]]
    """The functions and constants that a plugin's own SQL may name. Each is built when it is first wanted."""
    shorthands: Callable[[], Mapping[str, Function]]
    """What a printed statement calls by name. A function comes before those that it is made of."""
    constant: Callable[[Literal], Expr | None]
    """A constant as a call of one of those, where that is clearer."""
