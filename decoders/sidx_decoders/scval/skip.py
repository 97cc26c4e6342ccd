"""The size of an SCVal of any shape, found without recursion."""

from sidx_decoders.scval.wire import Cursor, Tag, padded
from sidx_decoders.sql.expr import Expr, all_of, array_fold, call, choose, length, lift, when
from sidx_decoders.strkey import ADDRESS_KINDS

_PAYLOAD_SIZES = {
    0: [Tag.VOID, Tag.INSTANCE_KEY],
    4: [Tag.BOOL, Tag.U32, Tag.I32],
    8: [Tag.ERROR, Tag.U64, Tag.I64, Tag.TIMEPOINT, Tag.DURATION, Tag.NONCE_KEY],
    16: [Tag.U128, Tag.I128],
    32: [Tag.U256, Tag.I256],
}
_FIXED_SIZES = [next((4 + size for size, tags in _PAYLOAD_SIZES.items() if tag in tags), 0) for tag in Tag]
_CONTAINERS = [Tag.VEC.value, Tag.MAP.value, Tag.INSTANCE.value]
_TOO_LONG = 2**40


def address_size(kind: Expr) -> Expr:
    """The size of an SCAddress; 0 for an unknown kind."""
    return lift([each.key_offset + 32 for each in ADDRESS_KINDS]).at(kind + 1)


def after_executable(at: Cursor) -> Cursor:
    """The end of a ContractExecutable: a WASM hash, the asset contract, or an owner's address and a tag."""
    kind = at.word()
    tag = at + 4 + address_size((at + 4).word())
    sizes = [(kind.eq(0), 36), (kind.eq(1), 4)]
    return at + choose(sizes, at.distance_to(tag + 4 + padded(tag.word())))


def value_size(at: Cursor) -> Expr:
    """Past the buffer's end if the bytes are no SCVal."""
    rest = at.followed().rest()
    # Every value takes at least four bytes, so the buffer bounds the loop, whatever counts the bytes claim.
    tokens = when(at.word().is_in(_CONTAINERS), call("intDiv", length(rest), 4), 1)
    initial = call("tuple", rest, call("toInt64", 1), call("toInt64", 0))
    state = array_fold(_skip_token, call("range", when(at.matters, tokens, 0)), initial)
    return when(state.field(2).eq(0), state.field(3), _TOO_LONG)


def _skip_token(state: Expr, _: Expr) -> Expr:
    """Step over one value's own bytes, and add its children to those pending.

    The unread bytes travel in the state, because a captured buffer would be copied for all steps at once.
    """
    rest, pending, consumed = (state.field(number) for number in (1, 2, 3))
    size, children = _token(Cursor(rest))
    left = call("toInt64", pending + children - 1)
    unread = when(left.eq(0), "", call("substring", rest, size + 1))
    return when(pending.eq(0), state, call("tuple", unread, left, call("toInt64", consumed + size)))


def _token(at: Cursor) -> tuple[Expr, Expr]:
    tag, second = at.word(), (at + 4).word()
    flag = at + call("toInt64", when(tag.eq(Tag.INSTANCE.value), after_executable(at + 4).offset, 4))
    is_container = tag.is_in(_CONTAINERS)
    is_filled = all_of(is_container, flag.word().ne(0))
    is_counted = tag.is_in(each.value for each in (Tag.BYTES, Tag.STRING, Tag.SYMBOL, Tag.EXECUTABLE_TAG))
    cases = [
        (is_container, flag.offset + when(is_filled, 8, 4)),
        (is_counted, padded(second) + 8),
        (all_of(tag.eq(Tag.ADDRESS.value), second < len(ADDRESS_KINDS)), address_size(second) + 4),
        (lift(_FIXED_SIZES).at(tag + 1).ne(0), lift(_FIXED_SIZES).at(tag + 1)),
    ]
    size = choose([(condition, call("toInt64", value)) for condition, value in cases], call("toInt64", _TOO_LONG))
    return size, when(is_filled, (flag + 4).word() * when(tag.eq(Tag.VEC.value), 1, 2), 0)
