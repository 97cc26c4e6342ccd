"""Moves the log from `indexing_state` to `_commits`, and gives it retractions, error codes and packs."""

import re
from concurrent.futures import ThreadPoolExecutor

from sidx.errors import DatabaseError
from sidx.store.schema import create_log, run_script, table_names
from sidx.store.store import Store

_COLUMNS = """
ALTER TABLE _commits
    MODIFY COLUMN status Enum8('processing' = 0, 'failed' = 1, 'committed' = 2, 'dropped' = 3, 'retracted' = 4),
    ADD COLUMN IF NOT EXISTS error_code LowCardinality(String) AFTER error,
    ADD COLUMN IF NOT EXISTS packed_edges String AFTER recorded_at,
    ADD COLUMN IF NOT EXISTS packed_attempts String AFTER packed_edges,
    ADD COLUMN IF NOT EXISTS packed_source_attempts String AFTER packed_attempts,
    ADD COLUMN IF NOT EXISTS packed_rows String AFTER packed_source_attempts
"""
_ERROR_CODES = """
INSERT INTO _commits
SELECT * REPLACE ('other_network' AS error_code)
FROM (SELECT * FROM _commits FINAL WHERE error LIKE '%is of another network%' AND error_code = '')
"""
_OWNER_MAP = re.compile(r"\bindexing_state( WHERE \(dataset = '[^']+'\) AND \(status IN \('committed', 'dropped')\)")


def migrate(db: Store) -> None:
    _rename_log(db)
    run_script(db, "ddl/commits.sql.j2")
    db.command(_COLUMNS)
    create_log(db)
    db.command(_ERROR_CODES)
    _redirect_views(db)


def _rename_log(db: Store) -> None:
    """A rename carries along an insert that is under way, and after it a writer of format 1 finds no table."""
    if "_commits" not in table_names(db):
        try:
            db.command("RENAME TABLE indexing_state TO _commits")
        except DatabaseError as error:
            if error.code not in ("UNKNOWN_TABLE", "TABLE_ALREADY_EXISTS"):  # Another process was first.
                raise


def _redirect_views(db: Store) -> None:
    """Have each view hide retracted rows. Its stored text is edited, since its plugin may not be installed here."""
    views = db.rows(
        "SELECT create_table_query FROM system.tables WHERE database = currentDatabase() AND engine = 'View'"
    )
    statements = [
        _OWNER_MAP.sub(r"_entries\1, 'retracted')", text).replace("CREATE VIEW", "CREATE OR REPLACE VIEW", 1)
        for (text,) in views
        if _OWNER_MAP.search(text)
    ]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(db.command, statements))
