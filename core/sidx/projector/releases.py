"""Which storage tables a plugin's views show, and the switch from one set to the next."""

import hashlib
import json
import logging
import re
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace

from sidx.compiler.format_1 import format_1_fingerprints
from sidx.compiler.latest import reads_base
from sidx.compiler.plan import EntryTarget, Output, Plan, Target
from sidx.compiler.storage import index_ddl, storage_ddl
from sidx.database import quote
from sidx.database.engine import Settings
from sidx.errors import DatabaseError, DatabaseUnavailableError, PluginError
from sidx.lake.base import create_base
from sidx.language import Protocol
from sidx.projector.shared import RENEWING, renew_shared_views
from sidx.ranges import LAST_LEDGER, CommitLog, Span, drop_table
from sidx.store import Store
from sidx.store.schema import table_names
from sidx.store.views import create_view

_EVERY_LEDGER = Span(0, LAST_LEDGER)
_QUOTED_STATEMENT = re.compile(r"\s+[Ii]n scope .*?(?= \([A-Z_]+\)|\Z)", re.DOTALL)
_STORAGE_NAME = re.compile(r"_([a-z][a-z0-9_]*)_([0-9a-f]{12})")

log = logging.getLogger(__name__)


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
    identity: str = ""
    """The digest of its declaration's canonical form. Format 1 recorded none."""
    has_entries: bool = False
    """Whether it lies under a `Latest` view of storage. Where ledgers are dropped, it is decoded from the base."""


@dataclass(frozen=True)
class Release:
    tables: tuple[StoredTable, ...]
    views: tuple[str, ...]
    views_digest: str
    depends_on: tuple[str, ...] = field(default=(), compare=False)
    """The plugins that its views read, directly or through others."""
    reads: Mapping[str, list[str]] = field(default_factory=dict, compare=False)
    """For each part of a shared view, the plugin's tables that it names. One that names none waits for all."""

    @classmethod
    def of(cls, plan: Plan, views: dict[str, str]) -> "Release":
        digest = hashlib.sha256(" ".join([repr(views), *plan.protocol.depends_on]).encode()).hexdigest()
        named: dict[str, set[str]] = {table.name: {table.name} for table in plan.protocol.tables}
        for view, ddl in views.items():
            if view in (target.name for target in plan.entry_targets):
                named[view] = {view}
            elif view not in named:
                named[view] = set().union(*(tables for name, tables in named.items() if name in ddl))
        reads = {view: sorted(tables) for view, tables in named.items() if view.startswith("_")}
        return cls(tuple(stored_table(plan, output) for output in plan.outputs), tuple(views), digest, reads=reads)

    @classmethod
    def from_json(cls, text: str) -> "Release":
        fields = json.loads(text)
        tables = tuple(StoredTable(**table) for table in fields["tables"])
        depends_on, reads = tuple(fields.get("depends_on", ())), fields.get("reads", {})
        return cls(tables, tuple(fields["views"]), fields["views_digest"], depends_on, reads)

    @property
    def storages(self) -> set[str]:
        return {table.storage for table in self.tables}


def plan_for(db: Store, protocol: Protocol, releases: Mapping[str, Release] | None = None) -> Plan:
    """A plan whose tables have the names of the stored ones that hold the same rows."""
    plan, release = Plan(protocol, db.passphrase), (releases or active_releases(db)).get(protocol.name)
    shown = {table.dataset.partition("@")[2]: table.identity for table in release.tables} if release else {}
    stored = {identity: name for name, identity in shown.items() if identity}
    if not all(shown.values()):
        stored |= {identity: name for identity, name in format_1_fingerprints(plan).items() if name in shown}
    return plan if all(identity == name for identity, name in stored.items()) else Plan(protocol, db.passphrase, stored)


def stored_table(plan: Plan, output: Output) -> StoredTable:
    key = ["tx_index", "op_index", "event_index"]
    key += output.distinguishers if isinstance(output, Target) else ["input"]
    place = output.name, output.storage, output.dataset
    kind = output in plan.context_targets, output.identity, isinstance(output, EntryTarget)
    return StoredTable(plan.protocol.name, *place, ", ".join(key), *kind)


def active_releases(db: Store) -> dict[str, Release]:
    rows = db.rows("SELECT plugin, argMax(release, attempt) FROM _plugins GROUP BY plugin ORDER BY plugin")
    return {plugin: release for plugin, text in rows if (release := Release.from_json(text)).tables}


def active_plugins(db: Store) -> list[str]:
    """Those that have been backfilled or followed in this database."""
    return list(active_releases(db))


def stored_tables(db: Store) -> list[StoredTable]:
    """What the views of all active plugins show, whether or not the plugins are installed here."""
    return [table for release in active_releases(db).values() for table in release.tables]


def create_storages(db: Store, plan: Plan, existing: set[str]) -> None:
    absent = [output for output in plan.outputs if output.storage not in existing]
    # Commits that speak of a table which someone has dropped must not vouch for the empty one.
    if absent and (claimed := {each.dataset for each in CommitLog(db).entries(output.dataset for output in absent)}):
        CommitLog(db).drop(claimed, _EVERY_LEDGER)
    _run_all(db, [storage_ddl(output, db.engine_prefix) for output in absent])


def switch(db: Store, plan: Plan, views: dict[str, str], before: Release | None) -> Release:
    """Each view is replaced in one step. The record comes last, so an interrupted switch is made again."""
    plugin, active = plan.protocol.name, active_releases(db)
    if absent := [name for name in plan.protocol.depends_on if name not in active]:
        raise PluginError(f"the plugin {plugin} depends on {absent[0]}, which is not active in this database")
    if reads_base(plan):
        create_base(db)
    tables = {table.name for table in plan.protocol.tables}
    _run_all(db, [ddl for name, ddl in views.items() if name in tables])
    for name, ddl in views.items():
        if name not in tables:
            run_for(db, f"make the view {name}", ddl)
    unindexed = {table.storage for table in before.tables if not table.identity} if before else set()
    _run_all(db, [index_ddl(output) for output in plan.outputs if output.storage in unindexed])
    release = replace(Release.of(plan, views), depends_on=_through(active, plan.protocol.depends_on))
    for dependent in _dependents(active, plugin):
        _renew_dependent(db, dependent, plugin, active | {plugin: release})
    _show(db, plugin, release, before)
    return release


def _through(active: Mapping[str, Release], plugins: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({each for name in plugins for each in (name, *active[name].depends_on)}))


def _dependents(active: Mapping[str, Release], plugin: str) -> list[str]:
    """Each comes after those that it depends on itself, since it has their dependencies and more."""
    dependents = [name for name, release in active.items() if plugin in release.depends_on and name != plugin]
    return sorted(dependents, key=lambda name: len(active[name].depends_on))


def _renew_dependent(db: Store, plugin: str, changed: str, active: Mapping[str, Release]) -> None:
    """A view keeps the types that its columns had when it was made, and would cut a wider value down to them."""
    release = active[plugin]
    stored = "SELECT name, as_select, comment FROM system.tables WHERE database = currentDatabase()"
    own = {name: text for name, *text in db.rows(f"{stored} AND has({quote(release.views)}, name)")}
    tables = {table.name for table in release.tables}
    for name in (name for name in release.views if name in own and name not in tables):
        try:
            run_for(db, f"make the view {name}", create_view(name, *own[name]))
        except DatabaseUnavailableError:
            raise
        except DatabaseError as error:
            log.warning(
                "%s no longer fits %s: %s. Backfill a version of it that does, or drop it", plugin, changed, error
            )
    if (wider := _through(active, release.depends_on)) != release.depends_on:
        _record(db, plugin, replace(release, depends_on=wider))


def drop_plugin(db: Store, plugin: str) -> list[str]:
    """Delete a plugin's views and tables, and return the views' names. The plugin need not be installed."""
    active, storages = active_releases(db), _storages_of(db, plugin)
    if plugin not in active and not storages:
        raise PluginError(f"no plugin {plugin} is active in this database. Active: {', '.join(active) or 'none'}")
    if dependents := _dependents(active, plugin):
        raise PluginError(f"other plugins read the tables of {plugin}. First drop {', '.join(reversed(dependents))}")
    _show(db, plugin, Release((), (), ""), active.get(plugin))
    _drop_storages(db, storages)
    return [view for view in active[plugin].views if not view.startswith("_")] if plugin in active else []


def _show(db: Store, plugin: str, release: Release, before: Release | None) -> None:
    removed = set(before.views if before else ()) - set(release.views)
    with RENEWING:
        renew_shared_views(db, {*release.views, *removed}, leaving=removed)
        for name in removed:
            db.command(f"DROP VIEW IF EXISTS {name}")
    _record(db, plugin, release)


def _record(db: Store, plugin: str, release: Release) -> None:
    values = [quote(plugin), str(CommitLog(db).new_attempt()), quote(json.dumps(asdict(release)))]
    db.command(f"INSERT INTO _plugins (plugin, attempt, release) VALUES ({', '.join(values)})")


def drop_retired(db: Store, plan: Plan, grace: float) -> None:
    """Drop the tables that no view has shown for `grace` seconds, and rebuilds that a later switch has overtaken."""
    rows = db.rows(
        f"SELECT release, switched_at > now() - {grace}, attempt FROM _plugins "
        f"WHERE plugin = {quote(plan.protocol.name)} ORDER BY attempt"
    )
    settled = sum(not is_recent for _, is_recent, _ in rows)
    if settled < 2:
        return
    releases = [Release.from_json(text) for text, *_ in rows]
    kept = {output.storage for output in plan.outputs}.union(*(each.storages for each in releases[settled - 1 :]))
    shown_once = set().union(*(release.storages for release in releases))
    unused = {name: dataset for name, dataset in _storages_of(db, plan.protocol.name).items() if name not in kept}
    entries = CommitLog(db).entries(unused.values()) if unused.keys() - shown_once else []
    is_recent = {
        entry.dataset: entry.attempt > rows[settled - 1][2] for entry in sorted(entries, key=lambda each: each.attempt)
    }
    # One that has no entry yet has only just been made.
    _drop_storages(
        db,
        {name: dataset for name, dataset in unused.items() if name in shown_once or not is_recent.get(dataset, True)},
    )


def _storages_of(db: Store, plugin: str) -> dict[str, str]:
    """The storage tables of every definition that the plugin has had here, each with its dataset."""
    releases = [(name, Release.from_json(text)) for name, text in db.rows("SELECT plugin, release FROM _plugins")]
    owners = {storage: name for name, release in releases for storage in release.storages}
    # Of the plugins `shop` and `shop_v2`, a table `shop_v2_sales` that was never shown is the latter's.
    names = sorted({name for name, _ in releases}, key=len, reverse=True)
    return {
        table: f"{found[1]}@{found[2]}"
        for table in table_names(db)
        if (found := _STORAGE_NAME.fullmatch(table))
        and plugin == (owners.get(table) or next((name for name in names if table.startswith(f"_{name}_")), None))
    }


def _drop_storages(db: Store, storages: dict[str, str]) -> None:
    if storages:
        # The tombstones first: should a definition come back, its old commits must not count.
        CommitLog(db).drop(storages.values(), _EVERY_LEDGER)
    for name in storages:
        drop_table(db, name)


def run_for(db: Store, subject: str, statement: str, settings: Settings | None = None) -> None:
    """Run a statement, and say which table or view the database refused: the author never wrote the whole of it."""
    try:
        db.command(statement, settings)
    except DatabaseUnavailableError:
        raise
    except DatabaseError as error:
        raise DatabaseError(f"cannot {subject}: {_QUOTED_STATEMENT.sub('', str(error))}", error.code) from None


def _run_all(db: Store, statements: list[str]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(db.command, statements))
