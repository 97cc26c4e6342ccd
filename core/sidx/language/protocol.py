"""A protocol: the whole of what a plugin declares."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, InstanceOf

from sidx.errors import SettingsError
from sidx.language.contracts import UNNAMED, Contracts, versions_of
from sidx.language.latest import Latest
from sidx.language.networks import Seeds
from sidx.language.rows import Ignored, Table
from sidx.language.steps import Language, Parser, Step
from sidx.language.views import Contribution, View
from sidx_decoders.errors import WireError

ANY_NETWORK = "*"
"""Where an operator's IDs are listed, since `sidx.toml` goes with one database."""


class Protocol(BaseModel):
    """`parsers` holds steps and `Sequence`s, and `views` holds `View`s and `Contribution`s.

    `needs` names the lake's datasets that the parsers do not imply, such as those that the views read. `depends_on`
    names the other plugins whose tables the views read. A plugin may consist of views alone.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    chain_language: ClassVar[Language]
    """Each chain's subclass sets it, for the plugins that have no parser to tell."""

    name: str
    doc: str
    parsers: tuple[InstanceOf[Parser], ...]
    views: tuple[InstanceOf[View] | InstanceOf[Contribution], ...]
    seeds: tuple[InstanceOf[Seeds], ...]
    needs: frozenset[str]
    depends_on: tuple[str, ...]
    queries: dict[str, str]
    """Examples for the protocol's page, by title."""
    roles: dict[str, InstanceOf[Contracts]]

    def __init__(
        self,
        name: str,
        doc: str | None = "",
        *,
        parsers: Iterable[object] = (),
        views: Iterable[object] = (),
        seeds: Iterable[Seeds] = (),
        needs: Iterable[str] = (),
        depends_on: Iterable[str] = (),
        queries: Mapping[str, str] | None = None,
    ) -> None:
        parsers = [Parser(parser) if isinstance(parser, Step) else parser for parser in parsers]
        steps = [step for parser in parsers if isinstance(parser, Parser) for step in parser.steps]
        roles = {role.name: role for step in steps for role, _ in step.emitters.choices}
        super().__init__(
            name=name,
            doc=doc or "",
            parsers=parsers,
            views=views,
            seeds=seeds,
            needs=needs,
            depends_on=[depends_on] if isinstance(depends_on, str) else depends_on,
            queries=queries or {},
            roles=roles,
        )

    @property
    def language(self) -> Language:
        return self.parsers[0].steps[0].emitters.language if self.parsers else self.chain_language

    @cached_property
    def tables(self) -> list[Table]:
        """The tables that users see, in the order of their first parsers."""
        hidden = [Ignored.__table__, *self.unstored]
        return [table for table in dict.fromkeys(parser.table for parser in self.parsers) if table not in hidden]

    @property
    def latest(self) -> list[Latest]:
        return [view for view in self.views if isinstance(view, Latest)]

    @property
    def unstored(self) -> list[Table]:
        """Those that only a `Latest` view shows."""
        return [view.table for view in self.latest if not view.history]

    @property
    def names(self) -> set[str]:
        """Its own, and those of its tables and views."""
        views = [view.name for view in self.views if isinstance(view, View)]
        return {self.name, *(table.name for table in self.tables), *views}

    def listed(self, role: Contracts, passphrase: str) -> dict[str, str]:
        return role.listed.get(passphrase, {}) | role.listed.get(ANY_NETWORK, {})

    def has_members(self, passphrase: str) -> bool:
        """Whether it can give any row on the network."""
        roles = self.roles.values()
        return self.language.has_network(passphrase) and (
            not roles
            or any(role.any_contract or role.members_by_wasm or self.listed(role, passphrase) for role in roles)
        )

    @property
    def networks(self) -> list[str]:
        listed = (network for role in self.roles.values() for network in role.listed if network != ANY_NETWORK)
        return list(filter(self.has_members, dict.fromkeys([*self.language.networks, *listed])))

    def extended(self, additions: Mapping[str, Mapping[str, Any]]) -> Self:
        """The protocol with an operator's `contracts` and `wasm` added, by role."""
        roles = dict(self.roles)
        for name, added in additions.items():
            if name not in roles:
                raise SettingsError(f"[plugins.{self.name}.{name}]: expected a role among {', '.join(roles) or 'none'}")
            roles[name] = self._extended_role(roles[name], added)
        return self.model_copy(update={"roles": roles})

    def _extended_role(self, role: Contracts, added: Mapping[str, Any]) -> Contracts:
        section, language = f"[plugins.{self.name}.{role.name}]", self.language
        try:
            contracts = versions_of(added.get("contracts") or (), language.parse_contract)
        except WireError as error:
            raise SettingsError(f"{section}: the plugin is for {language.chain}: {error}") from None
        if (wasm := versions_of(added.get("wasm") or ())) and not language.has_wasm:
            raise SettingsError(f"{section}: the plugin is for {language.chain}, which has no `wasm`")
        if len(role.versions) == 1:
            wasm = {digest: version or role.versions[0] for digest, version in wasm.items()}
        named = [*(version for version in contracts.values() if version != UNNAMED), *wasm.values()]
        if unknown := [version for version in named if version not in role.versions]:
            expected = f"a version among {', '.join(role.versions)}" if any(role.versions) else "a plain list"
            raise SettingsError(f"{section}: expected {expected}, found {unknown[0] or 'none'}")
        return role.model_copy(update={"listed": role.listed | {ANY_NETWORK: contracts}, "wasm": role.wasm | wasm})
