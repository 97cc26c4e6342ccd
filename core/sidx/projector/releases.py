"""Which storage tables a plugin's views show, and the switch from one set to the next."""

import hashlib
import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass

from sidx.compiler import schema
from sidx.compiler.plan import Output, Plan, Target
from sidx.database import Database, quote
from sidx.projector.blame import run_for
from sidx.ranges import LAST_LEDGER, CommitLog, Span


@dataclass(frozen=True)
class StoredTable:
    plugin: str
    name: str
    storage: str
    dataset: str
    key: str
    """The columns that tell apart the rows of one ledger."""
    is_context: bool
    """Other tables depend on it through all of history, so it is kept whole when old ledgers are dropped."""


@dataclass(frozen=True)
class Release:
    tables: tuple[StoredTable, ...]
    views: tuple[str, ...]
    views_digest: str

    @classmethod
    def of(cls, plan: Plan, views: dict[str, str]) -> "Release":
        digest = hashlib.sha256(repr(views).encode()).hexdigest()
        return cls(tuple(stored_table(plan, output) for output in plan.outputs), tuple(views), digest)

    @classmethod
    def from_json(cls, text: str) -> "Release":
        fields = json.loads(text)
        return cls(
            tuple(StoredTable(**table) for table in fields["tables"]), tuple(fields["views"]), fields["views_digest"]
        )

    @property
    def storages(self) -> set[str]:
        return {table.storage for table in self.tables}


def stored_table(plan: Plan, output: Output) -> StoredTable:
    key = ["tx_index", "op_index", "event_index"]
    key += output.distinguishers if isinstance(output, Target) else ["input"]
    return StoredTable(
        plan.protocol.name, output.name, output.storage, output.dataset, ", ".join(key), output in plan.context_targets
    )


def active_releases(db: Database) -> dict[str, Release]:
    rows = db.rows("SELECT plugin, argMax(release, attempt) FROM _plugins GROUP BY plugin ORDER BY plugin")
    return {plugin: Release.from_json(text) for plugin, text in rows}


def active_plugins(db: Database) -> list[str]:
    """Those that have been backfilled or followed in this database."""
    return list(active_releases(db))


def stored_tables(db: Database) -> list[StoredTable]:
    """What the views of all active plugins show, whether or not the plugins are installed here."""
    return [table for release in active_releases(db).values() for table in release.tables]


def existing_tables(db: Database) -> set[str]:
    return {name for (name,) in db.rows("SELECT name FROM system.tables WHERE database = currentDatabase()")}


def create_storages(db: Database, plan: Plan) -> None:
    existing = existing_tables(db)
    _run_all(
        db, [schema.storage_ddl(output, db.engine_prefix) for output in plan.outputs if output.storage not in existing]
    )


def switch(db: Database, plan: Plan, views: dict[str, str], before: Release | None) -> Release:
    """Each view is replaced in one step. The record comes last, so an interrupted switch is made again."""
    tables = {table.name for table in plan.protocol.tables}
    _run_all(db, [ddl for name, ddl in views.items() if name in tables])
    for name, ddl in views.items():
        if name not in tables:
            run_for(db, f"make the view {name}", ddl)
    removed = set(before.views if before else ()) - set(views)
    renew_shared_views(db, {*views, *removed}, leaving=removed)
    for name in removed:
        db.command(f"DROP VIEW IF EXISTS {name}")
    release = Release.of(plan, views)
    values = [quote(plan.protocol.name), str(CommitLog(db).new_attempt()), quote(json.dumps(asdict(release)))]
    db.command(f"INSERT INTO _plugins (plugin, attempt, release) VALUES ({', '.join(values)})")
    return release


def renew_shared_views(db: Database, changed: set[str], leaving: Iterable[str] = ()) -> None:
    """They unite all the parts in the database, also those of plugins that are not installed here."""
    existing = existing_tables(db).difference(leaving)
    statements = []
    for shared in schema.SHARED_VIEWS:
        prefix = schema.part_name(shared, "")
        if shared not in existing or any(name.startswith(prefix) for name in changed):
            statements.append(
                schema.shared_view_ddl(shared, sorted(name for name in existing if name.startswith(prefix)))
            )
    _run_all(db, statements)


def drop_retired(db: Database, plan: Plan, grace: float) -> None:
    """Drop the tables that no view has shown for `grace` seconds."""
    rows = db.rows(
        f"SELECT release, switched_at > now() - {grace} FROM _plugins "
        f"WHERE plugin = {quote(plan.protocol.name)} ORDER BY attempt"
    )
    releases = [Release.from_json(text) for text, _ in rows]
    settled = sum(not is_recent for _, is_recent in rows)
    kept = {output.storage for output in plan.outputs}.union(
        *(each.storages for each in releases[max(settled - 1, 0) :])
    )
    retired = {table for release in releases for table in release.tables if table.storage not in kept}
    existing = existing_tables(db) if retired else set()
    for table in (table for table in retired if table.storage in existing):
        # The tombstone first: should this definition come back, its old commits must not count.
        CommitLog(db).drop([table.dataset], Span(0, LAST_LEDGER))
        db.command(f"DROP TABLE IF EXISTS {table.storage}")


def _run_all(db: Database, statements: list[str]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(db.command, statements))
