"""The stored format: what a new database is given, and what an existing one must be."""

from typing import TYPE_CHECKING

from sidx.chains.stellar.networks import PUBNET
from sidx.errors import DatabaseError, DatabaseMissingError
from sidx_decoders.sql.expr import quote
from sidx_templates import render

if TYPE_CHECKING:
    from sidx.database.connection import Database

FORMAT_VERSION = 1

BINDING = "_sidx"
LAST_TABLE, LAST_VIEW = "_ledgers", "ledgers"


def require_format(name: str, version: str) -> None:
    if version != str(FORMAT_VERSION):
        raise DatabaseError(
            f"{name} is stored in format {version}, and this sidx reads format {FORMAT_VERSION}. "
            "It was left untouched: upgrade sidx to open it"
        )


def bind(db: "Database", network: str | None, may_rebind: bool) -> str:
    """Check the database, create what it lacks, and return the passphrase of its network."""
    tables = {name for (name,) in db.rows("SELECT name FROM system.tables WHERE database = currentDatabase()")}
    if tables and BINDING not in tables:
        raise DatabaseError(f"{db.name} is not a sidx database: it holds other tables. Name a new or empty one")
    if db.read_only and not tables & {LAST_TABLE, LAST_VIEW}:
        raise DatabaseMissingError(f"{db.name} holds no lake yet. Load one with `sidx ingest`")
    if not tables:
        _write_binding(db, "CREATE VIEW IF NOT EXISTS", network or PUBNET)
    bound = _read_binding(db)
    if LAST_VIEW not in tables and not db.read_only:
        create_schema(db)
    if network is None or network == bound:
        return bound
    if not may_rebind or db.rows("SELECT 1 FROM indexing_state WHERE status = 'committed' LIMIT 1"):
        raise DatabaseError(
            f"{db.name} is bound to another network: {bound!r}, not {network!r}. See --network and --db"
        )
    _write_binding(db, "CREATE OR REPLACE VIEW", network)
    return network


def create_schema(db: "Database") -> None:
    """Create whichever of the lake's tables and views are absent."""
    for statement in render("ddl/schema.sql.j2", engine_prefix=db.engine_prefix).split(";\n")[:-1]:
        db.command(statement)


def _write_binding(db: "Database", create: str, network: str) -> None:
    """A view is made with its contents in one step, so of two racing creators only one binds the database."""
    db.command(f"{create} {BINDING} AS SELECT {FORMAT_VERSION} AS format, {quote(network)} AS network")


def _read_binding(db: "Database") -> str:
    version, *rest = db.rows(f"SELECT * FROM {BINDING}")[0]
    require_format(db.name, str(version))
    return str(rest[0])
