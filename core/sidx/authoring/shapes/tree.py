"""The types of SCVals as trees, in the words of the plugin language."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from stellar_sdk import Address, scval, xdr

from sidx_decoders.stellar.scval import columns
from sidx_decoders.stellar.scval.columns import is_symbol

_KINDS = {
    int(vars(column)["tag"]): name
    for name, column in vars(columns).items()
    if isinstance(column, type) and "tag" in vars(column)
} | {int(xdr.SCValType.SCV_VOID): "Void"}
_DEEPEST = 12
_LONGEST_TUPLE = 16
_LONGEST_FIELD_KEY = 60


class Key(NamedTuple):
    """A constant, as a dict's key in a parser."""

    spelling: str
    words: tuple[str, ...]
    """Its texts and numbers."""
    imports: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Node:
    """`kind` is a column class (`I128`, `Address`, `Xdr`, …), `Void`, or one of these:

    `Vec` has an item for each position, and `Map` one for each of its `keys`. `Each` has the one shape of its
    items, and `Entries` those of its keys and its values. `OrVoid` has the shape that it is when it is not Void.
    A Symbol or String with `text` is a constant: one of the topics that name an event.
    """

    kind: str
    items: tuple["Node", ...] = ()
    keys: tuple[Key, ...] = ()
    text: str | None = None

    def __str__(self) -> str:
        items = ", ".join(map(str, self.items))
        if self.text is not None:
            return repr(self.text) if self.kind == "Symbol" else f"Str({self.text!r})"
        if self.kind == "Map":
            entries = zip(self.keys, self.items, strict=True)
            return "{" + ", ".join(f"{key.spelling}: {item}" for key, item in entries) + "}"
        return {"Vec": f"[{items}]", "Void": "None"}.get(self.kind, f"{self.kind}({items})" if items else self.kind)


VOID, XDR = Node("Void"), Node("Xdr")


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


def node_of(value: xdr.SCVal | None, depth: int = 0) -> Node:
    if value is None or depth > _DEEPEST:
        return XDR
    if value.vec is not None:
        return _vec_node(tuple(node_of(item, depth + 1) for item in value.vec.sc_vec))
    if value.map is not None:
        return _map_node(value.map.sc_map, depth + 1)
    return Node(_KINDS.get(int(value.type), "Xdr"))


def _vec_node(items: tuple[Node, ...]) -> Node:
    item = len(items) > _LONGEST_TUPLE and _common(items)
    return Node("Each", (item,)) if item else Node("Vec", items)


def _map_node(entries: list[xdr.SCMapEntry], depth: int) -> Node:
    values = tuple(node_of(entry.val, depth) for entry in entries)
    if (names := field_keys(entries)) is not None:
        return Node("Map", values, names)
    keys = [node_of(entry.key, depth) for entry in entries]
    return Node("Entries", (_common(keys) or XDR, _common(values) or XDR))


def field_keys(entries: Sequence[xdr.SCMapEntry]) -> tuple[Key, ...] | None:
    """The keys, if they name fields and are no data: Symbols, or other short constants whose values differ in type."""
    are_symbols = all(entry.key.sym for entry in entries)
    if not are_symbols and len({entry.val.type for entry in entries} - {xdr.SCValType.SCV_VOID}) < 2:
        return None
    keys = [key for entry in entries if (key := key_of(entry.key)) and _is_a_name(key)]
    return tuple(keys) if len(set(keys)) == len(entries) else None


def _is_a_name(key: Key) -> bool:
    is_short = len(key.spelling) <= _LONGEST_FIELD_KEY and all(word and is_symbol(word) for word in key.words)
    return is_short and key.imports.isdisjoint(["Address", "Bytes"])


def key_of(value: xdr.SCVal, depth: int = 0) -> Key | None:
    """None for a value that no constant spells."""
    kind = _KINDS.get(int(value.type))
    if depth > _DEEPEST:
        return None
    if value.vec is not None or value.map is not None:
        return _container_key(value, depth + 1)
    if kind in ("Symbol", "String"):
        if (text := text_of(value)) is None:
            return None
        return Key(repr(text), (text,)) if kind == "Symbol" else Key(f"Str({text!r})", (text,), frozenset(["Str"]))
    if kind in (None, "Error"):
        return None
    if (plain := scval.to_native(value)) is None:
        return Key("None", ("none",))
    plain = plain.address if isinstance(plain, Address) else plain
    return Key(f"Const({kind}, {plain!r})", (str(plain),), frozenset(["Const", str(kind)]))


def _container_key(value: xdr.SCVal, depth: int) -> Key | None:
    entries = value.map.sc_map if value.map else []
    items = value.vec.sc_vec if value.vec else [part for entry in entries for part in (entry.key, entry.val)]
    parts = [key for item in items if (key := key_of(item, depth))]
    if len(parts) < len(items):
        return None
    texts, words = [part.spelling for part in parts], tuple(word for part in parts for word in part.words)
    imports = frozenset[str]().union(*(part.imports for part in parts))
    if value.vec:
        return Key(f"({', '.join(texts)}{',' * (len(texts) == 1)})", words, imports)
    pairs = ", ".join(f"{key}: {item}" for key, item in zip(texts[::2], texts[1::2], strict=True))
    return Key(f"Const({{{pairs}}})", words, imports | {"Const"})


def unite(one: Node, other: Node) -> Node | None:
    """The shape of both, where they differ only in the lengths of lists or by Void."""
    if one == other:
        return one
    if VOID in (one, other) or "OrVoid" in (one.kind, other.kind):
        inner = _common(node.items[0] if node.kind == "OrVoid" else node for node in (one, other) if node != VOID)
        return inner and Node("OrVoid", (inner,))
    if one.items and (one.kind, one.keys, len(one.items)) == (other.kind, other.keys, len(other.items)):
        items = unite_each(one.items, other.items)
        return None if items is None else replace(one, items=items)
    if {one.kind, other.kind} <= {"Vec", "Each"}:
        item = _common(one.items + other.items)
        return item and Node("Each", (item,))
    if {one.kind, other.kind} == {"Map", "Entries"} and not (one.keys or other.keys):
        return one if one.items else other
    return None


def unite_each(ones: tuple[Node, ...], others: tuple[Node, ...]) -> tuple[Node, ...] | None:
    united = tuple(node for pair in zip(ones, others, strict=False) if (node := unite(*pair)))
    return united if len(united) == len(ones) == len(others) else None


def _common(nodes: Iterable[Node]) -> Node | None:
    first, *others = nodes
    united: Node | None = first
    for other in others:
        united = united and unite(united, other)
    return united
