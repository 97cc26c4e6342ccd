"""What an operator's settings have added to a database: tokens, and the contracts and hashes of plugins."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from sidx.chain import Ticker
from sidx.compiler import schema
from sidx.database import quote
from sidx.projector.shared import OPERATOR_TICKERS, operator_tickers, renew_shared_views
from sidx.store import Store
from sidx.store.schema import table_names
from sidx.store.views import create_view, part_name

_EXTENDED = "_extended_plugins"

Additions = Mapping[str, Any]
"""By plugin, as in `sidx.toml`. Format 1 recorded only that a plugin had some, and they are then None."""


def set_operator_tokens(db: Store, tokens: Iterable[tuple[str, str | None, int | None]]) -> None:
    """Make these (contract, symbol, decimals) the operator's part of `tokens`."""
    part = part_name(schema.TOKENS, schema.OPERATOR)
    names = [db.chain.naming.name("contract_id"), "symbol", "decimals"]
    queries = [
        "SELECT " + ", ".join(f"{quote(value)} AS {name}" for name, value in zip(names, token, strict=True))
        for token in tokens
    ]
    if queries:
        db.command(schema.part_ddl(schema.TOKENS, schema.OPERATOR, queries, db.chain.naming))
        renew_shared_views(db, {part})
    elif part in table_names(db):
        renew_shared_views(db, {part}, leaving=[part])
        db.command(f"DROP VIEW IF EXISTS {part}")


def set_operator_tickers(db: Store, tickers: list[Ticker]) -> None:
    if tickers != operator_tickers(db, table_names(db)):
        rows = ", ".join(f"({', '.join(map(quote, ticker))})" for ticker in tickers)
        listed = f"arrayJoin(CAST([{rows}], 'Array(Tuple(String, String, Nullable(UInt32)))')) AS each"
        query = f"SELECT each.1 AS ticker, each.2 AS contract, each.3 AS decimals FROM (SELECT {listed})"
        db.command(create_view(OPERATOR_TICKERS, query))
        renew_shared_views(db, {OPERATOR_TICKERS})


def stored_additions(db: Store) -> Additions:
    """What the last writer with settings added to the plugins."""
    if _EXTENDED not in table_names(db):
        return {}
    return {plugin: json.loads(*added) if added else None for plugin, *added in db.rows(f"SELECT * FROM {_EXTENDED}")}


def store_additions(db: Store, additions: Additions) -> None:
    if additions != stored_additions(db):
        names, texts = list(additions), [json.dumps(added) for added in additions.values()]
        listed = f"CAST(arrayZip({quote(names)}, {quote(texts)}), 'Array(Tuple(String, String))')"
        db.command(
            create_view(
                _EXTENDED, f"SELECT each.1 AS plugin, each.2 AS added FROM (SELECT arrayJoin({listed}) AS each)"
            )
        )
