"""Roles: who emitted an event decides what it is."""

from collections.abc import Iterable, Mapping
from types import EllipsisType
from typing import Any, ClassVar, TypeAlias

from pydantic import BaseModel, ConfigDict, InstanceOf

from sidx.errors import PluginError
from sidx.language.rows import Ignored, Row, table_of
from sidx.language.steps import Emitters, Input, Language, Select, Step
from sidx_decoders.patterns import Column, Pattern, PatternError
from sidx_decoders.patterns.combinators import ABSENT, Either, Items, Maybe, Shape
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

    def event(self, *topics: Item, data: Shape = None, set: Constants = None, into: type[Row] | None = None) -> Step:
        """An event. `set` gives columns constants, and `into` names the table where no column does."""
        written = self._written("event", *topics, data=data, set=set, into=into)
        return self._step(written, Input.EVENT, topics, data, set, into)

    def call(self, function: Shape, *arguments: Item, set: Constants = None, into: type[Row] | None = None) -> Step:
        """A successful top-level call of the contract."""
        written = self._written("call", function, *arguments, set=set, into=into)
        return self._step(written, Input.CALL, [function], list(arguments), set, into)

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
        return self._step(written, Input.STORAGE, [key], value, set, into, before)

    def removal(
        self, key: Shape, before: Shape | EllipsisType = ..., *, set: Constants = None, into: type[Row] | None = None
    ) -> Step:
        """An entry that was removed, with its last value."""
        last = self.emitters.language.anything if before is ... else before
        written = self._written("removal", key, last, set=set, into=into)
        return self._step(written, Input.STORAGE, [key], ABSENT, set, into, last)

    def instance(
        self,
        entries: Mapping[Any, object],
        *,
        before: Mapping[Any, object] | None = None,
        set: Constants = None,
        into: type[Row] | None = None,
    ) -> Step:
        """Some keys of the instance storage, after an operation that changed any of it, and `before` it."""
        language, written = (
            self.emitters.language,
            self._written("instance", entries, before=before, set=set, into=into),
        )
        earlier: object = ...
        if before is not None:
            may_be_new = all(shape is ... or isinstance(shape, Maybe) for shape in before.values())
            earlier = Maybe(language.instance(before)) if may_be_new else language.instance(before)
        return self._step(
            written, Input.STORAGE, [language.instance_key], language.instance(entries), set, into, earlier
        )

    def ignore(self, *topics: Item) -> Step:
        """Events that start with these topics are recognised, and give no row."""
        return self._starting(self._written("ignore", *topics), topics, Ignored)

    def select(self, table: type[Row], *topics: Item, sql: str) -> Select:
        """Fill a table with your own SELECT from `events`, which holds those that start with these topics."""
        return Select(self._starting(self._written("select", table, *topics, sql=sql), topics, table), sql)

    def _written(self, method: str, *arguments: object, **options: object) -> Call:
        return Call(method, *arguments, subject=self.emitters, **options)

    def _starting(self, written: Call, topics: Iterable[Item], into: type[Row]) -> Step:
        return self._step(written, Input.EVENT, [*topics, ...], self.emitters.language.anything, None, into)

    def _step(
        self,
        written: Call,
        input: Input,
        topics: Iterable[Item],
        data: Shape,
        constants: Constants,
        into: type[Row] | None,
        before: object = ...,
    ) -> Step:
        language, topics = self.emitters.language, list(topics)
        try:
            patterns = _topics(language, topics), language.as_pattern(data, "data")
            return Step(input, self.emitters, written, *patterns, constants or {}, into, _before(language, before))
        except PatternError as error:
            raise PluginError(f"{to_source(self._written(input.name.lower(), *topics[:1]))}: {error}") from None


def _before(language: Language, shape: object) -> Pattern | None:
    if isinstance(shape, Maybe):
        return Either(ABSENT, language.as_pattern(shape.inner, "before"))
    return None if shape is ... else language.as_pattern(shape, "before")


def _topics(language: Language, shapes: list[Item]) -> Items:
    try:
        return language.as_items(shapes)
    except PatternError as error:
        raise error.within("topics") from None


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
    immutable: bool
    by_shape: bool
    members_by_wasm: bool
    any_contract: bool
    first_ledger: int | None

    def __init__(
        self,
        listed: Mapping[str, ByVersion],
        wasm: ByVersion,
        discovered_by: Column | Iterable[Column],
        **fields: object,
    ) -> None:
        super().__init__(
            listed={network: versions_of(contracts) for network, contracts in listed.items()},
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
