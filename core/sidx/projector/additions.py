"""What an operator's settings have added to a database: tokens, and the contracts and hashes of plugins."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from sidx.compiler import schema
from sidx.database import quote
from sidx.language.views import Token
from sidx.projector.releases import renew_shared_views
from sidx.store import Store
from sidx.store.schema import table_names

_EXTENDED = "_extended_plugins"

Additions = Mapping[str, Any]
"""By plugin, as in `sidx.toml`. Format 1 recorded only that a plugin had some, and they are then None."""


def set_operator_tokens(db: Store, tokens: Iterable[tuple[str, str | None, int | None]]) -> None:
    """Make these (contract, symbol, decimals) the operator's part of `tokens`."""
    part = schema.part_name(schema.TOKENS, schema.OPERATOR)
    names = [db.chain.naming.name(column.name) for column in Token.__table__.stored]
    queries = [
        "SELECT "
        + ", ".join(f"{quote(value)} AS {name}" for name, value in zip(names, [*token, None, None], strict=True))
        for token in tokens
    ]
    if queries:
        db.command(schema.part_ddl(schema.TOKENS, schema.OPERATOR, queries, db.chain.naming))
        renew_shared_views(db, {part})
    elif part in table_names(db):
        renew_shared_views(db, {part}, leaving=[part])
        db.command(f"DROP VIEW IF EXISTS {part}")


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
            schema.create_view(
                _EXTENDED, f"SELECT each.1 AS plugin, each.2 AS added FROM (SELECT arrayJoin({listed}) AS each)"
            )
        )
