"""What a contract keeps in storage, as far as the lake has seen it change."""

from stellar_sdk import xdr

from sidx.authoring.matching import Matcher
from sidx.authoring.stellar.shapes.tree import key_of, parse, pattern_of, text_of, words_of
from sidx.authoring.stellar.shapes.values import spell_key
from sidx.authoring.toolkits import StorageShape
from sidx.database import quote
from sidx.language.steps import BEFORE, BODY, Input, Step
from sidx.store import Store
from sidx_decoders.patterns import Pattern
from sidx_decoders.patterns.combinators import ABSENT
from sidx_decoders.sql.expr import TRUE, Expr, all_of, any_of, call, name
from sidx_decoders.stellar.scval.containers import Instance, Vec
from sidx_decoders.stellar.scval.wire import words

MOST_KEYS = 100

_NAME = r"""multiIf(
    substring(key_xdr, 1, 4) IN ('\0\0\0\x0e', '\0\0\0\x0f'), key_xdr,
    startsWith(key_xdr, '\0\0\0\x10') AND substring(key_xdr, 13, 4) = '\0\0\0\x0f',
    substring(key_xdr, 1, 20 + reinterpretAsUInt8(substring(key_xdr, 20, 1))),
    substring(key_xdr, 1, 4)
)"""
"""The start of a key that says what it is for: a text, the case of an enum, or else a type."""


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


def seems_meant(matcher: Matcher, step: Step) -> Expr:
    """A member's instance, or an entry under the step's key, or one of that name which no other step is for."""
    has_past = BEFORE.ne("") if step.before and ABSENT not in step.before.alternatives else TRUE
    is_alike = all_of(BODY.eq("") if step.is_removal else BODY.ne(""), has_past)
    if isinstance(step.data, Instance):
        is_named = _holds_a_name(BODY, list(step.data.storage.entries))
        return all_of(is_alike, step.has_topics, any_of(matcher.scope.watched(step.emitters.role_names), is_named))
    is_claimed = any_of(*(other.has_topics for other in matcher.steps if other.input is Input.STORAGE))
    is_near = all_of(_holds_a_name(name("topic_0_xdr"), step.topics.fixed), ~is_claimed)
    return all_of(is_alike, any_of(step.has_topics, is_near))


def _holds_a_name(column: Expr, keys: list[Pattern]) -> Expr:
    """As a Symbol or a String, which both have their length before them."""
    heads = [key.items.fixed[0] if isinstance(key, Vec) and key.items.fixed else key for key in keys]
    values = [value for head in heads for literal in head.literals or () if (value := parse(literal))]
    names = [word.encode() for value in values if key_of(value) for word in words_of(value)[:1]]
    return any_of(*(call("position", column, words(len(each)) + each) > 0 for each in names))
