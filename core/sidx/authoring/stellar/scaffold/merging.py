"""Makes one kind of several that the bytes may not tell apart: types of one name, and events of one shape."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

from sidx.authoring.scaffold.kinds import (
    Choice,
    Collection,
    Field,
    Keyed,
    Kind,
    Positional,
    Scalar,
    Tagged,
    grouped,
    members,
)
from sidx.authoring.stellar.scaffold.events import RAW, VOID, EventKind
from sidx_decoders.stellar.scval.columns import String, Symbol


def merged_events(events: Sequence[EventKind], pairs: Iterable[tuple[EventKind, EventKind]]) -> list[EventKind]:
    """The events, with one for each set that the pairs link."""
    linked = {event: frozenset([event]) for event in events}
    for first, second in pairs:
        together = linked[first] | linked[second]
        linked |= dict.fromkeys(together, together)
    return [_merged(alike) if len(alike) > 1 else alike[0] for alike in grouped(events, linked.__getitem__).values()]


def _merged(events: Sequence[EventKind]) -> EventKind:
    """An event that admits all of these, which have as many topics. It claims no name that only some of them have."""
    columns = zip(*(event.prefix for event in events), strict=False)
    prefix = tuple(names[0] for names in takewhile(lambda names: len(set(names)) == 1, columns))
    topics = zip(*(_topics(event)[len(prefix) :] for event in events), strict=True)
    names = list(dict.fromkeys(event.name for event in events))
    name, doc = names[0], _joined(event.doc for event in events)
    if len(names) > 1:
        name = " ".join(each.text for each in prefix) or " or ".join(names)
        doc = f"One {' or '.join(names)} event, which cannot be told apart. {doc}"
    data, is_removed = _field([event.data for event in events]), any(event.is_removed for event in events)
    return EventKind(name, doc, prefix, tuple(map(_field, topics)), data, events[0].form, is_removed)


def _topics(event: EventKind) -> list[Field]:
    constants = [Field("", Scalar(Symbol if name.is_symbol else String)) for name in event.prefix]
    return [*constants, *event.topics]


def united(kinds: Iterable[Kind]) -> Kind:
    """A kind that admits them all."""
    first, *others = distinct = dict.fromkeys(kinds)
    if not others:
        return first
    families = grouped((arm for kind in distinct for arm in _arms(kind)), _family)
    if _family(RAW) in families:
        return RAW
    void = [Field("", VOID)] if families.pop(_family(VOID), None) else []
    if len(families) == 1:
        arms = [Field("", _alike(*families.values()))]
    else:
        arms = [Field(_label(alike[0]), _alike(alike)) for alike in families.values()]
    return Choice((*arms, *void)) if len(arms + void) > 1 else arms[0].kind


def hides_its_order(kind: Kind) -> bool:
    """Whether a Vec may come in two orders that the types of its fields do not tell apart."""
    if not isinstance(kind, Positional) or len(kind.orders) < 2:
        return False
    types = [{_wire_type(arm) for arm in _arms(field.kind)} for field in kind.fields]
    return all(one & other or _wire_type(RAW) in one | other for one, other in zip(*kind.as_sent(types), strict=True))


def without_guesses(event: EventKind) -> EventKind:
    """Where the order of its data is hidden, each place gets the names of both fields that it may hold."""
    kind = event.data.kind
    return replace(event, data=Field("", _alike(_arms(kind)))) if hides_its_order(kind) else event


def _wire_type(kind: Kind) -> str:
    match kind:
        case Scalar(column):
            return column.__name__
        case Keyed() | Collection((_, _)):
            return "Map"
    return "Void" if kind == VOID else "Vec"


def _arms(kind: Kind) -> list[Kind]:
    if isinstance(kind, Positional):
        return [Positional(tuple(fields)) for fields in kind.as_sent(kind.fields)]
    return [inner for arm in kind.fields for inner in _arms(arm.kind)] if isinstance(kind, Choice) else [kind]


def _family(kind: Kind) -> str:
    """Kinds of one family can be united part by part."""
    if isinstance(kind, Positional | Collection):
        return f"{type(kind).__name__} of {len(kind.fields)}"
    return kind.column.__name__ if isinstance(kind, Scalar) else type(kind).__name__


def _label(kind: Kind) -> str:
    """The fields of a Map and the cases of a union have names of their own."""
    if isinstance(kind, Positional):
        return f"as {len(kind.fields)} items"
    return "" if isinstance(kind, Keyed | Tagged) else f"as {_wire_type(kind)}"


def _alike(kinds: Sequence[Kind]) -> Kind:
    first, parts = kinds[0], [members(kind) for kind in kinds]
    fields = [field for each in parts for field in each]
    match first:
        case Scalar():
            scalars = [kind for kind in kinds if isinstance(kind, Scalar)]
            size = first.size if all(each.size == first.size for each in scalars) else None
            return replace(first, size=size, doc=_joined(each.doc for each in scalars))
        case Positional() | Collection():
            return type(first)(tuple(map(_field, zip(*parts, strict=True))))
        case Keyed():
            by_key = grouped(fields, lambda field: (field.name, field.key)).values()
            return Keyed(tuple(_field(alike, is_in_all=len(alike) == len(kinds)) for alike in by_key))
        case Tagged():
            cases = grouped(fields, lambda case: (case.name, len(members(case.kind))))
            return Tagged(tuple(map(_field, cases.values())), Symbol)
    return first


def _field(alike: Sequence[Field], is_in_all: bool = True) -> Field:
    name = _joined((field.name for field in alike), " or ")
    may_be_absent = not is_in_all or any(field.may_be_absent for field in alike)
    kind, doc = united(field.kind for field in alike), _joined(field.doc for field in alike)
    return Field(name, kind, doc, may_be_absent, alike[0].key)


def _joined(texts: Iterable[str], separator: str = " Or: ") -> str:
    return separator.join(dict.fromkeys(filter(None, texts)))
