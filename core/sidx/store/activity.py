"""`account_activity`: the rows that name an address, in the lake and in every plugin's tables."""

from collections.abc import Iterable, Iterator, Mapping

from sidx.chain import Chain
from sidx.naming import POSITION_COLUMNS, keyed
from sidx.store.schema import table_names
from sidx.store.store import Store
from sidx.store.views import create_view, part_name
from sidx_decoders.sql.expr import identifier, quote
from sidx_templates import render

ACTIVITY = "account_activity"

_DOC = "One row for each column that names an address, in the lake's transactions and in every plugin's tables."
_WHOSE = {
    "account": ("Nullable(String)", "The address: an account, a contract or a token."),
    "protocol": ("LowCardinality(String)", "The plugin's name, or `lake`."),
    "table": ("LowCardinality(String)", "The table that has the row."),
    "role": ("LowCardinality(String)", "The column that names the address."),
}
_DETAILS = {"details": ("String", "The row's own columns, as a JSON object.")}
_PLACE = ("ledger", "ledger_close_time", "tx_hash_bytes", "tx_index")
_IN_OPERATION = {"op_index": "0", "event_index": "0", "contract_id": "''"}


def branches(
    source: tuple[str, str, str, str],
    accounts: Mapping[str, tuple[str, str]],
    details: Mapping[str, str],
    position: Mapping[str, str] | None = None,
) -> Iterator[str]:
    """A SELECT for each role. `source` is the protocol, the table, its storage and its line.

    `accounts` holds each role's SQL, and SQL that is 0 for the rows to show. `details` holds the type of each column to
    show, and `position` the SQL of those position columns that the table has not under their own names.
    """
    protocol, table, storage, line = source
    # The engine keeps the name `null` of a tuple's element for itself. No stored column's name starts with `_`.
    keys = [f"_{column}" if column.lower() == "null" else column for column in details]
    fields = ", ".join(f"{identifier(key)} {kind}" for key, kind in zip(keys, details.values(), strict=True))
    row = f"toJSONString(CAST(tuple({', '.join(map(identifier, details))}), {quote(f'Tuple({fields})')}))"
    place = ", ".join([*_PLACE, *((position or {}).get(column, column) for column in _IN_OPERATION)])
    for role, (account, hidden) in accounts.items():
        # As one constant, since each column of each of some 200 branches takes time to plan.
        whose = quote(f"{protocol} {table} {role} {line}")
        yield f"SELECT {account}, {whose}, {place}, {row}, _attempt, {hidden} FROM {storage}"


def united(selects: Iterable[str]) -> str:
    """The branches name no column, since an alias could hide one of the table's."""
    names = ["account", "_whose", *_PLACE, *_IN_OPERATION, "details", "_attempt", "_is_hidden"]
    first, *others = selects
    return " UNION ALL ".join([f"SELECT * FROM ({first}) AS _named({', '.join(names)})", *others])


def create_activity(db: Store, leaving: Iterable[str] = (), *, if_absent: bool = False) -> None:
    """Of the parts of all plugins. A lake table that someone has dropped is left for `validate` to find."""
    if not table_names(db).issuperset(each.table.storage for each in db.chain.parties):
        return
    copied = None
    # Another process may switch a plugin meanwhile.
    while (parts := _parts(db, set(leaving))) != copied:
        ddl, copied = _activity_ddl(db.chain, parts), parts
        db.command(ddl.replace("OR REPLACE VIEW", "VIEW IF NOT EXISTS", 1) if if_absent else ddl)


def _parts(db: Store, leaving: set[str]) -> list[str]:
    """Their own SQL, since a union of views takes almost twice as long to plan as one of their branches."""
    views = "SELECT name, as_select FROM system.tables WHERE database = currentDatabase()"
    found = db.rows(f"{views} AND startsWith(name, {quote(part_name(ACTIVITY, ''))}) ORDER BY name")
    return [sql for name, sql in found if name not in leaving]


def _activity_ddl(chain: Chain, parts: Iterable[str]) -> str:
    position = chain.naming.values(POSITION_COLUMNS)
    query = render(
        "ddl/account_activity.sql.j2",
        position=", ".join(sql if sql == column else f"{sql} AS {column}" for column, sql in position.items()),
        parts=[united(_of_lake(chain)), *parts],
    )
    doc = keyed(_DOC, [*chain.naming.order, "table", "role", "account"])
    return create_view(ACTIVITY, query, doc, {**_WHOSE, **chain.naming.position, **_DETAILS})


def _of_lake(chain: Chain) -> Iterator[str]:
    for each in chain.parties:
        table, kinds = each.table, {column.name: column.type or "String" for column in each.table.columns}
        position = {column: blank for column, blank in _IN_OPERATION.items() if column not in kinds}
        if table.key[-1] not in POSITION_COLUMNS:
            position["event_index"] = table.key[-1]
        source = ("lake", table.name, table.storage, table.line)
        shown = {column.alias: column.name for column in table.columns}
        accounts = {shown.get(role, role): (role, f"NOT ({condition})") for role, condition in each.roles.items()}
        yield from branches(source, accounts, {column: kinds[column] for column in each.details}, position)
