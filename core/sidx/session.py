"""What settings name, opened when a job first needs it: the database, the plugins and the sources."""

import logging
import os
import threading
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, Self

from sidx.chain import Chain, Ticker
from sidx.chains.choosing import DEFAULT_NETWORK, PARSERS, chain_of, network_name
from sidx.chains.stellar.user_input import parse_contract as stellar_contract
from sidx.errors import DatabaseMissingError, PluginError, SettingsError, SourceError
from sidx.ranges.spans import Progress
from sidx.settings import Settings

if TYPE_CHECKING:
    from sidx.language import Protocol
    from sidx.live.monitoring import Health
    from sidx.projector.selecting import Choice, Selecting
    from sidx.registry import Registry
    from sidx.server.service import Service
    from sidx.sources import LedgerSource, Source
    from sidx.store import Store

PathText = str | os.PathLike[str]
_SHORTEST_ADDRESS = 40
"""In `only`, shorter text is taken for a plugin's name."""

log = logging.getLogger(__name__)


class Session:
    """The part of an `Indexer` that is no job."""

    def __init__(
        self, db: PathText | None = None, network: str | None = None, *, config: PathText | None = None, **settings: Any
    ) -> None:
        self.settings = Settings.load(
            config, PARSERS, db=None if db is None else os.fspath(db), network=network, **settings
        )
        self.stop = threading.Event()
        """Set it from another thread to end whatever waits for a source."""
        self._opened = ExitStack()
        self._closing, self._opening = threading.Lock(), threading.Lock()
        self._reader: Store | None = None
        self._writer: Store | None = None
        self._additions: Mapping[str, Any] = {}
        self._is_serving = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._closing:
            self._reader = self._writer = None
            self._opened.close()

    def cancel(self) -> None:
        """From another thread, end what waits for a source and what the embedded engine is running."""
        self.stop.set()
        with self._closing:
            if db := self._writer or self._reader:
                db.engine.cancel()

    @cached_property
    def registry(self) -> "Registry":
        """The installed plugins, with the contracts and hashes that the settings add."""
        from sidx.registry import Registry

        return Registry.load(self.settings.model_dump(include={"plugins"})["plugins"])

    def protocol(self, plugin: str) -> "Protocol":
        return self.registry.get(plugin)

    def require_members(self, plugin: str) -> None:
        if (protocol := self.protocol(plugin)).language.chain != self.chain.name:
            raise PluginError(
                f"the plugin {plugin} is for {protocol.language.chain} networks, and {network_name(self.passphrase)} "
                "is none. See --network and --db"
            )
        if not protocol.has_members(self.passphrase):
            raise PluginError(
                f"the plugin {plugin} has no contract on {network_name(self.passphrase)}. "
                f"Add yours to sidx.toml, under [plugins.{plugin}.ROLE]. Its roles: {', '.join(protocol.roles)}"
            )

    def _extended_registry(self, db: "Store", decoding: Iterable[str] = ()) -> "Registry":
        """Without settings of its own, a job takes what the operator's added to the database, or it would lose rows."""
        from sidx.projector.additions import stored_additions
        from sidx.registry import Registry

        if "plugins" in self.settings.model_fields_set:
            return self.registry
        stored = stored_additions(db)
        if unknown := [plugin for plugin in decoding if stored.get(plugin, {}) is None]:
            raise SettingsError(
                f"earlier settings added contracts or hashes to the plugin {unknown[0]}, and there is no sidx.toml "
                "here. Name that file with --config. To drop the additions and their rows, name an empty one"
            )
        if stored != self._additions:
            self._additions = stored
            self.registry = Registry.load(
                {name: added for name, added in stored.items() if added and self.registry.find(name)}
            )
        return self.registry

    @property
    def passphrase(self) -> str:
        """That of the chosen network, or else of the database, or else of pubnet."""
        try:
            return self.settings.network or self.reader().passphrase
        except DatabaseMissingError:
            return DEFAULT_NETWORK

    @property
    def chain(self) -> Chain:
        return chain_of(self.passphrase)

    def reader(self) -> "Store":
        """The database, for reading. It may be held by another process."""
        with self._opening:
            self._reader = self._writer or self._reader or self._open(read_only=True)
            return self._reader

    def writer(self) -> "Store":
        """The database, for writing. It is created if need be."""
        if self._writer is None:
            self._writer = self._open(read_only=False)
            self._store_additions(self._writer)
        return self._writer

    def sources(self, texts: PathText | Iterable[PathText]) -> "list[Source]":
        """Opens SOURCE arguments for the network of the database, which is opened for writing."""
        from sidx.exports.opening import open_export
        from sidx.sources import SourceOptions

        texts = [texts] if isinstance(texts, str | os.PathLike) else texts
        db, options = self.writer(), SourceOptions.of(self.settings, self.stop)
        exports = {text: open_export(text, db.passphrase, options) for text in [os.fspath(each) for each in texts]}
        opened: list[Source] = []
        for found, alike in groupby(exports, exports.__getitem__):
            opened += found or db.chain.open_sources(alike, db.passphrase, options)
        return opened

    def _ledger_sources(self, texts: PathText | Iterable[PathText]) -> "list[LedgerSource]":
        from sidx.sources import LedgerSource

        opened = self.sources(texts)
        ledgers = [source for source in opened if isinstance(source, LedgerSource)]
        if excerpts := [source.name for source in opened if source not in ledgers]:
            problem = f"{excerpts[0]} holds events, and this job needs whole ledgers. Use `sidx ingest`"
            if not ledgers:
                raise SourceError(problem)
            log.warning("passing over event files (%d): %s", len(excerpts), problem)
        return ledgers

    def _store_additions(self, db: "Store") -> None:
        from sidx.projector.additions import set_operator_tickers, set_operator_tokens, store_additions

        if foreign := [token for token in self.settings.tokens if not db.chain.is_contract(token.contract)]:
            self.close()
            raise SettingsError(
                f"tokens: {foreign[0].contract} is of another chain than the database, which is on "
                f"{network_name(db.passphrase)}. Remove it from the settings, or see --network and --db"
            )
        if "tokens" in self.settings.model_fields_set:
            set_operator_tokens(db, [(token.contract, token.symbol, token.decimals) for token in self.settings.tokens])
            named = [Ticker(each.ticker, each.contract, each.decimals) for each in self.settings.tokens if each.ticker]
            set_operator_tickers(db, named)
        if "plugins" in self.settings.model_fields_set:
            store_additions(db, self.settings.model_dump(include={"plugins"})["plugins"])

    def _open(self, read_only: bool) -> "Store":
        from sidx.server.sharing import open_shared
        from sidx.store import open_bound

        bind = partial(open_bound, chain_of=chain_of, network=self.settings.network, read_only=read_only)
        stays = not read_only or self._is_serving
        return self._opened.enter_context(open_shared(self.settings.location, read_only, stays, bind, self._service))

    def _choice(self, only: str | Iterable[str], datasets: Iterable[str] | None = None) -> "Choice":
        """What `only` names. A wrong name must not leave a new database behind."""
        from sidx.projector.selecting import Choice, require_selectable

        texts = only.replace(",", " ").split() if isinstance(only, str) else list(only)
        if not texts or datasets is not None:
            raise SettingsError("--only takes plugins' names or contracts, and no --datasets: it loads events alone")
        if not self.chain.selector:
            raise SettingsError(f"--only is for Stellar networks. Leave it out to load whole {self.chain.unit}s")
        names = [text for text in texts if len(text) < _SHORTEST_ADDRESS or self.registry.find(text)]
        contracts = frozenset(stellar_contract(text) for text in texts if text not in names)
        for protocol in (needed := self.registry.with_dependencies(names)).values():
            require_selectable(protocol, self.passphrase, self.chain.datasets_of(self.chain.events))
        registry = self._extended_registry(self.writer(), needed)
        for name in needed:
            self.require_members(name)
        return Choice([registry.get(name) for name in needed], contracts)

    def _selecting(
        self, sources: PathText | Iterable[PathText], choice: "Choice", progress: Progress | None
    ) -> "Selecting":
        from sidx.projector.selecting import Selecting

        first, *others = self.sources(sources)
        selecting = Selecting(self.writer(), first, choice, progress=progress)
        if others:
            raise SourceError(f"{first.name} is one of {len(others) + 1} sources, and --only reads from one RPC")
        return selecting

    @cached_property
    def health(self) -> "Health":
        """What `/health` and `/metrics` tell. A follower puts its monitor here."""
        from sidx.live.monitoring import Health

        return Health(lambda: self.reader().rows("SELECT 1"))

    def _service(self, db: "Store | None" = None) -> "Service":
        from sidx.server.service import Service

        return Service(lambda: db or self.reader(), lambda: self.health, self.settings.serve_timeout)
