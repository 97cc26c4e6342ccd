"""What a contract keeps in storage, as far as the lake has seen it change."""

from dataclasses import dataclass

from stellar_sdk import xdr

from sidx.authoring.shapes.tree import key_of, parse, pattern_of, text_of
from sidx.authoring.shapes.values import spell_key
from sidx.database import quote
from sidx.store import Store
from sidx_decoders.patterns import Pattern
from sidx_decoders.stellar.scval.containers import Vec

MOST_KEYS = 100

_NAME = r"""multiIf(
    substring(key_xdr, 1, 4) IN ('\0\0\0\x0e', '\0\0\0\x0f'), key_xdr,
    startsWith(key_xdr, '\0\0\0\x10') AND substring(key_xdr, 13, 4) = '\0\0\0\x0f',
    substring(key_xdr, 1, 20 + reinterpretAsUInt8(substring(key_xdr, 20, 1))),
    substring(key_xdr, 1, 4)
)"""
"""The start of a key that says what it is for: a text, the case of an enum, or else a type."""


@dataclass(frozen=True)
class StorageShape:
    picture: str
    """The latest key and value, as a parser would spell them."""
    changes: int
    removals: int


def storage_shapes(db: Store, contract: str) -> tuple[list[StorageShape], int]:
    """Those that changed most often, and the number of all changes."""
    rows = db.rows(
        "SELECT argMax((key_xdr, if(after_xdr = '', before_xdr, after_xdr)), (ledger, tx_index, op_index)), "
        "count() AS changes, countIf(after_xdr = ''), sum(changes) OVER () "
        f"FROM contract_storage WHERE contract_id = {quote(contract)} "
        f"GROUP BY {_NAME} AS name ORDER BY changes DESC, name LIMIT {MOST_KEYS}",
        binary=True,
    )
    shapes = [StorageShape(_picture(*latest), changes, removals) for latest, changes, removals, _ in rows]
    return shapes, rows[0][-1] if rows else 0


def _picture(key_xdr: bytes, value_xdr: bytes) -> str:
    key, value = parse(key_xdr), parse(value_xdr)
    if value and value.instance:
        entries = value.instance.storage.sc_map if value.instance.storage else []
        return "instance({" + ", ".join(f"{spell_key(each.key)}: {pattern_of(each.val)}" for each in entries) + "})"
    shape = _named(key)
    if key and key.vec and type(shape) is Vec and key.vec.sc_vec and key.vec.sc_vec[0].sym:
        shape = Vec([_named(key.vec.sc_vec[0]), *shape.items.fixed[1:]])
    return f"storage({shape}, {pattern_of(value)})"


def _named(value: xdr.SCVal | None) -> Pattern:
    """A text as a constant, and anything else as its type."""
    return (text_of(value) is not None and key_of(value)) or pattern_of(value)
