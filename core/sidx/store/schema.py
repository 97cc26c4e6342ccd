"""The tables and views that every database has."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from sidx.chain import LakeTable
from sidx.store.store import Store
from sidx.store.tables import lake_table_sql
from sidx_templates import render

LAST_TABLE, LAST_VIEW = "_ledgers", "ledgers"
"""They are made last, and so show that the rest is there."""


def create_schema(db: Store) -> None:
    """Create whichever of them are absent."""
    create_log(db)
    headers, *others = db.chain.tables
    create_lake_tables(db, others)
    create_lake_tables(db, [headers])


def create_lake_tables(db: Store, tables: Iterable[LakeTable]) -> None:
    def create(table: LakeTable) -> None:
        for statement in lake_table_sql(table, db.engine_prefix):
            db.command(statement)

    # Side by side, since each mostly waits for the disk.
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create, tables))


def create_log(db: Store) -> None:
    """Create the commit log, the record of the plugins, and the views over those two, where absent."""
    for template in ("ddl/commits.sql.j2", "ddl/projector.sql.j2", "ddl/log_views.sql.j2"):
        run_script(db, template)


def run_script(db: Store, template: str) -> None:
    """Run a template's statements. Each ends with a semicolon at the end of a line."""
    lines = [each.table.line for each in db.chain.parties]
    for statement in render(template, engine_prefix=db.engine_prefix, activity_lines=lines).split(";\n")[:-1]:
        db.command(statement)


def table_names(db: Store) -> set[str]:
    """Those of the views too."""
    return {name for (name,) in db.rows("SELECT name FROM system.tables WHERE database = currentDatabase()")}
