"""Binds a database to one format and one network. The view `_sidx` holds both."""

import logging
from collections.abc import Callable

from sidx.chain import Chain
from sidx.database import FORMAT_VERSION, quote
from sidx.database.embedded import Embedded
from sidx.database.engine import Engine
from sidx.database.format import known_format
from sidx.database.server import Server
from sidx.errors import FOREIGN_DATABASE, DatabaseError, DatabaseMissingError
from sidx.ranges import CommitLog, drop_table
from sidx.store.activity import ACTIVITY, create_activity
from sidx.store.helpers import share_helpers
from sidx.store.migrations import STEPS
from sidx.store.schema import LAST_TABLE, LAST_VIEW, create_lake_tables, create_schema, table_names
from sidx.store.store import Store

BINDING = "_sidx"

ChainOf = Callable[[str | None], Chain]
"""Gives a network's chain, or for None the default one."""

log = logging.getLogger(__name__)


def open_bound(engine: Engine, chain_of: ChainOf, network: str | None, read_only: bool) -> Store:
    """The engine's database, created or migrated if need be. With no `network`, it keeps its own."""
    db = Store(engine, read_only)
    try:
        _bind(db, chain_of, network)
    except BaseException:
        db.close()
        raise
    return db


def _bind(db: Store, chain_of: ChainOf, network: str | None) -> None:
    """Check the database, migrate it, create what it lacks, and set its `chain`, `passphrase` and `format`."""
    tables = table_names(db)
    if tables and BINDING not in tables:
        message = f"{db.name} is not a sidx database: it holds other tables. Name a new or empty one"
        raise DatabaseError(message, FOREIGN_DATABASE)
    if db.read_only and not tables & {LAST_TABLE, LAST_VIEW}:
        raise DatabaseMissingError(f"{db.name} holds no lake yet. Load one with `sidx ingest`")
    if not tables:
        _write_binding(db, FORMAT_VERSION, network or chain_of(None).default_network, "CREATE VIEW IF NOT EXISTS")
    version, *rest = db.rows(f"SELECT * FROM {BINDING}")[0]
    db.format, db.passphrase = known_format(db.name, str(version)), rest[0]
    db.chain = chain_of(db.passphrase)
    is_elsewhere = network not in (None, db.passphrase)
    if is_elsewhere and (db.read_only or not (isinstance(db.engine, Embedded) and db.engine.is_sole_user)):
        raise _other_network(db, network)
    if db.format < FORMAT_VERSION:
        _migrate(db, chain_of)
    if LAST_VIEW not in tables and not db.read_only:
        create_schema(db)
    elif not db.read_only and (absent := [table for table in db.chain.tables if table.name not in tables]):
        # Declared since the database was made. One that has commits was dropped, which `validate` must still find.
        create_lake_tables(db, [table for table in absent if not CommitLog(db).entries([table.line])])
    if network and is_elsewhere:
        if any(CommitLog(db).read().values()):
            raise _other_network(db, network)
        _rebind(db, chain_of(network), network)
    if (is_elsewhere or ACTIVITY not in tables) and not db.read_only:
        create_activity(db, if_absent=True)
    if isinstance(db.engine, Server) and not db.read_only:
        share_helpers(db, f"(SELECT network FROM {BINDING})")


def _rebind(db: Store, chain: Chain, network: str) -> None:
    """An empty lake may be of a first try that forgot --network. If this is cut short, the next start mends it."""
    if chain is not db.chain:
        for name in sorted(table_names(db) - {BINDING}, key=lambda name: name != LAST_VIEW):
            drop_table(db, name)
    _write_binding(db, FORMAT_VERSION, network)
    db.chain, db.passphrase = chain, network
    create_schema(db)


def _migrate(db: Store, chain_of: ChainOf) -> None:
    """Each version is written after its steps, so an interrupted migration starts again."""
    if not db.read_only:
        log.info("migrating %s from format %d to %d", db.name, db.format, FORMAT_VERSION)
        older, db.format = db.format, FORMAT_VERSION
        for version in range(older + 1, FORMAT_VERSION + 1):
            for step in STEPS[version]:
                step(db)
            _write_binding(db, version, db.passphrase)
    elif isinstance(db.engine, Embedded):
        with open_bound(Embedded(db.name, read_only=False), chain_of, None, read_only=False) as writer:
            db.format = writer.format


def _write_binding(db: Store, version: int, network: str, create: str = "CREATE OR REPLACE VIEW") -> None:
    """A view is made with its contents in one step, so of two racing creators only one binds the database."""
    db.command(f"{create} {BINDING} AS SELECT {version} AS format, {quote(network)} AS network")


def _other_network(db: Store, network: str | None) -> DatabaseError:
    return DatabaseError(
        f"{db.name} is bound to another network: {db.passphrase!r}, not {network!r}. See --network and --db"
    )
