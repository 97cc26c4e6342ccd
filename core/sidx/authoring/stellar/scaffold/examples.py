"""Synthetic events and calls of a declared kind. No two fields of one hold the same value, so that a swap shows."""

from itertools import count

from stellar_sdk import xdr

from sidx.authoring.scaffold.kinds import Choice, Collection, Field, Keyed, Kind, Positional, Scalar, Tagged, members
from sidx.authoring.stellar.scaffold.events import EventKind, Form
from sidx.testing import builders as b
from sidx.testing.builders.values import seeded_bytes
from sidx_decoders.stellar.scval import columns
from sidx_decoders.stellar.scval.columns import is_symbol

_MOST_VARIANTS = 16


def example_events(event: EventKind, emitter: str) -> list[b.Effect]:
    """One for each alternative of the event's widest choice."""
    variants = max(_variants(field.kind) for field in (*event.topics, event.data))
    return [_Example(variant).event(event, emitter) for variant in range(min(variants, _MOST_VARIANTS))]


def _variants(kind: Kind) -> int:
    inner = [_variants(field.kind) for field in members(kind)]
    return sum(inner) if isinstance(kind, Choice | Tagged) else max(inner, default=1)


class _Example:
    def __init__(self, variant: int) -> None:
        self._variant = variant
        self._numbers = count(100 * variant + 1)

    def event(self, event: EventKind, emitter: str) -> b.Effect:
        prefix = [(b.sym if name.is_symbol else b.string)(name.text) for name in event.prefix]
        *topics, data = self._values((*event.topics, event.data), self._variant)
        if event.form is Form.CALL:
            return b.invocation(emitter, event.prefix[0].text, *topics, returns=data)
        return b.event(emitter, *prefix, *topics, data=data)

    def _values(self, fields: tuple[Field, ...], variant: int) -> list[xdr.SCVal]:
        return [self._value(field.kind, variant) for field in fields]

    def _value(self, kind: Kind, variant: int) -> xdr.SCVal:
        match kind:
            case Scalar():
                return _scalar(kind, next(self._numbers))
            case Positional(fields):
                return b.val(kind.as_sent(self._values(fields, variant))[0])
            case Keyed(fields):
                keys = [xdr.SCVal.from_xdr_bytes(field.key) if field.key else _name(field.name) for field in fields]
                return b.val(dict(zip(keys, self._values(fields, variant), strict=True)))
            case Collection((item,)):
                return b.val(self._values((item, item), variant))
            case Collection(entry):
                entries = xdr.SCMap([xdr.SCMapEntry(*self._values(entry, variant))])
                return xdr.SCVal(xdr.SCValType.SCV_MAP, map=entries)
            case Choice(arms):
                arm, inner = _pick(arms, variant % _variants(kind))
                return self._value(arm.kind, inner)
            case Tagged(cases):
                case, inner = _pick(cases, variant % _variants(kind))
                return b.val([_name(case.name), *self._values(members(case.kind), inner)])
        return b.void()


def _pick(arms: tuple[Field, ...], variant: int) -> tuple[Field, int]:
    """The arm that a variant falls in, and its number there."""
    own = _variants(arms[0].kind)
    return (arms[0], variant) if variant < own else _pick(arms[1:], variant - own)


def _name(text: str) -> xdr.SCVal:
    return b.sym(text) if is_symbol(text) else b.string(text)


def _scalar(kind: Scalar, number: int) -> xdr.SCVal:
    number = number if kind.example is None else kind.example
    match kind.column:
        case columns.Address:
            return b.address(b.account(number))
        case columns.Bool:
            return b.val(number % 2 == 1)
        case columns.Bytes:
            size = 4 if kind.size is None else kind.size
            return b.val((seeded_bytes(number) * (size // 32 + 1))[:size])
        case columns.Error:
            error = xdr.SCError(xdr.SCErrorType.SCE_CONTRACT, contract_code=xdr.Uint32(number))
            return xdr.SCVal(xdr.SCValType.SCV_ERROR, error=error)
        case columns.String:
            return b.string(f"text {number}")
        case columns.Symbol | columns.Xdr:
            return b.sym(f"symbol_{number}")
    integer: xdr.SCVal = getattr(b, kind.column.__name__.lower())(number)
    return integer
