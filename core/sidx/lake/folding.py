"""Takes the changes that `--keep` drops into the base of state.

They become a layer with the last change of each entry. It takes in the layers below it that are not much larger, so
there are few layers and a row is rewritten seldom. Only the lowest can forget the entries that have ended.
"""

import secrets
from collections.abc import Sequence
from dataclasses import replace

from sidx.chain import Entries, Expiry, LakeTable
from sidx.errors import DatabaseError
from sidx.lake.base import DAMAGE_ADVICE, folded_tables, miscounted_layers
from sidx.lake.state import BASE, Lake, base_line
from sidx.lake.tables import not_in_source
from sidx.ranges import Commit, Ownership, Span, Spans, Status, count_by_span
from sidx.ranges.commits import COMPLETE
from sidx.ranges.positions import position_sql
from sidx.store import Store
from sidx.store.tables import base_name

LAYER_RATIO = 2
"""A layer stays by itself while it has over so many times the rows of those above it."""

_RANDOM_BITS = 16
_BOUNDED_MEMORY = {"max_bytes_before_external_group_by": 500_000_000}


def fold(db: Store, lake: Lake, dropped: Spans, entry_tables: Sequence[str]) -> list[Commit]:
    """Write the layers. Record their commits with the tombstones.

    `entry_tables` are the decoded tables whose `_entry` may still name an entry that the base has forgotten.
    """
    if not (tables := folded_tables(db)) or not (new := dropped & lake.beyond_base):
        return []
    reached = Span(0, new.last)
    whole = next((commit for _, commit in lake.base), Commit(BASE, COMPLETE, reached))
    folding = _Folding(db, lake.with_base().within(Spans([reached])), reached, _attempt(db, lake, new), entry_tables)
    return [replace(whole, span=reached), *(commit for table in tables for commit in folding.layer(table))]


def _attempt(db: Store, lake: Lake, new: Spans) -> int:
    """It grows with the ledgers and not with the clock.

    So a snapshot that is still loading outranks it, and of two followers' layers the one that reaches further wins.
    """
    owners = [lake.base, *(lake.base_owners(table.storage) for table in folded_tables(db))]
    highest = max((commit.attempt for each in owners for _, commit in each.with_tombstones), default=COMPLETE)
    steps = new.last + 1 - lake.beyond_base.first if lake.base else 1
    return (highest >> _RANDOM_BITS) + steps << _RANDOM_BITS | secrets.randbits(_RANDOM_BITS)


class _Folding:
    def __init__(self, db: Store, lake: Lake, reached: Span, attempt: int, entry_tables: Sequence[str]) -> None:
        self._db, self._lake, self._reached = db, lake, reached
        self._attempt, self._entry_tables = attempt, entry_tables

    def layer(self, table: LakeTable) -> list[Commit]:
        """Its commits cover all of its span: where the lake had a gap, the state has one for good."""
        known, base = self._known(table), base_name(table.storage)
        span = Spans.between(self._start(table), self._reached.last)
        if miscounted_layers(self._db, table, self._lake.base_owners(table.storage).within(span)):
            raise DatabaseError(f"{self._db.name}: {base} lacks rows that were committed. {DAMAGE_ADVICE}")
        commit = Commit(base_line(table.line), self._attempt, self._reached, parts=self._db.chain.datasets_of(table))
        owners = Ownership((each, replace(commit, span=each)) for each in known & span)
        rows: dict[int, int] = {}
        if owners:
            self._db.command(f"INSERT INTO {base} {self._rows(table, known & span, 0 in span)}", _BOUNDED_MEMORY)
            rows = count_by_span(self._db, f"SELECT ledger FROM {base} WHERE {owners.sql_filter()}", owners)
        gaps = [replace(commit, span=each, status=Status.RETRACTED) for each in span - known]
        return [*(replace(own, rows=rows.get(each.first, 0)) for each, own in owners), *gaps]

    def _known(self, table: LakeTable) -> Spans:
        unsourced = self._lake.owners(table.storage).where(lambda commit: bool(not_in_source(commit))).spans
        return self._lake.known_state(table.storage) - (unsourced & self._lake.beyond_base)

    def _start(self, table: LakeTable) -> int:
        """The ledger after the last layer that stays as it is."""
        layers: dict[int, tuple[int, int]] = {}
        for span, commit in self._lake.base_owners(table.storage):
            layers[commit.attempt] = span.last, layers.get(commit.attempt, (0, 0))[1] + commit.rows
        new = self._lake.owners(table.storage).within(self._lake.beyond_base)
        [(above,)] = self._db.rows(f"SELECT count() FROM {table.storage} WHERE {new.sql_filter()}")
        for last, rows in sorted(layers.values(), reverse=True):
            if rows > LAYER_RATIO * above:
                return last + 1
            above += rows
        return 0

    def _rows(self, table: LakeTable, spans: Spans, is_lowest: bool) -> str:
        entries = _entries(table)
        columns = {column.name: column.type for column in table.columns if column.type and not column.alias}
        read = [name for name in columns if name != entries.before]
        rows = f"({self._last_changes(table, spans, read)}) AS _changes"
        if is_lowest:
            rows += self._lasting(table)
        values = (name if name in read else f"defaultValueOfTypeName('{kind}')" for name, kind in columns.items())
        return f"SELECT {', '.join(values)}, {self._attempt} FROM {rows}"

    def _last_changes(self, table: LakeTable, spans: Spans, columns: Sequence[str]) -> str:
        key, position = _entries(table).key, position_sql(table.change_order)
        changes = self._lake.within(spans).select(table.storage, f"{', '.join(columns)}, {position} AS _position")
        nullable = {column.name for column in table.columns if "Nullable" in (column.type or "")}
        last = {True: "argMax(tuple({0}), _position).1 AS {0}", False: "argMax({0}, _position) AS {0}"}
        values = (name if name in key else last[name in nullable].format(name) for name in columns)
        return f"SELECT {', '.join(values)} FROM ({changes}) GROUP BY {', '.join(key)}"

    def _lasting(self, table: LakeTable) -> str:
        """What follows the table in a FROM clause, to leave out the entries that have ended."""
        entries = _entries(table)
        if expiry := entries.expiry:
            subject = f"if({expiry.applies}, {expiry.subject}, NULL)"
            return (
                f" LEFT JOIN ({self._ended(expiry)}) AS _ends ON {subject} = _subject"
                f" WHERE NOT ({entries.is_removal}) AND ledger > _ended"
            )
        for other in folded_tables(self._db):
            if (expiry := _entries(other).expiry) and expiry.table is table:
                # Whoever still has the entry must be able to tell that it has ended.
                named = [self._lake.select(other.storage, expiry.subject, expiry.applies)]
                named += [f"SELECT _entry FROM {name} WHERE _expires" for name in self._entry_tables]
                return f" WHERE NOT {self._is_over(expiry)} OR {entries.key[0]} IN ({' UNION ALL '.join(named)})"
        return f" WHERE NOT ({entries.is_removal})"

    def _ended(self, expiry: Expiry) -> str:
        """The lifetimes that are over, each with the last ledger in which its entry can have changed."""
        [subject], until = _entries(expiry.table).key, expiry.live_until
        last = self._last_changes(expiry.table, self._known(expiry.table), [subject, "ledger", until])
        columns = f"{subject} AS _subject, if({until} = 0, ledger, {until}) AS _ended"
        return f"SELECT {columns} FROM ({last}) WHERE {self._is_over(expiry)}"

    def _is_over(self, expiry: Expiry) -> str:
        """A lifetime may have been extended in a gap."""
        runs = {0: 0} | {span.first: span.last for span in self._known(expiry.table)}
        return f"({expiry.live_until} < transform(roundDown(ledger, {[*runs]}), {[*runs]}, {[*runs.values()]}, 0))"


def _entries(table: LakeTable) -> Entries:
    assert table.entries
    return table.entries
