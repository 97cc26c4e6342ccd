"""Which plugins a follower decodes, while other processes backfill, extend and drop them."""

import importlib
import logging
import site

from sidx.audit.coverage import unusable
from sidx.errors import PluginError, SidxError
from sidx.language import Protocol
from sidx.live.run import Run
from sidx.projector import active_plugins
from sidx.projector.additions import stored_additions
from sidx.registry import Registry, plugin_manager

log = logging.getLogger(__name__)


class Roster:
    """Keeps a run's lists of plugins like the database's. Its workers then take up the change by themselves."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._additions = stored_additions(run.db)
        self._unusable = set(run.uninstalled)
        self._was_active = set(active_plugins(run.db))

    def refresh(self) -> bool:
        """Tells whether anything changed."""
        run = self._run
        active, additions = active_plugins(run.db), stored_additions(run.db)
        followed, others = ({each.name: each for each in group} for group in (run.protocols, run.unfollowed))
        # Additions that have gone altogether may only be those that another writer's settings never had.
        extended = {name for name, added in additions.items() if added and added != self._additions.get(name)}
        changed = False
        for name in active:
            is_new = name not in followed | others and name not in self._unusable
            if (is_new or name in extended) and (protocol := self._installed(name, additions.get(name))):
                is_followed = run.follows_all or name in followed
                (followed if is_followed else others)[name], changed = protocol, True
                log.log(logging.INFO if is_followed else logging.DEBUG, "taking up the plugin %s", name)
        for name in (self._was_active | self._unusable).difference(active):
            if run.follows_all or name not in followed:
                changed |= bool(followed.pop(name, None) or others.pop(name, None))
                self._unusable.discard(name)
                run.forget(name)
        self._additions, self._was_active = additions, set(active)
        if changed:
            run.protocols[:], run.unfollowed[:] = followed.values(), others.values()
        return changed

    def _installed(self, name: str, added: object) -> Protocol | None:
        run = self._run
        try:
            if not Registry.load().find(name):
                _look_for_packages()
            protocol = Registry.load({name: added} if isinstance(added, dict) else {}).get(name)
        except SidxError as error:
            if run.follows_all:
                run.monitor.failed(f"plugin {name}", unusable(name, PluginError(str(error))))
            self._unusable.add(name)
            return None
        self._unusable.discard(name)
        run.monitor.succeeded(f"plugin {name}")
        return protocol


def _look_for_packages() -> None:
    """For those that were installed after this process began. An editable one adds a folder to the path."""
    for folder in site.getsitepackages():
        site.addsitedir(folder)
    importlib.invalidate_caches()
    plugin_manager().load_installed()
