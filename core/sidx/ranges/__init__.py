"""Numbered ranges, and the commit log that decides which rows of them are visible."""

from sidx.ranges.cleanup import (
    GRACE_SECONDS,
    collect_garbage,
    compact,
    discard,
    drop_table,
    finish_merges,
    leaving_for_later,
    remove_rows,
)
from sidx.ranges.commits import Commit, Status
from sidx.ranges.log import Attempt, CommitLog, grown, owners_among
from sidx.ranges.ownership import Ownership
from sidx.ranges.spans import LAST_LEDGER, Span, Spans, changes_in
from sidx.ranges.storage import (
    COUNTING,
    count_by_span,
    count_rows,
    owner_view_sql,
    require_count,
    require_rows,
    storage_sql,
)

__all__ = [
    "COUNTING",
    "GRACE_SECONDS",
    "LAST_LEDGER",
    "Attempt",
    "Commit",
    "CommitLog",
    "Ownership",
    "Span",
    "Spans",
    "Status",
    "changes_in",
    "collect_garbage",
    "compact",
    "count_by_span",
    "count_rows",
    "discard",
    "drop_table",
    "finish_merges",
    "grown",
    "leaving_for_later",
    "owner_view_sql",
    "owners_among",
    "remove_rows",
    "require_count",
    "require_rows",
    "storage_sql",
]
