"""What an operator's settings have added to a database: tokens, and a note of the plugins that they extend."""

from collections.abc import Collection, Iterable

from sidx.compiler import schema
from sidx.database import Database, quote
from sidx.language.views import Token
from sidx.projector.releases import existing_tables, renew_shared_views

_EXTENDED = "_extended_plugins"


def set_operator_tokens(db: Database, tokens: Iterable[tuple[str, str | None, int | None]]) -> None:
    """Make these (contract, symbol, decimals) the operator's part of `tokens`."""
    part = schema.part_name(schema.TOKENS, schema.OPERATOR)
    names = [column.name for column in Token.__table__.stored]
    queries = [
        "SELECT "
        + ", ".join(f"{quote(value)} AS {name}" for name, value in zip(names, [*token, None, None], strict=True))
        for token in tokens
    ]
    if queries:
        db.command(schema.part_ddl(schema.TOKENS, schema.OPERATOR, queries))
        renew_shared_views(db, {part})
    elif part in existing_tables(db):
        renew_shared_views(db, {part}, leaving=[part])
        db.command(f"DROP VIEW IF EXISTS {part}")


def extended_plugins(db: Database) -> set[str]:
    """Those to which the last writer with settings added contracts or hashes."""
    return (
        {plugin for (plugin,) in db.rows(f"SELECT * FROM {_EXTENDED}")} if _EXTENDED in existing_tables(db) else set()
    )


def set_extended_plugins(db: Database, plugins: Collection[str]) -> None:
    if set(plugins) != extended_plugins(db):
        listed = f"CAST({quote(sorted(plugins))}, 'Array(String)')"
        db.command(schema.create_view(_EXTENDED, f"SELECT arrayJoin({listed}) AS plugin"))
