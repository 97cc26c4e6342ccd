"""Roles: who emitted an event decides what it is."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from types import EllipsisType
from typing import Any, TypeAlias

from pydantic import BaseModel, ConfigDict, InstanceOf

from sidx.chains.stellar.networks import PUBNET, TESTNET
from sidx.errors import PluginError
from sidx.language.rows import Ignored, Row
from sidx.language.steps import Input, Select, Step
from sidx_decoders.stellar.scval.base import Pattern
from sidx_decoders.stellar.scval.columns import Column, Xdr
from sidx_decoders.stellar.scval.containers import Instance, Items
from sidx_decoders.stellar.scval.patterns import ABSENT, INSTANCE_KEY, Either, Maybe, Shape, as_pattern
from sidx_decoders.stellar.scval.wire import PatternError

ByVersion: TypeAlias = Mapping[str, Iterable[str]] | Iterable[str]
"""Contract IDs or WASM hashes: by version, or in a plain list."""

Item: TypeAlias = object
"""A shape, a `Maybe`, a `Rest` or `...`. mypy sees a list that mixes them as one of objects."""

Constants: TypeAlias = Mapping[Any, object] | None

UNNAMED = ""
"""The version of whatever is listed without one."""


class _Emitting:
    """The parsers' constructors."""

    @property
    def emitters(self) -> "Emitters":
        raise NotImplementedError

    def __or__(self, other: "_Emitting") -> "Emitters":
        return Emitters(self.emitters.choices + other.emitters.choices)

    def event(self, *topics: Item, data: Shape = None, set: Constants = None, into: type[Row] | None = None) -> Step:
        """An event. `set` gives columns constants, and `into` names the table where no column does."""
        return self._step(Input.EVENT, topics, data, set, into)

    def call(self, function: Shape, *arguments: Item, set: Constants = None, into: type[Row] | None = None) -> Step:
        """A successful top-level call of the contract."""
        return self._step(Input.CALL, [function], list(arguments), set, into)

    def storage(
        self,
        key: Shape,
        value: Shape,
        *,
        before: Shape | Maybe | EllipsisType = ...,
        set: Constants = None,
        into: type[Row] | None = None,
    ) -> Step:
        """An entry that was created or changed. `before` is the value that it had; in a `Maybe`, it may be new."""
        return self._step(Input.STORAGE, [key], value, set, into, before)

    def removal(self, key: Shape, before: Shape = Xdr, *, set: Constants = None, into: type[Row] | None = None) -> Step:
        """An entry that was removed, with its last value."""
        return self._step(Input.STORAGE, [key], ABSENT, set, into, before)

    def instance(
        self,
        entries: Mapping[Any, object],
        *,
        before: Mapping[Any, object] | None = None,
        set: Constants = None,
        into: type[Row] | None = None,
    ) -> Step:
        """Some keys of the instance storage, after an operation that changed any of it, and `before` it."""
        step = partial(self.storage, INSTANCE_KEY, Instance(entries), set=set, into=into)
        if before is None:
            return step()
        earlier = Instance(before)
        return step(before=earlier if earlier.required_keys else Maybe(earlier))

    def ignore(self, *topics: Item) -> Step:
        """Events that start with these topics are recognised, and give no row."""
        return self.event(*topics, ..., data=Xdr, into=Ignored)

    def select(self, table: type[Row], *topics: Item, sql: str) -> Select:
        """Fill a table with your own SELECT from `events`, which holds those that start with these topics."""
        return Select(self.event(*topics, ..., data=Xdr, into=table), sql)

    def _step(
        self, input: Input, topics: Iterable[Item], data: Shape, constants: Constants, into: Any, before: object = ...
    ) -> Step:
        topics = list(topics)
        try:
            patterns = _topics(topics), as_pattern(data, "data")
            return Step(input, self.emitters, *patterns, constants or {}, into, _before(before))
        except PatternError as error:
            raise PluginError(f"{self.emitters}.{input.name.lower()}({repr(topics[:1])[1:-1]}): {error}") from None


def _before(shape: object) -> Pattern | None:
    if shape is ...:
        return None
    return Either(ABSENT, shape.inner) if isinstance(shape, Maybe) else as_pattern(shape, "before")


def _topics(shapes: list[Item]) -> Items:
    try:
        return Items(shapes)
    except PatternError as error:
        raise error.within("topics") from None


@dataclass(frozen=True, repr=False)
class Emitters(_Emitting):
    """Roles, each with the versions that are meant, or none for all."""

    choices: tuple[tuple["Contracts", tuple[str, ...]], ...]

    def __repr__(self) -> str:
        parts = [role.name + (f".version({repr(list(only))[1:-1]})" if only else "") for role, only in self.choices]
        return parts[0] if len(parts) == 1 else f"({' | '.join(parts)})"

    @property
    def emitters(self) -> "Emitters":
        return self

    @property
    def role_names(self) -> frozenset[str]:
        return frozenset(role.name for role, _ in self.choices)


class Contracts(BaseModel, _Emitting):
    """A role in a protocol, such as its factory or its pools.

    Its members are the IDs listed for the network, and the contracts found in the column `discovered_by`. `wasm` only
    picks versions, unless `members_by_wasm`. With `any_contract`, every contract that has no other role is a member.

    Code that `wasm` does not list is refused, unless the role decodes `by_shape`. Where the lake does not know the
    code, an `immutable` role has the version of its ID or of its factory. `first_ledger` is where it starts on pubnet.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    name: str
    doc: str
    listed: dict[str, dict[str, str]]
    """For each network, the version of each ID."""
    wasm: dict[str, str]
    """The version of each hash."""
    discovered_by: tuple[InstanceOf[Column], ...]
    immutable: bool
    by_shape: bool
    members_by_wasm: bool
    any_contract: bool
    first_ledger: int | None

    def __init__(
        self,
        name: str,
        doc: str = "",
        *,
        pubnet: ByVersion = (),
        testnet: ByVersion = (),
        wasm: ByVersion = (),
        discovered_by: Column | Iterable[Column] = (),
        immutable: bool = False,
        by_shape: bool = False,
        members_by_wasm: bool = False,
        any_contract: bool = False,
        first_ledger: int | None = None,
    ) -> None:
        super().__init__(
            name=name,
            doc=doc,
            listed={PUBNET: versions_of(pubnet), TESTNET: versions_of(testnet)},
            wasm=versions_of(wasm),
            discovered_by=[discovered_by] if isinstance(discovered_by, Column) else discovered_by,
            immutable=immutable,
            by_shape=by_shape,
            members_by_wasm=members_by_wasm,
            any_contract=any_contract,
            first_ledger=first_ledger,
        )

    @property
    def emitters(self) -> Emitters:
        return Emitters(((self, ()),))

    def version(self, *names: str) -> Emitters:
        """The members while they run one of these versions."""
        if not names:
            raise PluginError(f"{self.name}.version(): expected the name of a version, found none")
        return Emitters(((self, names),))

    @property
    def versions(self) -> list[str]:
        """Where the shape decides, the code may also be of a version that has no name."""
        named = [*self.wasm.values(), *(version for ids in self.listed.values() for version in ids.values())]
        versions = [version for version in dict.fromkeys(named) if version != UNNAMED]
        if self.by_shape or not versions or UNNAMED in self.wasm.values():
            versions.append(UNNAMED)
        return versions


def versions_of(listed: ByVersion) -> dict[str, str]:
    """Text stands for the IDs or hashes in it, apart by white space."""
    groups = listed if isinstance(listed, Mapping) else {UNNAMED: listed}
    versions: dict[str, str] = {}
    for version, items in groups.items():
        for item in items.split() if isinstance(items, str) else items:
            if (earlier := versions.setdefault(item, version)) != version:
                raise PluginError(f"expected one version for {item}, found {earlier} and {version}")
    return versions
