"""EVM chains in SQL: the lake's tables as inputs, the helpers of a plugin's own SQL, and the names in printed SQL."""

from collections.abc import Callable
from functools import cache, partial

from sidx_decoders.evm.columns import TYPES, WORD, as_hex
from sidx_decoders.evm.inputs import SELECTOR, TOPIC_COLUMNS
from sidx_decoders.patterns import Cursor
from sidx_decoders.sql.expr import NULL, TRUE, Expr, Function, Literal, all_of, call, cast, length, lift, name, when
from sidx_decoders.sql.vocabulary import InputTable, Vocabulary


@cache
def vocabulary(event: int, top_level_call: int, invocation: int) -> Vocabulary:
    """The arguments are the numbers of the three kinds of input."""
    inputs = {event: _logs(), top_level_call: _transactions(), invocation: _traces()}
    return Vocabulary(inputs, helpers(), _shorthands, _as_unhexed)


def helpers() -> dict[str, Callable[[], Expr]]:
    return {f"abi_{each}": partial(_helper, each) for each in ("address", "bool", "bytes32", "int256", "uint256")}


def _columns(count: Expr, topics: list[Expr], body: Expr, returned: Expr) -> dict[str, Expr]:
    columns = dict.fromkeys([*TOPIC_COLUMNS, "later_topics_xdr"], lift("")) | dict(
        zip(TOPIC_COLUMNS, topics, strict=False)
    )
    return {"topic_count": count, **columns, "body_xdr": body, "before_xdr": returned}


def _logs() -> InputTable:
    topics, count = [name(f"topic_{number}_bytes") for number in range(len(TOPIC_COLUMNS))], name("topic_count")
    together = call("arraySlice", call("array", *(cast(topic, "String") for topic in topics)), 1, count)
    columns = _columns(count, topics, name("data_bytes"), lift(""))
    return InputTable("_evm_logs", TRUE, name("event_index"), columns, together)


def _calls(table: str, condition: Expr, place: Expr, caller: Expr, value: Expr, returned: Expr) -> InputTable:
    data = Cursor(name("input_bytes"))
    topics = [
        data.take(SELECTOR),
        call("leftPad", call("unhex", call("substring", cast(caller, "String"), 3)), WORD, b"\0"),
        # As text, since a FixedString loses its last zeros where it is united with one.
        call("substring", call("reverse", call("reinterpretAsFixedString", value)), 1, WORD),
    ]
    columns = _columns(call("toUInt8", len(topics)), topics, (data + SELECTOR).rest(), returned)
    return InputTable(table, condition, place, columns, call("array", topics[0]))


def _transactions() -> InputTable:
    """One whose old receipt does not tell the outcome has no topics, so that no parser fits it."""
    success, place = name("success"), call("toUInt32", 0)
    parts = name("from_address"), name("value"), lift("")
    table = _calls("_evm_transactions", call("ifNull", success, True), place, *parts)
    count = when(call("isNull", success), 0, table.columns["topic_count"])
    return table._replace(columns={**table.columns, "topic_count": count})


def _traces() -> InputTable:
    """A delegate call runs a contract's code as another contract, and so is no call of it."""
    is_call = all_of(name("action_type").eq("call"), name("action_call_type").is_in(["call", "static_call"]))
    parts = map(name, ["action_from", "action_value", "output_bytes"])
    return _calls("_evm_traces", all_of(is_call, ~name("is_undone")), name("trace_index"), *parts)


@cache
def _helper(abi_type: str) -> Function:
    """The word at a place, from 0, of `0x` hex. NULL if there is none, or if it is no value of the type."""

    def read(text: Expr, place: Expr) -> Expr:
        start = call("ifNull", call("accurateCastOrNull", place, "UInt32"), 2**32) * (2 * WORD) + 3
        word = call("unhex", call("substring", cast(call("ifNull", text, ""), "String"), start, 2 * WORD))
        column = TYPES[abi_type]()
        found, raw = column.read(Cursor(word))
        return when(all_of(length(word).eq(WORD), found.fits), column.finish(raw), NULL)

    return Function.of(read)


@cache
def _shorthands() -> dict[str, Function]:
    """`at` is an offset in bytes, from 0."""

    def integer(sql_type: str, size: int) -> Callable[..., Expr]:
        return lambda data, at: Cursor(data, at).integer(sql_type, size)

    functions: dict[str, Callable[..., Expr]] = {"hex": as_hex}
    for size in (2, 4, 8, 16, 32):
        functions |= {f"{kind}{8 * size}".lower(): integer(f"{kind}{8 * size}", size) for kind in ("UInt", "Int")}
    return {f"sidx_{label}": Function.of(function) for label, function in functions.items()}


def _as_unhexed(constant: Literal) -> Expr | None:
    """Hashes and selectors are known by their hex."""
    return call("unhex", constant.value.hex()) if isinstance(constant.value, bytes) and constant.value else None
