"""The patterns of whole logs and calls, from declarations that look like Solidity's.

A call is read as a log whose topics are the selector, the caller and the value, and whose data are the arguments.
"""

import re
from collections.abc import Sequence

from sidx_decoders.evm.columns import TYPES, WORD, Address
from sidx_decoders.evm.containers import Each, Tuple, as_pattern, layout_of
from sidx_decoders.evm.signatures import Signature
from sidx_decoders.patterns import Column, Cursor, Match, Pattern, PatternError, Values, join_values
from sidx_decoders.patterns.combinators import ABSENT, Either, Items, Maybe, Picture, Shape
from sidx_decoders.patterns.forms import Call, Declared
from sidx_decoders.sql.expr import FALSE, Expr, all_of, length, name

TOPIC_COLUMNS = ("topic_0_xdr", "topic_1_xdr", "topic_2_xdr", "topic_3_xdr")
SELECTOR = 4


class _Anything(Pattern):
    def form(self) -> object:
        return ...

    def prefixes(self) -> frozenset[bytes]:
        return frozenset([b""])

    def match(self, at: Cursor) -> Match:
        return Match(at.buffer_end)


_ANYTHING = _Anything()


class Indexed(Declared):
    """An argument that stands in a topic.

    Of a string, bytes, an array or a tuple only the Keccak is there. Give its bare type, and a `Bytes32` as `hash`.
    """

    def __init__(self, shape: Shape, *, hash: Column | None = None) -> None:
        self.declared, self.hash = as_pattern(shape), hash
        abi_type, size = layout_of(self.declared)
        self.topic: Pattern = self.declared
        if size is None or isinstance(self.declared, Tuple | Each):
            if columns := list(self.declared.match(Cursor(name("topic"), matters=FALSE)).values):
                raise PatternError(
                    f"an indexed {abi_type} is only its hash: expected bare types and `hash=`, found {columns[0]}"
                )
            self.topic = _of_type("bytes32", hash or TYPES["bytes32"], "hash")
        elif hash:
            raise PatternError(f"expected no `hash=`, since an indexed {abi_type} is its value, found {hash}")

    def form(self) -> object:
        return Call("Indexed", self.declared, hash=self.hash)


class _Leading(Tuple):
    """Arguments that other bytes may follow. Contracts pass those over, and wallets and relayers put tags there."""

    def match(self, at: Cursor) -> Match:
        found = super().match(at)
        return found.then(Match(at.buffer_end, [found.end.offset <= length(at.buffer)]))


def event(label: object, *arguments: object, anonymous: bool = False) -> Picture:
    signature = _signature(label, arguments, WORD)
    topics: list[Pattern] = [] if anonymous else [signature]
    topics += [each.topic for each in arguments if isinstance(each, Indexed)]
    if len(topics) > len(TOPIC_COLUMNS):
        most = len(TOPIC_COLUMNS) - (not anonymous)
        raise PatternError(f"expected at most {most} indexed arguments, found {len(topics) - (not anonymous)}")
    return Picture(_items(topics), Tuple([each for each in arguments if not isinstance(each, Indexed)]))


def events_named(*declaration: object) -> Picture:
    """Every log that has this signature, or with none every log."""
    first = [_signature(declaration[0], declaration[1:], WORD)] if declaration else []
    return Picture(_items([*first, *[Maybe(_ANYTHING)] * (len(TOPIC_COLUMNS) - len(first))]), _ANYTHING)


def call(function: object, *arguments: object, caller: Shape = None, value: Shape = None) -> Picture:
    data = _Leading(arguments)
    topics = [
        _signature(function, arguments, SELECTOR),
        _of_type(Address.abi_type, caller, "caller") if caller else _ANYTHING,
        _of_type("uint256", value, "value") if value else _ANYTHING,
    ]
    return Picture(_items(topics), data)


def invocation(
    function: object, *arguments: object, returns: Shape | Maybe = None, caller: Shape = None, value: Shape = None
) -> Picture:
    try:
        returned = None if returns is None else _returned(returns)
    except PatternError as error:
        raise error.within("returns") from None
    return call(function, *arguments, caller=caller, value=value)._replace(before=returned)


def _returned(shape: Shape | Maybe) -> Pattern:
    """A list is several outputs, and anything else is one."""
    if isinstance(shape, Maybe):
        return Either(ABSENT, _returned(shape.inner))
    return _Leading(shape if isinstance(shape, list) else [shape])


def _signature(label: object, arguments: Sequence[object], size: int) -> Signature:
    if not isinstance(label, str) or not re.fullmatch("[A-Za-z_$][A-Za-z0-9_$]*", label):
        raise PatternError(f"expected a name alone, and then the arguments one by one, found {label!r}")
    declared = Tuple([each.declared if isinstance(each, Indexed) else each for each in arguments])
    return Signature(label + declared.layout.abi_type, size)


def _of_type(abi_type: str, shape: object, option: str) -> Pattern:
    pattern = as_pattern(shape, option)
    if (found := layout_of(pattern).abi_type) != abi_type:
        raise PatternError(f"expected {abi_type}, found {found}", option)
    return pattern


def _items(topics: Sequence[object]) -> Items:
    def as_it_is(topic: object, _: str) -> Pattern:
        assert isinstance(topic, Pattern)
        return topic

    return Items(topics, as_it_is)


def match_topics(topics: Items) -> tuple[Expr, Values]:
    """Whether the topics fit, and their values."""
    checks, values = [topics.allows(name("topic_count"))], Values()
    for pattern, column in zip(topics.fixed, TOPIC_COLUMNS, strict=False):
        found = pattern.match(Cursor(name(column)))
        # The lake holds no topic of another size than a word's.
        checks.append(found.fits)
        values = join_values(values, found.values)
    return all_of(*checks), values
