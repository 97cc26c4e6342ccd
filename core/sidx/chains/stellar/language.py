"""The plugin language, bound to SCVals, strkeys and Stellar's networks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from sidx.chains.evm import networks as evm
from sidx.chains.stellar.datasets import balance_changes, storage
from sidx.chains.stellar.networks import PUBNET, TESTNET
from sidx.language import Language, contracts, networks, protocol
from sidx.language.contracts import ByVersion
from sidx.language.steps import Input
from sidx.naming import CORE_NAMING
from sidx_decoders.patterns import Column, Cursor, Match, Pattern, PatternError
from sidx_decoders.patterns.combinators import ABSENT, Either, Maybe, Picture
from sidx_decoders.patterns.forms import Call
from sidx_decoders.sql.expr import all_of, call, name, when
from sidx_decoders.stellar import strkey
from sidx_decoders.stellar.scval.columns import Address, Scalar, Xdr
from sidx_decoders.stellar.scval.containers import INSTANCE_KEY, Instance, Vec, as_items, as_pattern
from sidx_decoders.stellar.scval.patterns import OrVoid
from sidx_decoders.stellar.scval.skip import is_measured
from sidx_decoders.stellar.scval.topics import match_topics
from sidx_decoders.stellar.scval.wire import Tag, words
from sidx_decoders.stellar.vocabulary import vocabulary

_ANYTHING = Xdr()


def _event(*topics: object, data: object = None) -> Picture:
    try:
        items = as_items(list(topics))
    except PatternError as error:
        raise error.within("topics") from None
    return Picture(items, as_pattern(data, "data"))


class _LoneArgument(Vec):
    """The arguments of a function that takes one. Below the top, diagnostics spread a Vec out, and drop a Void."""

    def match(self, at: Cursor) -> Match:
        count = (at + 8).word()
        lone = call("concat", words(Tag.VEC, 1, 1), when(count.eq(0), words(Tag.VOID), at.buffer))
        return super().match(replace(at, buffer=when(all_of(name("topic_count") > 1, count.ne(1)), lone, at.buffer)))


def _call(function: object, *arguments: object, nested: bool = False) -> Picture:
    return _event(function, data=list(arguments))


def _invocation(function: object, *arguments: object, returns: object = None, caller: object = None) -> Picture:
    """The topics are the function and, below the top, the calling contract."""
    if caller is None or (isinstance(caller, Column) and caller.owner):
        caller = Maybe(caller or _ANYTHING)
    topics, data, _ = _event(function, caller, data=list(arguments))
    if isinstance(data, Vec) and data.items.counts == range(1, 2):
        data = _LoneArgument(arguments)
    if isinstance(returns, Maybe):
        returns = OrVoid(returns.inner)
    return Picture(topics, data, None if returns is None else as_pattern(returns, "returns"))


def _storage(key: object, value: object, *, before: object = ...) -> Picture:
    return _event(key, data=value)._replace(before=_before(before))


def _before(shape: object) -> Pattern | None:
    if isinstance(shape, Maybe):
        return Either(ABSENT, as_pattern(shape.inner, "before"))
    return None if shape is ... else as_pattern(shape, "before")


def _instance(entries: Mapping[Any, object], *, before: Mapping[Any, object] | None = None) -> Picture:
    earlier: object = ...
    if before is not None:
        may_be_new = all(shape is ... or isinstance(shape, Maybe) for shape in before.values())
        earlier = Maybe(Instance(before)) if may_be_new else Instance(before)
    return _storage(INSTANCE_KEY, Instance(entries), before=earlier)


def _parse_contract(text: str) -> str:
    strkey.decode_contract(text)
    return text


SOROBAN = Language(
    chain="stellar",
    networks=(PUBNET, TESTNET),
    has_network=lambda network: not evm.is_network(network),
    naming=CORE_NAMING,
    datasets={Input.EVENT: "soroban", Input.CALL: "calls", Input.STORAGE: "storage", Input.INVOCATION: "invocations"},
    parse_contract=_parse_contract,
    column=Scalar,
    pictures={
        "event": _event,
        "call": _call,
        "invocation": _invocation,
        "storage": _storage,
        "removal": lambda key, last=_ANYTHING: _storage(key, ABSENT, before=last),
        "instance": _instance,
        "ignore": lambda *topics: _event(*topics, ..., data=_ANYTHING),
    },
    match_topics=match_topics,
    vocabulary=vocabulary,
    needs=("classic", "fees", "transactions", "trades", "balance_changes"),
    state=(storage.TABLE, balance_changes.TABLE),
    first_ledger=2,
    has_wasm=True,
    any_caller=Address,
    is_costly=is_measured,
    instance_keys=INSTANCE_KEY.literals,
    key_holder=lambda value: Instance(dict.fromkeys(value.required_keys, Xdr)) if isinstance(value, Instance) else None,
)


class Protocol(protocol.Protocol):
    __doc__ = protocol.Protocol.__doc__
    __init__ = protocol.Protocol.__init__  # Type checkers would otherwise make one of the fields.

    chain_language: ClassVar[Language] = SOROBAN


class Contracts(contracts.Contracts):
    """A role in a protocol, such as its factory or its pools.

    Its members are the IDs listed for the network, and the contracts found in the column `discovered_by`. `wasm` only
    picks versions, unless `members_by_wasm`. With `any_contract`, every contract that has no other role is a member.

    Code that `wasm` does not list is refused, unless the role decodes `by_shape`. Where the lake does not know the
    code, an `immutable` role has the version of its ID or of its factory. `first_ledger` is where it starts on pubnet.
    """

    language: ClassVar[Language] = SOROBAN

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
            {PUBNET: pubnet, TESTNET: testnet},
            wasm,
            discovered_by,
            name=name,
            doc=doc,
            immutable=immutable,
            by_shape=by_shape,
            members_by_wasm=members_by_wasm,
            any_contract=any_contract,
            first_ledgers={} if first_ledger is None else {PUBNET: first_ledger},
        )


class PerNetwork(networks.PerNetwork):
    """A constant that differs by network, and is NULL on any other."""

    def __init__(self, *, pubnet: object = None, testnet: object = None) -> None:
        super().__init__({PUBNET: pubnet, TESTNET: testnet})

    def spelling(self) -> object:
        return Call("PerNetwork", pubnet=self.values[PUBNET], testnet=self.values[TESTNET])


class Seeds(networks.Seeds):
    """Rows that a table ships, for lakes that start after they were emitted. Their `ledger` is 0.

    A seed shows until a decoded row has the same value in the first of its columns.
    """

    def __init__(
        self, *columns: Column, pubnet: Iterable[Sequence[object]] = (), testnet: Iterable[Sequence[object]] = ()
    ) -> None:
        super().__init__(columns, {PUBNET: pubnet, TESTNET: testnet})
