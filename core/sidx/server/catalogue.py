"""The tables that are served, and how far each is whole. It is all read from the database, and needs no plugin."""

import hashlib
import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from clickhouse_connect.datatypes.base import ClickHouseType
from clickhouse_connect.datatypes.registry import get_from_name

from sidx.chain import LAKE, LakeTable
from sidx.compiler.markets import CANDLE_ARGUMENTS, CANDLE_COLUMNS, CANDLES
from sidx.compiler.reading import Outcome
from sidx.naming import CORE_COLUMNS, Naming, doc_and_key
from sidx.projector.releases import active_releases
from sidx.projector.shared import ALL_SHARED
from sidx.ranges import CommitLog, Ownership, Span, Spans
from sidx.results.columns import INTEGERS_64, Column, Expression, cast, columns_of, nullable_like
from sidx.results.statement import LITERAL_BYTES
from sidx.results.text import json_row
from sidx.server.errors import RequestError, echo, nearest
from sidx.store import Store
from sidx_decoders.sql.expr import identifier

_PUBLIC = "database = currentDatabase() AND NOT startsWith({}, '_')"
_COLUMNS = f"SELECT table, name, type, comment FROM system.columns WHERE {_PUBLIC.format('table')} ORDER BY position"
_VIEWS = r"""
SELECT
    name, comment, arrayDistinct(extractAll(as_select, '(?:FROM|JOIN) (?:(?:`[^`]+`|\\w+)\\.)?`?(\\w+)')),
    countSubstrings(as_select, 'UNION ALL'), cityHash64(as_select)
FROM system.tables WHERE database = currentDatabase() AND engine = 'View'
"""
_VERSIONS = """
SELECT
    (SELECT groupBitXor(cityHash64(name, uuid)) FROM system.tables WHERE database = currentDatabase()),
    (SELECT count() FROM _plugins),
    cityHash64(count(), max(recorded_at))
FROM _commits
"""
_RETRACTIONS = f"SELECT attempt, first_ledger FROM _commits WHERE dataset = '{LAKE}' AND status = 'retracted'"


@dataclass(frozen=True, eq=False)
class Table:
    """A view that users query."""

    name: str
    doc: str
    kind: str
    """`lake`, `table` for a plugin's decoded rows, or `view`."""
    plugin: str | None
    columns: Mapping[str, Column]
    """Each one's `reference` is its name as SQL."""
    comments: Mapping[str, str]
    key: tuple[str, ...]
    """The order of its pages. Rows may share a key. A view that declares none has none."""
    ledger: str | None
    """The column of the ledger, if the key starts with it and the rows of some ledgers cost less to read than all."""
    lines: frozenset[str]
    """Those of the commit log that it reads, through any number of views."""
    stored: str | None
    """If the view only picks the owners' rows of one table, a query of all its rows. It ends in a condition."""
    contexts: frozenset[str]
    """Those of its lines that other tables depend on."""
    definition: int
    """A digest of its SQL, and of all the views under it."""

    @cached_property
    def arguments(self) -> list[Column]:
        """The values without which the view cannot be read."""
        return columns_of(CANDLE_ARGUMENTS.items()) if self.name == CANDLES else []

    @cached_property
    def json_sql(self) -> str:
        """A row's JSON, as in the format `jsonl`, but with strings for 64-bit integers too."""
        wide = ((column, column.converted(_widened)) for column in self.columns.values())
        return json_row([replace(column, reference=sql, type=get_from_name(kind)) for column, (sql, kind) in wide])

    @cached_property
    def edition(self) -> str:
        """Changes when the table is rebuilt, or made from other tables."""
        shape = sorted(self.lines), self.key, [(name, column.type.name) for name, column in self.columns.items()]
        return hashlib.sha256(repr(shape).encode()).hexdigest()[:8]


def _widened(sql: str, kind: ClickHouseType) -> Expression | None:
    """Real balances are beyond 2^53, where JavaScript rounds a number."""
    return cast(sql, nullable_like(kind, "Int128")) if kind.base_type in INTEGERS_64 else None


class _View(NamedTuple):
    comment: str
    reads: list[str]
    unions: int
    """A view of one table's owners has one, and seeds add another."""
    digest: int


class Retraction(NamedTuple):
    attempt: int
    first: int


@dataclass(frozen=True)
class Snapshot:
    """The catalogue at one moment. Take it before the rows, which are then at least as whole as it says."""

    db: Store
    tables: Mapping[str, Table]
    owners: Mapping[str, Ownership]
    """By line of the commit log."""
    through: Mapping[str, int | None]
    """The view `complete_through`."""
    retractions: list[Retraction]

    def table(self, name: str) -> Table:
        if name not in self.tables:
            raise RequestError(404, "unknown_table", f"there is no table {echo(name)}{nearest(name, self.tables)}")
        return self.tables[name]

    def select(self, table: Table, ledgers: Spans, arguments: str = "") -> str:
        """A query of the table's rows, to which `AND` may add conditions. Rows outside `ledgers` may be left out.

        It goes past the view where it can, which takes the engine five times as long to plan.
        """
        if table.stored:
            [line] = table.lines
            if len(is_owned := self.owners[line].within(ledgers).sql_filter()) < LITERAL_BYTES:
                return f"{table.stored} AND {is_owned}"
        within = f"{table.ledger} BETWEEN {ledgers.first} AND {ledgers.last}" if table.ledger and ledgers else "1"
        return f"SELECT * FROM {identifier(table.name)}{arguments and f'({arguments})'} WHERE {within}"

    def whole(self, table: Table) -> Span | None:
        """The ledgers of which no row is missing. A plugin's own view is as whole as all that it reads."""
        counted = (each for each in self.tables.values() if each.kind != "view" or each.name in self.through)
        read = (each for each in counted if each.lines and each.lines <= table.lines)
        ends = [
            self.through.get(each.name)
            for each in ([table] if table.name in self.through or not table.plugin else read)
        ]
        last = min((-1 if end is None else end for end in ends), default=-1)
        held = self.owners[LAKE].spans.around(last)
        return Span(held.first, last) if held else None

    def completeness(self, table: Table) -> dict[str, int | None]:
        return as_completeness(self.whole(table))


def as_completeness(whole: Span | None) -> dict[str, int | None]:
    return {"complete_from": whole.first if whole else None, "complete_through": whole.last if whole else None}


class Catalogue:
    """Reads again only what has changed, whichever process changed it. Threads may share one."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._snapshot: Snapshot | None = None
        self._writes: int | None = None
        self._versions: tuple[Any, ...] = ()

    def read(self, db: Store) -> Snapshot:
        with self._guard:
            known = self._snapshot if self._snapshot and self._snapshot.db is db else None
            writes = db.engine.memory.writes
            if known and writes is not None and writes == self._writes:
                return known
            [versions] = db.rows(_VERSIONS)
            if not known or versions != self._versions:
                tables = known.tables if known and versions[:-1] == self._versions[:-1] else _read_tables(db)
                retractions = [Retraction(*row) for row in db.rows(_RETRACTIONS)]
                through = dict(db.rows("SELECT table, ledger FROM complete_through"))
                known = self._snapshot = Snapshot(db, tables, CommitLog(db).read(), through, retractions)
            self._writes, self._versions = writes, versions
            return known


def _read_tables(db: Store) -> dict[str, Table]:
    """Only what sidx has declared. Whatever else someone keeps in the database is theirs."""
    schema = _Schema(db)
    return {
        name: table for name in sorted(schema.columns.keys() & schema.views.keys()) if (table := schema.table(name))
    }


class _Schema:
    def __init__(self, db: Store) -> None:
        releases, self.naming = active_releases(db), db.chain.naming
        self.lake = {table.name: table for table in db.chain.tables}
        self.plugins = {view: plugin for plugin, release in releases.items() for view in release.views}
        decoded = [table for release in releases.values() for table in release.tables]
        self.decoded = {table.name: table for table in decoded if table.name in self.plugins and not table.has_entries}
        self.line_of = {table.storage: table.line for table in db.chain.tables}
        self.line_of |= {table.storage: table.dataset for table in decoded}
        self.contexts = {table.dataset for table in decoded if table.is_context}
        self.views = {name: _View(*rest) for name, *rest in db.rows(_VIEWS)}
        self.columns: dict[str, list[tuple[str, str, str]]] = defaultdict(list)
        for view, column, type_name, comment in db.rows(_COLUMNS):
            self.columns[view].append((column, type_name, comment))
        self.columns[CANDLES] = [(column, *declared) for column, declared in CANDLE_COLUMNS.items()]

    def table(self, name: str) -> Table | None:
        naming, (doc, key) = self.naming, doc_and_key(self.views[name].comment)
        typed = columns_of((column, type_name) for column, type_name, _ in self.columns[name])
        columns = {each.name: replace(each, reference=identifier(each.name)) for each in typed}
        comments = {column: comment for column, _, comment in self.columns[name]}
        ledger = next((each for each in (naming.name("ledger"), "ledger") if each in columns), "")
        position = tuple(naming.order)
        if declared := self.lake.get(name):
            kind, doc, key = "lake", declared.doc, (ledger, *_shown_key(declared, naming))
            comments |= {column.name: column.doc for column in declared.columns if column.name in columns}
        elif name in self.decoded:
            kind, key = "table", (*position, "item_index")
        elif key or name in self.plugins or name in ALL_SHARED:
            kind, key = "view", key or (position if columns.keys() >= set(position) else ())
        else:
            return None
        key, plugin = tuple(column for column in dict.fromkeys(key) if column in columns), self.plugins.get(name)
        # A plugin's own view may add up all of history, whichever ledgers are asked for.
        is_sliced = key[:1] == (ledger,) and not (kind == "view" and plugin) and not columns[ledger].may_be_null
        read: set[str] = set()
        lines, stored = frozenset(self._lines(name, read)), self._stored(name, columns)
        sources = (
            lines,
            stored,
            lines & self.contexts,
            sum(self.views[each].digest for each in read & self.views.keys()),
        )
        return Table(name, doc, kind, plugin, columns, comments, key, ledger if is_sliced else None, *sources)

    def _lines(self, name: str, seen: set[str]) -> Iterator[str]:
        seen.add(name)
        if name in self.line_of:
            yield self.line_of[name]
        for read in self.views[name].reads if name in self.views else ():
            yield from () if read in seen else self._lines(read, seen)

    def _stored(self, name: str, columns: Mapping[str, Column]) -> str | None:
        if declared := self.lake.get(name):
            values = {column.name: column.alias for column in declared.columns if not column.type}
            storage, condition = declared.storage, "1"
        elif name in self.decoded:
            values = {column: sql for column, sql in self.naming.values(CORE_COLUMNS).items() if sql != column}
            storage, condition = self.decoded[name].storage, f"_outcome = {Outcome.ROW}"
        else:
            return None
        if (set(self.views[name].reads), self.views[name].unions) != ({"_entries", storage}, 1):
            return None
        shown = (f"{values[each]} AS {each}" if each in values else identifier(each) for each in columns)
        return f"SELECT {', '.join(shown)} FROM {storage} WHERE {condition}"


def _shown_key(table: LakeTable, naming: Naming) -> Iterator[str]:
    """The view's columns that stand for a lake table's key, which is SQL over the stored ones."""
    shown = [column for column in table.columns if column.doc]
    for word in re.findall(r"\w+", " ".join(table.key)):
        same = [column.name for column in shown if column.name in (word, naming.name(word))]
        yield from (same or [column.name for column in shown if re.search(rf"\b{word}\b", column.alias)])[:1]
