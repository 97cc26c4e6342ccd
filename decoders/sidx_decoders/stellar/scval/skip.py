"""Where SCVals of any shape end, found in n log n steps and without recursion.

A *token* is a value's own words, without those of its children. Every word is read as if a token started there, which
names the word after that token. Following those links from the first word gives the true tokens.
"""

from collections.abc import Iterable

from sidx_decoders.patterns import Cursor
from sidx_decoders.sql.expr import (
    Call,
    Expr,
    all_of,
    array_filter,
    array_fold,
    array_map,
    call,
    choose,
    gather,
    length,
    lift,
    once_if,
    parts_of,
    shifted,
    when,
)
from sidx_decoders.stellar.scval.wire import Tag, padded
from sidx_decoders.stellar.strkey import ADDRESS_KINDS

_TOO_LONG = 2**34
_USUAL_WORDS = 17
"""Of text or bytes: enough for a signature."""
_PAYLOAD_WORDS = {
    0: [Tag.VOID, Tag.INSTANCE_KEY],
    1: [Tag.BOOL, Tag.U32, Tag.I32],
    2: [Tag.ERROR, Tag.U64, Tag.I64, Tag.TIMEPOINT, Tag.DURATION, Tag.NONCE_KEY],
    4: [Tag.U128, Tag.I128],
    8: [Tag.U256, Tag.I256],
}
_FIXED_WORDS = {tag.value: 1 + count for count, tags in _PAYLOAD_WORDS.items() for tag in tags}
_ADDRESS_WORDS = [each.key_offset // 4 + 8 for each in ADDRESS_KINDS]
CONTAINERS = [Tag.VEC.value, Tag.MAP.value, Tag.INSTANCE.value]
_COUNTED = [Tag.BYTES.value, Tag.STRING.value, Tag.SYMBOL.value, Tag.EXECUTABLE_TAG.value]


def address_size(kind: Expr) -> Expr:
    """The size of an SCAddress; 0 for an unknown kind."""
    return lift([4 * count for count in _ADDRESS_WORDS]).at(kind + 1)


def after_executable(at: Cursor) -> Cursor:
    """The end of a ContractExecutable: a WASM hash, the asset contract, or an owner's address and a tag."""
    kind = at.word()
    tag = at + 4 + address_size((at + 4).word())
    sizes = [(kind.eq(0), 36), (kind.eq(1), 4)]
    return at + choose(sizes, at.distance_to(tag + 4 + padded(tag.word())))


def value_size(at: Cursor) -> Expr:
    """The size of the value at the cursor. It reaches past the buffer's end if the bytes are no SCVal."""
    if at.is_skipped:
        return lift(0)
    end = once_if(at.matters, lambda data: value_ends(data).at(1), _whole_words(at))
    return when(end.eq(0), _TOO_LONG, (end - 1) * 4)


def split_values(at: Cursor, count: Expr, together: int = 1) -> Expr:
    """The first `count` runs of `together` values each, as an array. It is shorter if the bytes hold fewer."""

    def split(data: Expr) -> Expr:
        ends = value_ends(data)
        if together > 1:
            ends = array_filter(
                lambda _, place: call("modulo", place, together).eq(0), ends, call("arrayEnumerate", ends)
            )
        return _cut(data, ends)

    return call("arraySlice", once_if(count > 0, split, _whole_words(at)), 1, count)


def split_tokens(data: Expr) -> Expr:
    """The bytes of each token, as far as they are sound. A regular expression is quicker for the usual ones."""

    def by_links(data: Expr) -> Expr:
        links = _tokens(_words(data)).field(1)
        limit = length(links) + 1
        return _cut(data, array_filter(lambda end: all_of(end > 1, end <= limit), _chain(links)))

    usual = array_map(lambda token: call("unhex", token), call("extractAll", call("hex", data), _usual_token()))
    is_usual = length(call("arrayStringConcat", usual)).eq(length(data))
    return when(is_usual, usual, once_if(~is_usual, by_links, _whole_words(Cursor(data))))


def _usual_token() -> str:
    """In hex. Where its matches add up to all the bytes, they stand back to back."""

    def one_of(cases: Iterable[tuple[Iterable[int], str]]) -> str:
        return "000000(?:" + "|".join(f"(?:{'|'.join(f'{n:02X}' for n in words)}){rest}" for words, rest in cases) + ")"

    def skipping(count: int) -> str:
        return f"[0-F]{{{8 * count}}}"

    counted = one_of(
        (range(max(4 * count - 3, 0), 4 * count + 1), skipping(count)) for count in range(_USUAL_WORDS + 1)
    )
    address = one_of(([kind], skipping(count - 1)) for kind, count in enumerate(_ADDRESS_WORDS))
    fixed = [(tags, skipping(count)) for count, tags in _PAYLOAD_WORDS.items()]
    lists = [Tag.VEC, Tag.MAP], f"00000001{skipping(1)}"
    return one_of([*fixed, lists, (_COUNTED, counted), ([Tag.ADDRESS], address)])


def _cut(data: Expr, ends: Expr) -> Expr:
    """The pieces of `data` that end before these places of words. A lambda would copy all of it for each piece."""
    ranges = array_map(
        lambda start, end: call("tuple", start, call("toUInt32", end - start)), shifted(ends, -1, 1), ends
    )
    # As a FixedString, a word would lose its trailing zeros.
    words = array_map(lambda word: call("concat", word, ""), call("reinterpret", data, "Array(FixedString(4))"))
    return call("arrayReduceInRanges", "groupConcat", ranges, words)


def is_measured(size: Expr) -> bool:
    """Whether a size rests on `value_size` or `split_values`, whose every use reads all the rest of the buffer."""
    return any(isinstance(node, Call) and node.function == "arrayCumSumNonNegative" for node in parts_of(size))


def _whole_words(at: Cursor) -> Expr:
    rest = at.followed().rest()
    return call("left", rest, call("bitAnd", length(rest), _TOO_LONG - 4))


def value_ends(data: Expr) -> Expr:
    """For each of the values that stand back to back in `data`, the place of the word after it, from 1."""
    tokens = _tokens(_words(data))
    starts = _chain(tokens.field(1))
    growth = gather(tokens.field(2), starts)
    # A token ends a value if it has no children, and no earlier token still waits for one.
    awaited = shifted(call("arrayCumSumNonNegative", growth), -1)
    limit = length(tokens) + 1
    return array_filter(
        lambda end, own, earlier: all_of(own + earlier < 0, end > 0, end <= limit), shifted(starts, 1), growth, awaited
    )


def _words(data: Expr) -> Expr:
    return array_map(lambda word: call("byteSwap", word), call("reinterpret", data, "Array(UInt32)"))


def _chain(links: Expr) -> Expr:
    """The places 1, links[1], links[links[1]] and so on, and zeros once they leave the array.

    Each round doubles both the places found and the reach of a link.
    """

    def unless_ended(found: Expr, places: Expr) -> Expr:
        return call("arrayResize", places, length(places) * found.at(-1).ne(0))

    def double(state: Expr, _: Expr) -> Expr:
        leaps, found = state.field(1), state.field(2)
        longer = call("arrayConcat", found, gather(leaps, unless_ended(found, found)))
        return call("tuple", gather(leaps, unless_ended(longer, leaps)), longer)

    rounds = call("range", call("toUInt8", call("ceil", call("log2", length(links) + 1))))
    return array_fold(double, rounds, call("tuple", links, call("array", call("toInt64", 1)))).field(2)


def _tokens(words: Expr) -> Expr:
    """For each word: (the place after the token that would start there, the number of its children less one)."""
    places, seconds = call("arrayEnumerate", words), shifted(words, 1)
    # An instance's flag comes after its executable, whose longest form is an address and a counted tag.
    labels = array_map(lambda place, kind: place + 2 + lift(_ADDRESS_WORDS).at(kind + 1), places, shifted(words, 2))

    def flag_place(place: Expr, tag: Expr, kind: Expr, label: Expr, label_size: Expr) -> Expr:
        sizes = [(tag.ne(Tag.INSTANCE.value), place + 1), (kind.eq(0), place + 10), (kind.eq(1), place + 2)]
        return choose(sizes, label + call("intDiv", label_size + 7, 4))

    def token(place: Expr, tag: Expr, second: Expr, flag_at: Expr, flag: Expr, count: Expr) -> Expr:
        is_container = tag.is_in(CONTAINERS)
        fixed = call("transform", tag, list(_FIXED_WORDS), list(_FIXED_WORDS.values()), _TOO_LONG)
        cases = [
            (is_container, flag_at + 1 + flag.ne(0)),
            (tag.is_in(_COUNTED), place + call("intDiv", second + 11, 4)),
            (
                all_of(tag.eq(Tag.ADDRESS.value), second < len(ADDRESS_KINDS)),
                place + 1 + lift(_ADDRESS_WORDS).at(second + 1),
            ),
        ]
        children = count * all_of(is_container, flag.ne(0)) * (tag.ne(Tag.VEC.value) + 1)
        return call("tuple", call("toInt64", choose(cases, place + fixed)), children - 1)

    flags = array_map(flag_place, places, words, seconds, labels, gather(words, labels))
    return array_map(token, places, words, seconds, flags, gather(words, flags), gather(seconds, flags))
