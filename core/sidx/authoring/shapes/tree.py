"""The types of SCVals as trees, in the words of the plugin language."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from stellar_sdk import xdr

from sidx_decoders.scval import columns
from sidx_decoders.scval.columns import is_symbol

_KINDS = {
    int(vars(column)["tag"]): name
    for name, column in vars(columns).items()
    if isinstance(column, type) and "tag" in vars(column)
} | {int(xdr.SCValType.SCV_VOID): "Void"}
_DEEPEST = 12
_LONGEST_TUPLE = 16


@dataclass(frozen=True)
class Node:
    """`kind` is a column class (`I128`, `Address`, `Xdr`, …), `Void`, or one of these:

    `Vec` has an item for each position, and `Map` one for each of its Symbol `keys`. `Each` has the one shape of its
    items, and `Entries` those of its keys and its values. `OrVoid` has the shape that it is when it is not Void.
    A Symbol or String with `text` is a constant: one of the topics that name an event.
    """

    kind: str
    items: tuple["Node", ...] = ()
    keys: tuple[str, ...] = ()
    text: str | None = None

    def __str__(self) -> str:
        items = ", ".join(map(str, self.items))
        if self.text is not None:
            return repr(self.text) if self.kind == "Symbol" else f"Str({self.text!r})"
        if self.kind == "Map":
            return "{" + ", ".join(f"{key!r}: {item}" for key, item in zip(self.keys, self.items, strict=True)) + "}"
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
    names = [name for entry in entries if entry.key.sym and (name := text_of(entry.key))]
    if len(set(names)) == len(entries):
        return Node("Map", values, tuple(names))
    keys = [node_of(entry.key, depth) for entry in entries]
    return Node("Entries", (_common(keys) or XDR, _common(values) or XDR))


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
