"""Roles: who emitted an event decides what it is."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from types import EllipsisType
from typing import Any, ClassVar, TypeAlias

from pydantic import BaseModel, ConfigDict, InstanceOf

from sidx.errors import PluginError
from sidx.language.rows import Ignored, Row, table_of
from sidx.language.steps import Emitters, Input, Language, Select, Step
from sidx_decoders.patterns import Column, PatternError
from sidx_decoders.patterns.combinators import Maybe, Picture, Shape
from sidx_decoders.patterns.forms import Call, to_source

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
    def emitters(self) -> Emitters:
        raise NotImplementedError

    def __or__(self, other: "_Emitting") -> "Members":
        return Members(Emitters(self.emitters.choices + other.emitters.choices))

    def event(
        self,
        *topics: Item,
        data: Shape = None,
        anonymous: bool = False,
        set: Constants = None,
        into: type[Row] | None = None,
    ) -> Step:
        """An event: on Stellar its topics and `data`, and on an EVM chain its name and its arguments.

        `set` gives columns constants, and `into` names the table where no column does.
        """
        written = self._written("event", *topics, data=data, anonymous=anonymous or None, set=set, into=into)
        return self._step(Input.EVENT, written)

    def call(
        self,
        function: Shape,
        *arguments: Item,
        caller: Shape = None,
        value: Shape = None,
        nested: bool = False,
        set: Constants = None,
        into: type[Row] | None = None,
    ) -> Step:
        """A successful top-level call of the contract. On an EVM chain it has a `caller`, who sends a `value`.

        With `nested`, on Stellar, it is also a call that a contract made, wherever the lake has invocations.
        """
        options = {"caller": caller, "value": value, "nested": nested or None, "set": set, "into": into}
        step = self._step(Input.CALL, self._written("call", function, *arguments, **options))
        if not nested:
            return step
        anyone = self.emitters.language.any_caller
        return replace(step, nested=self.invocation(function, *arguments, caller=anyone, set=set, into=into))

    def invocation(
        self,
        function: Shape,
        *arguments: Item,
        returns: Shape | Maybe = None,
        caller: Shape = None,
        value: Shape = None,
        set: Constants = None,
        into: type[Row] | None = None,
    ) -> Step:
        """A call of the contract at any depth, which neither failed nor was undone by a caller's failure."""
        options = {"returns": returns, "caller": caller, "value": value, "set": set, "into": into}
        return self._step(Input.INVOCATION, self._written("invocation", function, *arguments, **options))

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
        written = self._written("storage", key, value, set=set, into=into)
        if before is not ...:
            written.options["before"] = before
        return self._step(Input.STORAGE, written)

    def removal(
        self, key: Shape, before: Shape | EllipsisType = ..., *, set: Constants = None, into: type[Row] | None = None
    ) -> Step:
        """An entry that was removed, with its last value."""
        last = [] if before is ... else [before]
        return self._step(Input.STORAGE, self._written("removal", key, *last, set=set, into=into))

    def instance(
        self,
        entries: Mapping[Any, object],
        *,
        before: Mapping[Any, object] | None = None,
        set: Constants = None,
        into: type[Row] | None = None,
    ) -> Step:
        """Some keys of the instance storage, after an operation that changed any of it, and `before` it."""
        return self._step(Input.STORAGE, self._written("instance", entries, before=before, set=set, into=into))

    def ignore(self, *topics: Item) -> Step:
        """Events that start with these topics, or have this signature, are recognised and give no row."""
        return replace(self._step(Input.EVENT, self._written("ignore", *topics)), into=Ignored)

    def select(self, table: type[Row], *topics: Item, sql: str) -> Select:
        """Fill a table with your own SELECT from `events`, which holds those that `ignore` would take."""
        written = self._written("select", table, *topics, sql=sql)
        return Select(replace(self.ignore(*topics), written=written, into=table), sql)

    def _written(self, method: str, *arguments: object, **options: object) -> Call:
        return Call(method, *arguments, subject=self.emitters, **options)

    def _step(self, input: Input, written: Call) -> Step:
        options: dict[str, Any] = dict(written.options)
        constants, into = options.pop("set", {}), options.pop("into", None)
        try:
            topics, data, before = _picture(self.emitters.language, written.function, written.arguments, options)
        except PatternError as error:
            raise PluginError(
                f"{to_source(self._written(written.function, *written.arguments[:1]))}: {error}"
            ) from None
        return Step(input, self.emitters, written, topics, data, constants, into, before)


def _picture(language: Language, method: str, arguments: tuple[object, ...], options: Mapping[str, object]) -> Picture:
    if not (draw := language.pictures.get(method)):
        raise PatternError(f"expected one of {', '.join(language.pictures)} on {language.chain}, found {method}")
    for option in options.keys() - (draw.__kwdefaults__ or {}).keys():
        raise PatternError(f"expected no `{option}=` on {language.chain}, found one")
    return draw(*arguments, **options)


class Members(_Emitting):
    """The members of several roles, or those of some versions."""

    def __init__(self, emitters: Emitters) -> None:
        self._emitters = emitters

    @property
    def emitters(self) -> Emitters:
        return self._emitters


class Contracts(BaseModel, _Emitting):
    """A role in a protocol. A chain's subclass names its language, and takes the IDs by the networks' names."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    language: ClassVar[Language]

    name: str
    doc: str
    listed: dict[str, dict[str, str]]
    """For each network, the version of each ID."""
    wasm: dict[str, str]
    """The version of each hash."""
    discovered_by: tuple[InstanceOf[Column], ...]
    inherited_versions: tuple[str, ...] = ()
    """Those that no ID and no hash names, and that a member has from its factory."""
    immutable: bool
    by_shape: bool = False
    members_by_wasm: bool = False
    any_contract: bool
    first_ledgers: dict[str, int]
    """Where it starts, on the networks for which that is known."""

    def __init__(
        self,
        listed: Mapping[str, ByVersion],
        wasm: ByVersion,
        discovered_by: Column | Iterable[Column],
        stored_form: Callable[[str], str] = str,
        **fields: object,
    ) -> None:
        super().__init__(
            listed={network: versions_of(contracts, stored_form) for network, contracts in listed.items()},
            wasm=versions_of(wasm),
            discovered_by=[discovered_by] if isinstance(discovered_by, Column) else discovered_by,
            **fields,
        )

    @property
    def emitters(self) -> Emitters:
        return Emitters(((self, ()),))

    def version(self, *names: str) -> Members:
        """The members while they run one of these versions."""
        if not names:
            raise PluginError(f"{self.name}.version(): expected the name of a version, found none")
        return Members(Emitters(((self, names),)))

    @property
    def unlisted_members(self) -> list[str]:
        """Who else is a member, in words."""
        members = [f"those in `{table_of(column).name}.{column.name}`" for column in self.discovered_by]
        rules = {
            "any contract that runs this code": self.members_by_wasm,
            "any contract with no other role": self.any_contract,
        }
        return members + [words for words, holds in rules.items() if holds]

    @property
    def versions(self) -> list[str]:
        """Where the shape decides, the code may also be of a version that has no name."""
        named = [*self.wasm.values(), *(version for ids in self.listed.values() for version in ids.values())]
        versions = [version for version in dict.fromkeys([*named, *self.inherited_versions]) if version != UNNAMED]
        if self.by_shape or not versions or UNNAMED in self.wasm.values():
            versions.append(UNNAMED)
        return versions


def versions_of(listed: ByVersion, stored_form: Callable[[str], str] = str) -> dict[str, str]:
    """Text stands for the IDs or hashes in it, apart by white space."""
    groups = listed if isinstance(listed, Mapping) else {UNNAMED: listed}
    versions: dict[str, str] = {}
    for version, items in groups.items():
        for item in map(stored_form, items.split() if isinstance(items, str) else items):
            if (earlier := versions.setdefault(item, version)) != version:
                raise PluginError(f"expected one version for {item}, found {earlier} and {version}")
    return versions
