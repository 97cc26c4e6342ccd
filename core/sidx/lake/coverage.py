"""For which contracts the lake has every event, in ledgers that `--only` has loaded.

Such a ledger is a *selection*: an excerpt whose commit names, by a digest in its `context`, the contracts that it is
complete for. A contract is also complete where a line `silent.DIGEST` says that it emitted nothing.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from sidx.database import quote, quote_all
from sidx.lake.state import Lake
from sidx.ranges import Commit, CommitLog, Ownership, Spans, grown
from sidx.store import Store

ONLY = "only"
"""Among the `parts` of a selection's header, and of a decoded commit that has all its plugin's members there."""

SOME = "some:"
"""Before a dataset's name, among those `parts`: its rows are there for the operations that have events."""

SILENT = "silent."
_LISTS: dict[str, frozenset[str]] = {}
"""By digest, which is the same in any database."""


def is_selection(commit: Commit) -> bool:
    return ONLY in commit.parts


def silences(lake: Lake) -> dict[str, Ownership]:
    return lake.lines_under(SILENT)


class Coverage:
    def __init__(self, db: Store, lake: Lake) -> None:
        self._db, self._lake = db, lake
        self.selections: Ownership = lake.readable.where(is_selection)

    def by_spans(self, contracts: Iterable[str]) -> dict[Spans, frozenset[str]]:
        """The contracts, grouped by the ledgers that have all their events. Whole ledgers are among those."""
        alike: dict[tuple[int, ...], list[str]] = defaultdict(list)
        for contract in contracts:
            alike[tuple(at for at, (listed, _) in enumerate(self._claims) if contract in listed)].append(contract)
        groups: dict[Spans, frozenset[str]] = defaultdict(frozenset)
        for places, group in alike.items():
            groups[Spans.union([self._lake.readable.complete, *(self._claims[at][1] for at in places)])] |= set(group)
        return dict(groups)

    def by_contract(self, contracts: Iterable[str]) -> dict[str, Spans]:
        return {contract: spans for spans, group in self.by_spans(contracts).items() for contract in group}

    def of_all(self, contracts: Iterable[str]) -> Spans:
        """The selections that are complete for every one of the contracts."""
        return self.selections.spans - Spans.union(~spans for spans in self.by_spans(contracts))

    @property
    def run_starts(self) -> list[int]:
        """0, and each ledger at which some contract's unbroken ledgers may begin."""
        runs = [self._lake.readable.complete, *(spans for _, spans in self._claims)]
        return sorted({0, *(run.first for spans in runs for run in spans)})

    def listed(self, spans: Spans) -> dict[frozenset[str], Spans]:
        """What the selections within the spans name, and where."""
        digests = self.selections.within(spans).by_context()
        lists = read_lists(self._db, digests)
        return {lists[digest]: owners.spans for digest, owners in digests.items()}

    @cached_property
    def _claims(self) -> list[tuple[frozenset[str], Spans]]:
        if not (held := self.selections.spans):
            return []
        silent = {digest: owners.spans & held for digest, owners in silences(self._lake).items()}
        lists = read_lists(self._db, silent)
        return [*self.listed(held).items(), *((lists[digest], spans) for digest, spans in silent.items() if spans)]


def read_lists(db: Store, digests: Iterable[str]) -> Mapping[str, frozenset[str]]:
    """A list that was lost with a damaged part names no contract."""
    wanted = set(digests)
    if unread := wanted - _LISTS.keys():
        rows = db.rows(f"SELECT digest, body FROM _contexts WHERE digest IN {quote_all(sorted(unread))}")
        _LISTS.update((digest, frozenset(body.split())) for digest, body in rows)
    return {digest: _LISTS.get(digest, frozenset()) for digest in wanted}


class Lists:
    """Stores each list of contracts once, before the first commit that names it."""

    def __init__(self, db: Store) -> None:
        self._db = db
        self._stored: dict[frozenset[str], str] = {}

    def digest(self, contracts: frozenset[str]) -> str:
        if contracts not in self._stored:
            body = " ".join(sorted(contracts))
            digest = hashlib.sha256(body.encode()).hexdigest()[:32]
            if not self._db.rows(f"SELECT 1 FROM _contexts WHERE digest = {quote(digest)} LIMIT 1"):
                self._db.command(f"INSERT INTO _contexts VALUES ({quote(digest)}, {quote(body)})")
            self._stored[contracts], _LISTS[digest] = digest, contracts
        return self._stored[contracts]

    def silence(self, contracts: frozenset[str], spans: Spans) -> set[Commit]:
        """What to record for it. It rests on no row, so all writers share one attempt, and their commits join."""
        if not (contracts and spans):
            return set()
        line = SILENT + self.digest(contracts)
        return grown(CommitLog(self._db).entries([line]), [Commit(line, 1, span) for span in spans])
