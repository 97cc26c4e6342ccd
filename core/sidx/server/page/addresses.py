"""What the lake and the plugins have of one address."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from sidx.audit.state import StateCoverage
from sidx.compiler.schema import FAILURES
from sidx.database import quote
from sidx.ranges import Spans
from sidx.server.catalogue import Snapshot, Table
from sidx.server.page.reading import Excerpt, Filters, Reader, stored_rows
from sidx.store.activity import ACTIVITY
from sidx_decoders.sql.expr import identifier

MOST_COUNTED = 1000
ROWS = 12
PREVIEWS = 4


class Mention(NamedTuple):
    """A table that has rows of a contract."""

    table: Table
    filters: Filters
    rows: int
    """Up to `MOST_COUNTED`."""


@dataclass(frozen=True)
class Address:
    text: str
    activity: Excerpt | None
    """None if the database has no such view, as for `balances`."""
    balances: Excerpt | None
    tokens: dict[str, dict[str, Any]]
    """The rows of `tokens` for the address itself, and for what it holds."""
    state: StateCoverage | None
    mentions: list[Mention] | None
    """None if looking for them was too costly."""
    latest: list[Excerpt]
    unloaded: list[Table]
    """The tables that could have rows of it, and that are complete for no ledger."""

    @classmethod
    def read(cls, reader: Reader, text: str) -> Self:
        snapshot, chain = reader.snapshot, reader.snapshot.db.chain

        def rows_of(name: str, column: str, values: list[str], limit: int = ROWS) -> Excerpt | None:
            table, filters = snapshot.tables.get(name), [(column, value) for value in values]
            return reader.preview(table, filters, limit) if table and values else None

        def held() -> tuple[Excerpt | None, dict[str, dict[str, Any]]]:
            balances, contract_id = rows_of("balances", "holder", [text]), chain.naming.name("contract_id")
            contracts = [text] * chain.is_contract(text) + [row["token"] for row in (balances.rows if balances else ())]
            described = rows_of("tokens", contract_id, contracts, ROWS + 1)
            return balances, {row[contract_id]: row for row in described.rows} if described else {}

        columns = _contract_columns(snapshot) if chain.is_contract(text) else {}
        # Two at a time, since most of a statement's time is its planning, which takes one core.
        with ThreadPoolExecutor(2) as pool:
            holding, acting = pool.submit(held), pool.submit(rows_of, ACTIVITY, "account", [text])
            mentions = pool.submit(_mentions, reader, columns, text).result()
            latest = list(pool.map(lambda each: reader.preview(each.table, each.filters), (mentions or [])[:PREVIEWS]))
        activity, (balances, tokens) = acting.result(), holding.result()
        sources = {*columns, *(snapshot.tables.get(each.table.name) for each in chain.parties)}
        unloaded = [table for table in snapshot.tables.values() if table in sources and not snapshot.whole(table)]
        return cls(text, activity, balances, tokens, StateCoverage.read(snapshot.db), mentions, latest, unloaded)


def _contract_columns(snapshot: Snapshot) -> dict[Table, str]:
    """The tables whose rows each belong to a contract, with the column that names it. The plugins' come first."""
    chain, tables = snapshot.db.chain, snapshot.tables
    decoded = [table for table in tables.values() if table.kind == "table" or (table.name == FAILURES and table.lines)]
    return dict.fromkeys(decoded, chain.naming.name("contract_id")) | {
        tables[table.name]: column.name
        for table in chain.tables
        for column in table.columns
        if column.doc and "contract_id" in (column.name, column.alias) and table.name in tables
    }


def _mentions(reader: Reader, columns: dict[Table, str], contract: str) -> list[Mention] | None:
    """One statement for all tables. Storage is sorted by contract, so each reads little."""
    snapshot = reader.snapshot
    tables = [table for table in columns if stored_rows(snapshot, table) != 0]
    counts = [
        f"SELECT {at} AS at, count() FROM (SELECT 1 FROM ({snapshot.select(table, Spans.between())} "
        f"AND {identifier(columns[table])} = {quote(contract)}) LIMIT {MOST_COUNTED})"
        for at, table in enumerate(tables)
    ]
    if (rows := reader.rows(" UNION ALL ".join(counts)) if counts else []) is None:
        return None
    found = [Mention(tables[at], [(columns[tables[at]], contract)], count) for at, count in sorted(rows) if count]
    return sorted(found, key=lambda each: (each.table.kind == "lake", -each.rows))
