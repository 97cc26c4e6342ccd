"""Stellar in SQL: the lake's tables as inputs, the helpers of a plugin's own SQL, and the names in printed SQL."""

from collections.abc import Callable
from functools import cache, partial

from sidx_decoders.patterns import Column, Cursor, Match
from sidx_decoders.patterns.columns import Array
from sidx_decoders.sql.expr import (
    NULL,
    TRUE,
    Expr,
    Function,
    Literal,
    all_of,
    any_of,
    array_map,
    call,
    cast,
    gather,
    length,
    lift,
    name,
    when,
)
from sidx_decoders.sql.query import passed_on
from sidx_decoders.sql.vocabulary import InputTable, Vocabulary
from sidx_decoders.stellar import addresses
from sidx_decoders.stellar.scval import columns
from sidx_decoders.stellar.scval.as_json import as_json
from sidx_decoders.stellar.scval.containers import Each
from sidx_decoders.stellar.scval.lists import split_entries
from sidx_decoders.stellar.scval.skip import address_size, split_values, value_ends, value_size
from sidx_decoders.stellar.scval.topics import TOPIC_COLUMNS
from sidx_decoders.stellar.scval.wire import Tag, words

_INTEGERS = [columns.U32(), columns.I32(), columns.U64(), columns.I64()]
_INTEGERS += [columns.U128(), columns.I128(), columns.U256(), columns.I256()]
_OTHER_SCALARS = [columns.Bool(), columns.Timepoint(), columns.Duration()]
_OTHER_SCALARS += [columns.Bytes(), columns.String(), columns.Symbol(), columns.Address()]


@cache
def vocabulary(passphrase: str) -> Vocabulary:
    return Vocabulary(dict(enumerate(_inputs())), helpers(passphrase), _shorthands, _as_symbol)


@cache
def helpers(passphrase: str | Expr) -> dict[str, Callable[[], Expr]]:
    functions: dict[str, Callable[..., Expr]] = {
        "contract_address": lambda deployer, salt: addresses.contract_address(deployer, salt, passphrase),
        "asset_contract": lambda asset: addresses.asset_contract(asset, passphrase),
        "scval_field": _field,
        "scval_json": lambda xdr: array_map(as_json, call("array", xdr)).at(1),
        **{f"scval_{type(each).__name__.lower()}": _scalar(each) for each in [*_INTEGERS, *_OTHER_SCALARS]},
    }
    return {
        **{label: partial(_helper, each) for label, each in functions.items()},
        "scval_items": partial(_helper, _items, keeps_null=False),
        "network_id": partial(addresses.network_id, passphrase),
    }


def _inputs() -> list[InputTable]:
    def one_topic(topic: Expr, body: str, before: Expr) -> dict[str, Expr]:
        topics = dict.fromkeys(TOPIC_COLUMNS, lift("")) | {TOPIC_COLUMNS[0]: topic}
        return {"topic_count": call("toUInt32", 1), **topics, "body_xdr": name(body), "before_xdr": before}

    event = passed_on("topic_count", *TOPIC_COLUMNS, "body_xdr") | {"before_xdr": lift("")}
    top_call = one_topic(_symbol(name("function")), "args_xdr", lift(""))
    caller = cast(name("caller"), "Nullable(String)")
    invocation = one_topic(_symbol(name("function")), "args_xdr", name("result_xdr")) | {
        "topic_count": call("toUInt32", call("isNotNull", caller) + 1),
        TOPIC_COLUMNS[1]: call("ifNull", call("concat", words(Tag.ADDRESS, 1), addresses.address_key(caller)), ""),
    }
    change = one_topic(name("key_xdr"), "after_xdr", name("before_xdr"))
    first = call("toString", name(TOPIC_COLUMNS[0]))
    leading = call("arraySlice", call("array", first, *map(name, TOPIC_COLUMNS[1:4])), 1, name("topic_count"))
    topics = call("arrayConcat", leading, _later_topics())
    return [
        InputTable("_soroban_events", ~name("is_system"), name("event_index"), event, topics),
        InputTable("_contract_calls", name("successful"), call("toUInt32", 0), top_call, call("array", first)),
        InputTable("_contract_storage", TRUE, name("change_index"), change, call("array", first)),
        InputTable(
            "_contract_invocations",
            name("successful"),
            name("invocation_index"),
            invocation,
            leading,
            emitted=name("event_indexes"),
        ),
    ]


def _later_topics() -> Expr:
    """Put together from words, since a lambda that read the whole string would copy it for each topic."""
    sizes = name("later_topic_sizes")
    ranges = array_map(
        lambda size, end: call("tuple", call("intDiv", end - size, 4) + 1, call("intDiv", size, 4)),
        sizes,
        call("arrayCumSum", sizes),
    )
    pieces = call("reinterpret", name(TOPIC_COLUMNS[-1]), "Array(FixedString(4))")
    return call("arrayReduceInRanges", "groupConcat", ranges, array_map(lambda word: call("concat", word, ""), pieces))


def _symbol(text: Expr) -> Expr:
    padding = call("repeat", b"\0", call("bitAnd", lift(64) - length(text), 3))
    return call("concat", words(Tag.SYMBOL) + bytes(3), call("char", length(text)), text, padding)


@cache
def _helper(function: Callable[..., Expr], keeps_null: bool = True) -> Function:
    """It takes any kind of text, and gives NULL for NULL."""
    names = [f"_argument_{number}" for number in range(function.__code__.co_argcount)]
    value = function(*(cast(call("ifNull", name(each), ""), "String") for each in names))
    is_null = any_of(*(call("isNull", name(each)) for each in names))
    return Function(names, when(is_null, NULL, value) if keeps_null else value)


def _scalar(column: Column) -> Callable[[Expr], Expr]:
    def read(xdr: Expr) -> Expr:
        found, raw = column.read(Cursor(xdr))
        return when(found.fills_buffer, column.finish(raw), NULL)

    return read


class _Parts:
    values = Array(columns.Xdr())


def _items(xdr: Expr) -> Expr:
    found = Each(_Parts.values).match(Cursor(xdr))
    return when(found.fills_buffer, found.values[_Parts.values].expr, [])


def _field(xdr: Expr, key: Expr) -> Expr:
    header = Match(Cursor(xdr)).expecting(words(Tag.MAP, 1))
    found, keys, items = split_entries(header.end.only_if(header.fits))
    place = call("indexOf", array_map(_scalar(columns.Symbol()), keys), key)
    return when(all_of(header.then(found).fills_buffer, place > 0), items.at(place), NULL)


@cache
def _shorthands() -> dict[str, Function]:
    """`at` is an offset in bytes, from 0. The prefix keeps them apart from the functions of a server's users."""
    address = columns.Address()

    def integer(column: columns.Scalar) -> Callable[..., Expr]:
        return lambda xdr, at: column.read_payload(Cursor(xdr, at))[1]

    functions: dict[str, Callable[..., Expr]] = {
        "strkey": addresses.encode_strkey,
        "split_values": lambda xdr, at, count: split_values(Cursor(xdr, at), count),
        "split_pairs": lambda xdr, at, count: split_values(Cursor(xdr, at), count, together=2),
        "value_size": lambda xdr, at, is_wanted: value_size(Cursor(xdr, at, matters=is_wanted)),
        "value_ends": value_ends,
        "is_address": lambda xdr: address.match(Cursor(xdr)).fills_buffer,
        "has_address": lambda xdr, at: Match(Cursor(xdr), address.read_payload(Cursor(xdr, at))[0].checks[1:]).fits,
        "address": lambda xdr, at: address.read_payload(Cursor(xdr, at))[1],
        "address_size": lambda xdr, at: address_size(Cursor(xdr, at, 3).integer("UInt8", 1)),
        **{type(each).__name__.lower(): integer(each) for each in _INTEGERS},
        "symbol": _symbol,
        "gather": gather,
        "total_size": lambda items: length(call("arrayStringConcat", items)),
    }
    return {f"sidx_{label}": Function.of(function) for label, function in functions.items()}


def _as_symbol(constant: Literal) -> Expr | None:
    if not isinstance(data := constant.value, bytes):
        return None
    text = data[8:].rstrip(b"\0").decode("latin-1")
    return call("sidx_symbol", text) if columns.is_symbol(text) and columns.Symbol().encode(text) == data else None
