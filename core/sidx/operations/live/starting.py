"""From what a caller asks for to a running follower."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from sidx.bounds import Bound, bounds_in_sources
from sidx.errors import PluginError, SettingsError, SidxError, SourceError
from sidx.lake import lake_owners
from sidx.lake.tables import choose_datasets
from sidx.language import Protocol
from sidx.operations.coverage import stored_datasets
from sidx.operations.live.follower import Follower
from sidx.operations.live.monitoring import Monitor
from sidx.operations.live.outages import outlast
from sidx.operations.live.run import AfterCommit, Run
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
    return Run(
        db,
        source,
        _installed_and_active(indexer, monitor) if named is None else named,
        *bounds_in_sources([source], db.passphrase, request.first, request.last),
        keep=request.keep,
        datasets=choose_datasets(datasets),
        listeners=[partial(_call_hooks, indexer), *filter(None, [request.after_commit])],
        monitor=monitor,
        stop=indexer.stop,
    )


def _installed_and_active(indexer: "Indexer", monitor: Monitor) -> list[Protocol]:
    protocols = []
    for name in active_plugins(indexer.writer()):
        try:
            protocols.append(indexer.protocol(name))
        except PluginError as error:
            monitor.failed(f"plugin {name}", f"it is active in this database, but {error}")
    return protocols


def _call_hooks(indexer: "Indexer", plugin: str | None, first: int, last: int) -> None:
    plugin_manager().hook.after_commit(indexer=indexer, plugin=plugin, first=first, last=last)
