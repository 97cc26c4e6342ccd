"""Numbered ranges, and the commit log that decides which rows of them are visible."""

from sidx.ranges.spans import LAST_LEDGER, Span, Spans

__all__ = ["LAST_LEDGER", "Span", "Spans"]
