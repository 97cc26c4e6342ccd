"""What the commit log says of the lake at one moment. It is the only way to the rows of a lake table."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from itertools import pairwise
from typing import Self

from sidx.chain import LAKE, line_of
from sidx.ranges import Commit, CommitLog, Ownership, Span, Spans
from sidx.ranges.commits import COMPLETE
from sidx.store import Store
from sidx.store.tables import base_name, kept_name

KEPT = "kept"
"""Takes the place of `lake` in the lines of the rows that outlive `--keep`. Those keep their attempts."""

BASE = "base"
"""Takes its place in the lines of the base of state. This line itself has a commit for each layer."""


def kept_line(line: str) -> str:
    return KEPT + line.removeprefix(LAKE)


def base_line(line: str) -> str:
    return BASE + line.removeprefix(LAKE)


@dataclass(frozen=True)
class Lake:
    """Tables are named as they are stored, with their leading underscore."""

    _log: Mapping[str, Ownership] = field(repr=False)
    _window: Spans | None = None
    _reads_kept: bool = False
    _reads_base: bool = False
    _clipped: dict[str, Ownership] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def read(cls, db: Store) -> Self:
        return cls(CommitLog(db).read())

    @property
    def lines(self) -> list[str]:
        """The lake's lines in the log, without those of kept rows."""
        return [LAKE, *(line for line in self._log if line.startswith(f"{LAKE}."))]

    def lines_under(self, prefix: str) -> dict[str, Ownership]:
        """By the rest of their names."""
        return {line.removeprefix(prefix): self._line(line) for line in self._log if line.startswith(prefix)}

    def within(self, spans: Spans) -> Self:
        return replace(self, _window=spans if self._window is None else self._window & spans, _clipped={})

    def with_kept(self) -> Self:
        """The lake, and where it lacks ledgers, the rows that were kept of them."""
        return replace(self, _reads_kept=True)

    def with_base(self) -> Self:
        """The lake whose tables of state give the base in the place of the changes that it hides."""
        return replace(self, _reads_base=True)

    @property
    def headers(self) -> Ownership:
        """Who owns each ledger itself. Its `complete`, `spans` and `dropped` are the lake's."""
        return self._line(LAKE)

    @property
    def kept(self) -> Ownership:
        """The absent ledgers of which rows were kept, or found by a search.

        A commit's `parts` hold the marks that it was kept with.
        """
        return self._line(KEPT)

    @property
    def is_empty(self) -> bool:
        return not (self.headers or self.kept or self.base)

    def owners(self, table: str) -> Ownership:
        return self._line(line_of(table))

    def kept_owners(self, table: str) -> Ownership:
        return self._line(kept_line(line_of(table)))

    @property
    def base(self) -> Ownership:
        """The layers of the base of state. It hides every change up to its last ledger."""
        return self._line(BASE)

    def base_owners(self, table: str) -> Ownership:
        """The ledgers whose changes the base has taken in. It holds each entry at the last that changed it."""
        return self._line(base_line(line_of(table)))

    @property
    def beyond_base(self) -> Spans:
        layers = self._log[BASE].spans
        return Spans.between(layers.last + 1 if layers else 0)

    def state_inputs(self, table: str) -> Ownership:
        """Like `inputs`, for a reader of a table of state and its base."""
        later = self.inputs([table])
        return Ownership.joined([self.base_owners(table), later.within(self.beyond_base)]) if self.base else later

    def known_state(self, table: str) -> Spans:
        """The ledgers whose changes to a table of state are known, from the base or by themselves."""
        return self.base_owners(table).spans | (self.owners(table).complete & self.beyond_base)

    @cached_property
    def readable(self) -> Ownership:
        """Like `headers`, and after `with_kept` with the kept ledgers in the place of their tombstones."""
        return _overlaid(self.headers, self.kept) if self._reads_kept else self.headers

    def inputs(self, tables: Iterable[str]) -> Ownership:
        """What a reader of these tables gets, over all of `readable`.

        Each commit's `attempt` changes whenever the owner of one of the tables does, also when an absent one arrives,
        and is that owner's own where they all have the same. Its `parts` are the datasets that are there, and
        `not_in_source` tells those that the source lacked.
        """
        tables = list(tables)
        lines = [self.owners(table) for table in tables]
        lines += [self.kept_owners(table) for table in tables] if self._reads_kept and self.kept else []
        # These are the ledgers that gained a dataset later.
        if not (mixed := Spans.union(line.unlike(self.readable) for line in lines)):
            return self.readable
        segments = _derived(self.readable.within(mixed), [line.within(mixed) for line in lines])
        return _overlaid(self.readable, Ownership(list(segments)))

    def places(self, table: str) -> dict[str, str]:
        """Each table to read, with the condition that picks its committed rows."""
        if self._reads_base and (base := self.base_owners(table)):
            later = self.owners(table).within(self.beyond_base)
            return {base_name(table): base.sql_filter()} | ({table: later.sql_filter()} if later else {})
        whole = {table: self.owners(table).sql_filter()}
        if self._reads_kept and (kept := self.kept_owners(table)):
            # Rows may have been kept twice, by a retry or by two followers.
            return whole | {f"{kept_name(table)} FINAL": kept.sql_filter()}
        return whole

    def select(self, table: str, columns: str, condition: str = "1") -> str:
        return " UNION ALL ".join(
            f"SELECT {columns} FROM {place} WHERE {owned} AND {condition}"
            for place, owned in self.places(table).items()
        )

    def _line(self, name: str) -> Ownership:
        if name not in self._clipped:
            owners = self._log[name] if self._window is None else self._log[name].within(self._window)
            self._clipped[name] = owners.within(~self.headers.spans) if owners and name.startswith(KEPT) else owners
        return self._clipped[name]


def _overlaid(under: Ownership, over: Ownership) -> Ownership:
    return Ownership.joined([under.within(~over.spans), over]) if over else under


def _derived(headers: Ownership, lines: list[Ownership]) -> Iterator[tuple[Span, Commit]]:
    """The headers' commits, cut wherever a line changes its owner, each under one id for those owners."""
    steps = [_steps(owners) for owners in (headers, *lines)]
    edges = sorted({edge for starts, _ in steps for edge in starts})
    for first, beyond in pairwise(edges):
        header, *commits = (owning[bisect_right(starts, first) - 1] for starts, owning in steps)
        if header:
            attempts = {commit.attempt for commit in commits if commit}
            yield Span(first, beyond - 1), replace(header, attempt=_one_id(attempts))


def _steps(owners: Ownership) -> tuple[list[int], list[Commit | None]]:
    """The ledgers at which the owner changes, and the owner from each on."""
    steps: dict[int, Commit | None] = {0: None}
    for span, commit in owners:
        steps |= {span.first: commit, span.last + 1: None}
    return list(steps), list(steps.values())


def _one_id(attempts: set[int]) -> int:
    """Like an attempt, it has its top bit clear if the rows are from an event file."""
    if len(attempts) == 1:
        return min(attempts)
    digest = int.from_bytes(blake2b(str(sorted(attempts)).encode(), digest_size=8).digest())
    return digest % COMPLETE | min(attempts) & COMPLETE
