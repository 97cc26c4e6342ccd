"""Columns, values and combinators, which know no wire format."""

from sidx_decoders.patterns.base import Column, Match, Pattern, PatternError, Value, Values, choose_values, join_values
from sidx_decoders.patterns.columns import Integer, finished
from sidx_decoders.patterns.cursor import SMALL, Cursor

__all__ = [
    "SMALL",
    "Column",
    "Cursor",
    "Integer",
    "Match",
    "Pattern",
    "PatternError",
    "Value",
    "Values",
    "choose_values",
    "finished",
    "join_values",
]
