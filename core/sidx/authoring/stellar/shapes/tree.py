"""The patterns that SCVals have: those of the plugin language, with bare types in the place of columns."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from stellar_sdk import Address, scval, xdr

from sidx_decoders.patterns import Pattern, PatternError
from sidx_decoders.patterns.combinators import Shape
from sidx_decoders.stellar.scval.columns import TYPES, Xdr, is_symbol
from sidx_decoders.stellar.scval.containers import VOID, Const, Each, Entries, Map, Str, Vec, as_key
from sidx_decoders.stellar.scval.patterns import OrVoid

XDR = Xdr()
BARE: dict[int, Pattern] = {tag: column() for tag, column in TYPES.items()} | {xdr.SCValType.SCV_VOID: VOID}
"""By tag. Each exists once, so that `is` compares them."""

DEEPEST = 12
_LONGEST_TUPLE = 16
_LONGEST_FIELD_KEY = 60


@lru_cache(maxsize=2**14)
def parse(data: bytes) -> xdr.SCVal | None:
    """None for what the SDK cannot read, such as a value nested beyond its limit."""
    try:
        return xdr.SCVal.from_xdr_bytes(data)
    except (ValueError, EOFError, RecursionError):
        return None


def text_of(value: xdr.SCVal | None) -> str | None:
    """That of a valid Symbol, or of a String that is UTF-8. A parser can name no other."""
    if value and value.sym:
        text = value.sym.sc_symbol.decode("latin-1")
        return text if is_symbol(text) else None
    try:
        return value.str.sc_string.decode() if value and value.str else None
    except UnicodeDecodeError:
        return None


def pattern_of(value: xdr.SCVal | None, depth: int = 0) -> Pattern:
    if value is None or depth > DEEPEST:
        return XDR
    if value.vec is not None:
        items = [pattern_of(item, depth + 1) for item in value.vec.sc_vec]
        common = len(items) > _LONGEST_TUPLE and _common(items)
        return Each(common) if common else Vec(items)
    if value.map is not None:
        entries = value.map.sc_map
        values = [pattern_of(entry.val, depth + 1) for entry in entries]
        if (names := field_keys(entries)) is not None:
            return Map(dict(zip(names, values, strict=True)))
        return Entries(_common(pattern_of(entry.key, depth + 1) for entry in entries) or XDR, _common(values) or XDR)
    return BARE.get(value.type, XDR)


def field_keys(entries: Sequence[xdr.SCMapEntry]) -> list[Const] | None:
    """The keys, if they name fields and are no data: Symbols, or other short constants whose values differ in type."""
    are_symbols = all(entry.key.sym for entry in entries)
    if not are_symbols and len({entry.val.type for entry in entries} - {xdr.SCValType.SCV_VOID}) < 2:
        return None
    keys = {
        key.data: key
        for entry in entries
        if (key := key_of(entry.key))
        and len(key.to_source()) <= _LONGEST_FIELD_KEY
        and all(word and is_symbol(word) for word in words_of(entry.key))
    }
    return list(keys.values()) if len(keys) == len(entries) else None


def key_of(value: xdr.SCVal | None) -> Const | None:
    """The constant for a value, as a dict's key; None if a parser cannot name it."""
    try:
        return as_key(_literal(value, 0)) if value else None
    except PatternError:
        return None


def _literal(value: xdr.SCVal, depth: int) -> Shape:
    if depth > DEEPEST or value.error or (value.type not in BARE and not (value.vec or value.map)):
        raise PatternError("expected a constant")
    if value.vec:
        return tuple(_literal(item, depth + 1) for item in value.vec.sc_vec)
    if value.map:
        return Const({_literal(each.key, depth + 1): _literal(each.val, depth + 1) for each in value.map.sc_map})
    if (text := text_of(value)) is not None:
        return text if value.sym else Str(text)
    return None if BARE[value.type] is VOID else Const(TYPES[value.type], _plain(value))


def _plain(value: xdr.SCVal) -> Any:
    plain = value.sym.sc_symbol if value.sym else scval.to_native(value)
    return plain.address if isinstance(plain, Address) else plain


def words_of(value: xdr.SCVal | None) -> tuple[str, ...]:
    """The texts and numbers in a value that has a constant."""
    if value and value.vec:
        return tuple(word for item in value.vec.sc_vec for word in words_of(item))
    if value and value.map:
        return tuple(word for each in value.map.sc_map for word in words_of(each.key) + words_of(each.val))
    if (text := text_of(value)) is not None:
        return (text,)
    return ("none" if value is None or BARE[value.type] is VOID else str(_plain(value)),)


def parts_of(pattern: Pattern) -> Sequence[Pattern]:
    match pattern:
        case Each() | Entries():
            return pattern.rest.parts
        case Vec():
            return pattern.items.fixed
        case Map():
            return list(pattern.entries.values())
    return ()


def unite(one: Pattern, other: Pattern) -> Pattern | None:
    """The pattern of both, where they differ only in the lengths of lists or by Void."""
    if one is other or (one.literals and one.literals == other.literals):
        return one
    if VOID in (arms := one.alternatives + other.alternatives):
        inner = _common(arm for arm in arms if arm is not VOID)
        return inner and OrVoid(inner)
    mine, theirs = parts_of(one), parts_of(other)
    match one, other:
        case Vec(), Vec() if type(one) is type(other) is Vec and len(mine) == len(theirs):
            items = unite_each(mine, theirs)
            return None if items is None else Vec(items)
        case Vec(), Vec():
            item = _common([*mine, *theirs])
            return item and Each(item)
        case Map(entries=keys), Map(entries=others) if [key.data for key in keys] == [key.data for key in others]:
            values = unite_each(mine, theirs)
            return None if values is None else Map(dict(zip(keys, values, strict=True)))
        case Entries(), Entries():
            parts = unite_each(mine, theirs)
            return None if parts is None else Entries(*parts)
        case (Map(), Entries()) | (Entries(), Map()) if not (mine and theirs):
            return one if mine else other
    return None


def unite_each(ones: Sequence[Pattern], others: Sequence[Pattern]) -> tuple[Pattern, ...] | None:
    united = tuple(pattern for pair in zip(ones, others, strict=False) if (pattern := unite(*pair)))
    return united if len(united) == len(ones) == len(others) else None


def _common(patterns: Iterable[Pattern]) -> Pattern | None:
    first, *others = patterns
    united: Pattern | None = first
    for other in others:
        united = united and unite(united, other)
    return united
