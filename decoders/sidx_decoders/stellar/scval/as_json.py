"""Any SCVal as JSON, in n log n steps and without recursion.

The value is cut into tokens (see `skip`), and each is spelt by itself. A token's *height* is the number of values that
are awaited when it starts. A container opens a slot at each height from its own upwards, and each token fills the
latest slot of its height. So slots and tokens pair up when both are sorted by height, which gives the punctuation.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum

from sidx_decoders.patterns import Cursor
from sidx_decoders.sql.expr import (
    NULL,
    Expr,
    Operand,
    all_of,
    any_of,
    array_map,
    call,
    choose,
    length,
    lift,
    once_if,
    over,
    shifted,
    when,
)
from sidx_decoders.stellar.scval import columns
from sidx_decoders.stellar.scval.skip import CONTAINERS, split_tokens
from sidx_decoders.stellar.scval.wire import Tag

_Cases = list[tuple[list[Tag], Expr]]

_DAMAGED = ""
"""The text of a token that is none."""

# JSON holds no control character, so these can mark the two ends of a key.
_MARK, _KEY_START, _KEY_END = "\1", "\1(", "\1)"

_Slot = IntEnum("_Slot", "FIRST_ITEM ITEM FIRST_KEY KEY VALUE")
_BEFORE_SLOT = ["", ",", _KEY_START, f",{_KEY_START}", f"{_KEY_END}:"]
_CLOSING = {Tag.VEC.value: "]", Tag.MAP.value: "}", Tag.INSTANCE.value: "}}"}
_LOW_BITS, _PLACE_BITS = 5, 27
"""A sort key is a height, a token's place, and a slot or a tag."""


def as_json(xdr: Expr) -> Expr:
    """NULL unless the bytes are exactly one SCVal."""
    is_container = Cursor(xdr).word().is_in(CONTAINERS)
    alone = call("arrayResize", call("array", xdr), ~is_container)
    tokens = call("arrayConcat", alone, once_if(is_container, _tokens_of_one_value, xdr))
    texts = array_map(_spelt, tokens)
    is_sound = ~call("has", texts, _DAMAGED)
    is_nested = all_of(is_sound, length(texts) > 1)
    joined = once_if(is_nested, lambda both: _joined(both.field(1), both.field(2)), call("tuple", tokens, texts))
    return choose([(is_nested, joined), (all_of(is_sound, length(texts).eq(1)), texts.at(1))], NULL)


def _tokens_of_one_value(xdr: Expr) -> Expr:
    """None, if the bytes hold less or more than that."""
    tokens = split_tokens(xdr)
    heights = call("arrayCumSum", array_map(lambda token: _children(token) - 1, tokens))
    is_whole = length(call("arrayStringConcat", tokens)).eq(length(xdr))
    return call(
        "arrayResize", tokens, length(tokens) * all_of(is_whole, call("indexOf", heights, -1).eq(length(tokens)))
    )


def _children(token: Expr) -> Expr:
    """A container's token ends with its count, or with a flag of 0."""
    each = call("transform", Cursor(token).word(), CONTAINERS, [1 + (tag != Tag.VEC) for tag in CONTAINERS], 0)
    return Cursor(call("right", token, 4)).word() * each


def _spelt(token: Expr) -> Expr:
    """A value without children, or the opening of a container. Each case costs time for all tokens that reach it."""
    return _first_of(token, [_amounts, _frequent, _rare])


def _first_of(token: Expr, levels: Sequence[Callable[[Expr], _Cases]]) -> Expr:
    rest = array_map(lambda inner: _first_of(inner, levels[1:]), call("array", token)).at(1) if levels[1:] else _DAMAGED
    tag = Cursor(token).word()
    return choose([(tag.is_in(map(int, tags)), text) for tags, text in levels[0](token)], rest)


def _amounts(token: Expr) -> _Cases:
    return [_case(token, columns.I128(), _digits)]


def _frequent(token: Expr) -> _Cases:
    return [
        _case(token, columns.String(), _escaped, Tag.SYMBOL, Tag.EXECUTABLE_TAG),
        ([Tag.VEC, Tag.MAP], _opening(Cursor(token) + 4, Cursor(token).word().eq(Tag.VEC.value))),
        _case(token, columns.Address(), _quoted),
        _case(token, columns.U32(), _digits),
        _case(token, columns.U64(), _digits, Tag.TIMEPOINT, Tag.DURATION),
        _case(token, columns.Bytes(), _quoted),
    ]


def _rare(token: Expr) -> _Cases:
    plain = [columns.Bool(), columns.U128(), columns.I32(), columns.I64(), columns.U256(), columns.I256()]
    return [
        *(_case(token, column, _digits) for column in plain),
        ([Tag.VOID], when(length(token).eq(4), "null", _DAMAGED)),
        ([Tag.INSTANCE], _instance(token)),
        ([Tag.INSTANCE_KEY], when(length(token).eq(4), '"instance"', _DAMAGED)),
        _case(token, columns.Error(), lambda error: call("concat", '{"error":"', error, '"}')),
        _case(token, columns.Nonce(), lambda nonce: call("concat", '{"nonce":', _digits(nonce), "}")),
    ]


def _case(token: Expr, column: columns.Scalar, spell: Callable[[Expr], Expr], *alike: Tag) -> tuple[list[Tag], Expr]:
    found, raw = column.read_payload(Cursor(token) + 4)
    return [column.tag, *alike], when(found.fills_buffer, spell(column.finish(raw)), _DAMAGED)


def _digits(number: Expr) -> Expr:
    return call("toString", number)


def _quoted(plain: Expr) -> Expr:
    return call("concat", '"', plain, '"')


def _escaped(text: Expr) -> Expr:
    """Without the spaces, a broken character near the end would take the sound ones after it along."""
    return call("toJSONString", call("left", call("toValidUTF8", call("concat", text, "   ")), -3))


def _opening(flag: Cursor, is_vec: Expr) -> Expr:
    """A container that is absent has no count, and is taken for an empty one."""
    is_empty = (flag + 4).word().eq(0)
    return when(flag.word() > 1, _DAMAGED, lift(["{", "{}", "[", "[]"]).at(is_vec * 2 + is_empty + 1))


def _instance(token: Expr) -> Expr:
    kind, owner = (Cursor(token) + 4).word(), Cursor(token) + 8
    found, address = columns.Address().read_payload(owner)
    label, text = columns.String().read_payload(found.end)
    external = call("concat", '{"owner":', _quoted(columns.Address().finish(address)), ',"tag":', _escaped(text), "}")
    executable = choose(
        [(kind.eq(0), _quoted(columns.Bytes().finish(owner.take(32)))), (kind.eq(1), '"stellar_asset"')], external
    )
    flag = Cursor(token) + choose([(kind.eq(0), 40), (kind.eq(1), 8)], label.end.offset)
    storage = when((flag + 4).word().eq(0), "{}}", "{")
    is_sound = all_of(flag.word() <= 1, any_of(kind < 2, all_of(kind.eq(2), found.fits)))
    return when(is_sound, call("concat", '{"executable":', executable, ',"storage":', storage), _DAMAGED)


def _joined(tokens: Expr, texts: Expr) -> Expr:
    tags, children = array_map(lambda token: Cursor(token).word(), tokens), array_map(_children, tokens)
    places = call("arrayEnumerate", texts)
    heights = shifted(call("arrayCumSum", array_map(lambda count: count - 1, children)), -1)

    def token_key(height: Expr, place: Expr, tag: Expr, count: Expr) -> Expr:
        return _sort_key(height, place, tag * count.ne(0))

    def slot_keys(height: Expr, place: Expr, tag: Expr, count: Expr) -> Expr:
        """By `later`, the number of children that follow each."""

        def slot(later: Expr) -> Expr:
            as_key = when(later.shares_bits(1), _Slot.KEY.value, _Slot.VALUE.value)
            return when(tag.eq(Tag.VEC.value), _Slot.ITEM.value, as_key) - (later + 1).eq(count)

        return array_map(
            lambda later: _sort_key(height + later, place, slot(later)), call("range", call("toUInt32", count))
        )

    keys = call("arraySort", array_map(token_key, heights, places, tags, children))
    opened = call("arrayFlatten", array_map(slot_keys, heights, places, tags, children))
    slots = call("arraySort", call("arrayPushFront", opened, call("toInt64", _Slot.FIRST_ITEM.value)))
    before = array_map(lambda key: lift(_BEFORE_SLOT).at(_low_bits(key)), slots)
    around = call("arrayZip", before, _closings(array_map(_low_bits, keys)))
    in_order = over("arraySort", lambda _, key: call("toUInt32", key), around, keys)
    pieces = array_map(lambda text, each: call("concat", each.field(1), text, each.field(2)), texts, in_order)
    return _with_text_keys(call("arrayStringConcat", pieces))


def _sort_key(height: Expr, place: Expr, low: Operand) -> Expr:
    return call("toInt64", height * 2 ** (_PLACE_BITS + _LOW_BITS) + place * 2**_LOW_BITS + low)


def _low_bits(key: Expr) -> Expr:
    return call("toUInt8", call("bitAnd", key, 2**_LOW_BITS - 1))


def _closings(tags: Expr) -> Expr:
    """What follows each of the sorted tokens, whose tag is 0 unless it has children.

    A last child has its container's height. So a token without children closes the run of containers before it.
    """

    def closing(run: Expr) -> Expr:
        brackets = array_map(lambda tag: call("transform", tag, list(_CLOSING), list(_CLOSING.values()), ""), run)
        text = call("arrayStringConcat", call("arrayReverse", brackets))
        return call("arrayResize", call("array", text), call("negate", length(run)))

    return call("arrayFlatten", array_map(closing, over("arrayReverseSplit", lambda tag: tag.eq(0), tags)))


def _with_text_keys(marked: Expr) -> Expr:
    """A key that is no text becomes the text of its JSON. Keys within it stay bare, or each level would double it."""
    rest = call("replaceAll", call("replaceAll", marked, f'{_KEY_START}"', '"'), f'"{_KEY_END}', '"')
    pieces = call("splitByChar", _MARK, call("concat", " ", rest))
    steps = array_map(lambda piece: call("startsWith", piece, "(") - call("startsWith", piece, ")"), pieces)

    def unmarked(piece: Expr, step: Expr, depth: Expr) -> Expr:
        text = call("substring", piece, 2)
        inside = call("replaceAll", call("replaceAll", text, "\\", "\\\\"), '"', '\\"')
        return call("concat", when((depth * 2 - step).eq(1), '"', ""), when(depth > 0, inside, text))

    return call("arrayStringConcat", array_map(unmarked, pieces, steps, call("arrayCumSum", steps)))
