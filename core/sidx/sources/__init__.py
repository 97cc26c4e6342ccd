"""Where ledgers and events come from."""

from sidx.sources.base import (
    ALL_LEDGERS,
    EventSource,
    LedgerObject,
    LedgerSource,
    Source,
    SourceOpener,
    SourceOptions,
    SourceStoppedError,
    is_outage,
    is_worth_retrying,
)

__all__ = [
    "ALL_LEDGERS",
    "EventSource",
    "LedgerObject",
    "LedgerSource",
    "Source",
    "SourceOpener",
    "SourceOptions",
    "SourceStoppedError",
    "is_outage",
    "is_worth_retrying",
]
