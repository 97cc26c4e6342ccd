"""`dex_trades` looks some columns up in other views. A query that cannot mean them is spared those views."""

import re

from sidx.database.reading import without_quoted
from sidx.naming import Columns
from sidx.store.schema import table_names
from sidx.store.store import Store

PLAIN_TRADES = "dex_trades_plain"
"""The trades as the plugins give them."""

_UNITS = "Nullable(Decimal(76, 18))"
LOOKED_UP: Columns = {
    "sender": ("Nullable(String)", "Who sent the transaction. NULL where the lake lacks it."),
    "units_sold": (_UNITS, "`amount_sold` in whole tokens, exactly. NULL where the decimals are unknown."),
    "units_bought": (_UNITS, "The same of `amount_bought`."),
    "amount_usd": (_UNITS, "Its own leg in a USD token, else by an oracle's price of at most 15 minutes before."),
}
_UNNAMED_COLUMNS = re.compile(r"(?<!count\()\*|\b(COLUMNS|NATURAL)\b")
_START = re.compile(r"(?:SELECT|(WITH)(?! RECURSIVE))\b")


def with_plain_trades(db: Store, statement: str) -> str:
    """A statement in the engine's spelling. The engine drops a join that nothing reads, but only after planning it."""
    words, bare = set(re.findall(r"\w+", statement)), without_quoted(statement)
    if "dex_trades" not in words or words & LOOKED_UP.keys() or _UNNAMED_COLUMNS.search(bare):
        return statement
    is_users_own = re.search(r"\bdex_trades`? AS\s+(MATERIALIZED\s+)?\(", statement)
    if not (start := _START.match(statement)) or is_users_own or PLAIN_TRADES not in table_names(db):
        return statement
    plain = f"WITH dex_trades AS (SELECT * FROM {PLAIN_TRADES})"
    return f"{plain},{statement[start.end() :]}" if start[1] else f"{plain}\n{statement}"
