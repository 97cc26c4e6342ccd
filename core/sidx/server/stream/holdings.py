"""What a table holds at one moment, as a digest of any span of ledgers. The commit log tells, so no row is read."""

import hashlib
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from heapq import nlargest
from typing import Any

import numpy as np

from sidx.chain import LAKE
from sidx.compiler.latest import FOLDED
from sidx.compiler.schema import TRADES
from sidx.ranges import LAST_LEDGER, Commit, CommitLog, Ownership, Span, Spans, Status, owners_among
from sidx.server.catalogue import Snapshot, Table
from sidx.server.errors import RequestError
from sidx.store.trades import PLAIN_TRADES

NOTHING = 0
"""The digest of ledgers that no commit owns. Any other has the bit `_SOMETHING`, which leaves room for marks."""
_SOMETHING = 4
_MASK = (1 << 64) - 1
_GAPS = 5


def streamed(snapshot: Snapshot, name: str) -> Table:
    """The table that streams under this name. Its rows must be fixed by the commits of their own ledger."""
    table = snapshot.table(PLAIN_TRADES if name == TRADES else name)
    if not table.ledger or (table.kind == "view" and table.name != PLAIN_TRADES):
        cause = f"{name} is a view, whose rows may change with any ledger, so it cannot stream"
        raise RequestError(422, "not_streamed", f"{cause}. Stream the tables under it, or page through /tables/{name}")
    return table


class Holdings:
    def __init__(self, snapshot: Snapshot, name: str) -> None:
        self.snapshot, self.name = snapshot, name
        self.moment = object()
        """Stands for it in a key, which must not keep its snapshot alive."""
        self.table = table = streamed(snapshot, name)
        shown = {line: snapshot.owners[line].where(_is_shown) for line in table.lines}
        expiring = [shown[line].spans for line in table.lines - table.contexts]
        is_kept_whole = table.kind == "table" and not expiring
        self.dropped = Spans() if is_kept_whole else snapshot.owners[LAKE].dropped - Spans.union(expiring)
        """By `--keep`, which leaves alone the tables that others depend on."""
        self.owners = {line: owners.within(~self.dropped) for line, owners in shown.items()}
        self._seeds = self._read_seeds()
        self.spans = Spans.union(each.spans for each in self.owners.values()) | Spans.of([0] * bool(self._seeds))
        self.whole = snapshot.whole(table)
        self.reorg = max((each.attempt for each in snapshot.retractions), default=0)
        self._sums = self._summed(self.owners)
        # A view may look up what an earlier ledger made, such as the tokens of a pool.
        self._joined = self._summed({line: shown[line] for line in table.contexts if table.kind == "view"})

    def digest(self, span: Span, dropped_sum: int = 0) -> int:
        """It changes whenever the rows may have. `dropped_sum` stands in for the span's dropped ledgers."""
        total = self._sums.of(span) + dropped_sum + (self._seeds if span.first == 0 else 0) & _MASK
        return total and (total + self._joined.before(span.last + 1) & _MASK | _SOMETHING)

    def read_dropped_sum(self, spans: Spans) -> int:
        """By the commits that owned these ledgers before `--keep` did. The log forgets them in time."""
        log, near = CommitLog(self.snapshot.db), Span(spans.first, spans.last)
        former = {
            line: owners_among(filter(_is_before_keep, log.entries([line], near))).within(spans)
            for line in self.table.lines
        }
        return self._summed(former).of(near)

    @cached_property
    def summary(self) -> tuple[object, ...]:
        """All that a stream goes by."""
        return self.table, self.digest(Span(0, LAST_LEDGER)), self.dropped, self.whole, self.reorg

    @cached_property
    def gaps(self) -> list[Span]:
        """The longest, which history may yet fill."""
        return nlargest(_GAPS, ~self.spans, key=lambda span: span.count)

    @cached_property
    def ends(self) -> list[int]:
        return [owners.spans.last for owners in self.owners.values() if owners]

    @cached_property
    def rows_per_ledger(self) -> float:
        lines = [self.snapshot.owners[line] for line in self.table.lines]
        return sum(each.rows / each.spans.count for each in lines if each)

    def _summed(self, lines: Mapping[str, Ownership]) -> "_Sums":
        edition = self.table.edition, None if self.table.stored else self.table.definition
        return _Sums(_Steps(owners, _number(repr((edition, line)))) for line, owners in lines.items() if owners)

    def _read_seeds(self) -> int:
        """Seeds stand at ledger 0, each until any ledger gives its real row. So their digest is of the rows."""
        table, tables = self.table, self.snapshot.tables.values()
        if not any(each.kind == "table" and not each.stored and each.lines & table.lines for each in tables):
            return 0
        rows = self.snapshot.select(table, Spans.of([0]))
        [(total,)] = self.snapshot.db.rows(f"SELECT sum(cityHash64({table.json_sql})) FROM ({rows})")
        return int(total)


def _is_shown(commit: Commit) -> bool:
    return FOLDED not in commit.parts


def _is_before_keep(commit: Commit) -> bool:
    """The tombstone of a table that was itself dropped reaches to the last ledger of all."""
    return _is_shown(commit) and (commit.status != Status.DROPPED or commit.span.last == LAST_LEDGER)


class _Sums:
    def __init__(self, lines: Iterable["_Steps"]) -> None:
        steps = list(lines)
        # The streams at the tip all ask for the same few ledgers.
        self.before = lru_cache(1024)(lambda ledger: sum(each.before(ledger) for each in steps))

    def of(self, span: Span) -> int:
        return self.before(span.last + 1) - self.before(span.first) & _MASK


class _Steps:
    """Each commit adds hash(attempt) x (hash(its end) - hash(its start)), so the sum is the same however it is cut."""

    def __init__(self, owners: Ownership, salt: int) -> None:
        self._starts, ends, attempts = array("Q"), array("Q"), array("Q")
        for span, own_starts, own_attempts in owners.steps():
            self._starts += own_starts
            ends += own_starts[1:] + array("Q", [span.last + 1])
            attempts += own_attempts
        self._ends, self._weights = ends, _mixed(np.array(attempts, np.uint64) ^ salt) | 1
        lengths = _mixed(np.array(ends, np.uint64)) - _mixed(np.array(self._starts, np.uint64))
        self._totals = np.cumsum(self._weights * lengths)

    def before(self, ledger: int) -> int:
        if (at := bisect_right(self._starts, ledger) - 1) < 0:
            return 0
        beyond: int = _mixed(self._ends[at]) - _mixed(min(ledger, self._ends[at]))
        return int(self._totals[at]) - int(self._weights[at]) * beyond


def _mixed(value: Any) -> Any:
    """SplitMix64, of an integer or an array of them."""
    value = value + 0x9E3779B97F4A7C15 & _MASK
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    value = (value ^ value >> 27) * 0x94D049BB133111EB & _MASK
    return value ^ value >> 31


def _number(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8])
