"""SCVals as short text for people."""

from functools import partial
from itertools import takewhile

from stellar_sdk import Address, scval, xdr

from sidx.authoring.events import Event
from sidx.authoring.stellar.shapes.tree import BARE, DEEPEST, XDR, key_of, parse, text_of
from sidx.language.steps import Input, Step

MOST_ITEMS = 12
MOST_CHARACTERS = 140


def spell_event(event: Event) -> str:
    topics = [spell(parse(topic)) for topic in event.topics]
    if event.input in (Input.CALL, Input.INVOCATION):
        extras = [f"returns={spell(parse(event.before))}"] * bool(event.before) + [
            f"caller={each}" for each in topics[1:]
        ]
        arguments = spell(parse(event.body)).removeprefix("[").removesuffix("]")
        return f"{event.input.name.lower()}({', '.join(filter(None, [topics[0], arguments, *extras]))})"
    if not event.body:
        return f"removal({topics[0]}, before={spell(parse(event.before))})"
    if (body := parse(event.body)) and body.instance:
        return f"instance({spell(xdr.SCVal(xdr.SCValType.SCV_MAP, map=body.instance.storage or xdr.SCMap([])))})"
    if event.input is Input.STORAGE:
        return f"storage({topics[0]}, {spell(body)})"
    return f"event({', '.join([*topics, f'data={spell(body)}'])})"


def spell_key(value: xdr.SCVal) -> str:
    """As a parser writes it in a dict."""
    return _cut(key.to_source()) if (key := key_of(value)) else spell(value)


def spell(value: xdr.SCVal | None, depth: int = 0) -> str:
    if value is None or depth > DEEPEST:
        return "Xdr"
    inner = partial(spell, depth=depth + 1)
    if value.vec is not None:
        return f"[{_listed([inner(item) for item in value.vec.sc_vec[: MOST_ITEMS + 1]])}]"
    if value.map is not None:
        entries = value.map.sc_map[: MOST_ITEMS + 1]
        return "{" + _listed([f"{spell_key(entry.key)}: {inner(entry.val)}" for entry in entries]) + "}"
    if (text := text_of(value)) is not None:
        return repr(_cut(text)) if value.sym else f"Str({_cut(text)!r})"
    return _spell_plain(value)


def _spell_plain(value: xdr.SCVal) -> str:
    match value.sym.sc_symbol if value.sym else scval.to_native(value):
        case Address() as address:
            return address.address
        case bytes() as data:
            return _cut(f"0x{data.hex()}")
        case int() | None as plain:
            return str(plain)
    return str(BARE.get(value.type, XDR))


def _listed(items: list[str]) -> str:
    return ", ".join(items if len(items) <= MOST_ITEMS else [*items[:MOST_ITEMS], "…"])


def _cut(text: str) -> str:
    return text if len(text) <= MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]}…"


def spell_name(step: Step) -> str:
    """The constants that its topics start with."""
    topics = takewhile(lambda topic: topic.literals, step.topics.fixed)
    names = [", ".join(dict.fromkeys(map(_spell_literal, topic.literals or ()))) for topic in topics]
    name = " / ".join(names)
    return name.strip() or (repr(name) if names else "any")


def _spell_literal(literal: bytes) -> str:
    value = xdr.SCVal.from_xdr_bytes(literal)
    if value.type == xdr.SCValType.SCV_LEDGER_KEY_CONTRACT_INSTANCE:
        return "instance"
    return scval.from_address(value).address if value.address else str(scval.to_native(value))
