"""From what a caller asks for to a running follower."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from sidx.audit.coverage import stored_datasets, unusable
from sidx.bounds import Bound, bounds_in_sources
from sidx.errors import PluginError, SettingsError, SidxError, SourceError
from sidx.lake import lake_owners
from sidx.lake.tables import choose_datasets
from sidx.language import Protocol
from sidx.live.follower import Follower
from sidx.live.monitoring import Monitor
from sidx.live.outages import outlast
from sidx.live.run import AfterCommit, Run
from sidx.projector import active_plugins
from sidx.registry import plugin_manager

if TYPE_CHECKING:
    from sidx.indexer import Indexer, PathText


class Request(NamedTuple):
    source: "PathText"
    first: Bound
    last: Bound
    plugins: Iterable[str] | None
    keep: int | None
    force: bool
    datasets: Iterable[str] | None
    after_commit: AfterCommit | None


def follow(indexer: "Indexer", request: Request, monitor: Monitor | None) -> None:
    if request.keep is not None and request.keep < 1:
        raise SettingsError(f"keep must be at least 1 ledger, not {request.keep}")
    monitor = monitor or Monitor()
    named = None if request.plugins is None else [indexer.protocol(name) for name in dict.fromkeys(request.plugins)]
    try:
        Follower(outlast("start", partial(_prepare, indexer, request, named, monitor), monitor, indexer.stop)).follow()
    except SidxError:
        # Stopping cuts waits and statements short, and they then fail.
        if not indexer.stop.is_set():
            raise


def _prepare(indexer: "Indexer", request: Request, named: list[Protocol] | None, monitor: Monitor) -> Run:
    db, (source, *others) = indexer.writer(), indexer.ledger_sources(request.source)
    if others:
        raise SourceError(f"{source.name} is one of {len(others) + 1} sources, and only one can be followed")
    indexer.require_additions(active_plugins(db) if named is None else [protocol.name for protocol in named])
    for protocol in named or ():
        indexer.require_members(protocol.name)
    datasets = stored_datasets(lake_owners(db)) if request.datasets is None else request.datasets
    active, uninstalled = _active(indexer)
    followed = active if named is None else named
    for name, error in uninstalled.items() if named is None else ():
        monitor.failed(f"plugin {name}", unusable(name, error))
    return Run(
        db,
        source,
        followed,
        *bounds_in_sources([source], db.passphrase, request.first, request.last),
        keep=request.keep,
        force=request.force,
        unfollowed=[protocol for protocol in active if protocol.name not in {each.name for each in followed}],
        uninstalled=frozenset(uninstalled),
        datasets=choose_datasets(datasets),
        listeners=[partial(_call_hooks, indexer), *filter(None, [request.after_commit])],
        monitor=monitor,
        stop=indexer.stop,
    )


def _active(indexer: "Indexer") -> tuple[list[Protocol], dict[str, PluginError]]:
    """The active plugins that are installed, and why each of the others cannot be used."""
    protocols, errors = [], {}
    for name in active_plugins(indexer.writer()):
        try:
            protocols.append(indexer.protocol(name))
        except PluginError as error:
            errors[name] = error
    return protocols, errors


def _call_hooks(indexer: "Indexer", plugin: str | None, first: int, last: int) -> None:
    plugin_manager().hook.after_commit(indexer=indexer, plugin=plugin, first=first, last=last)
