"""Hostile but legal variants of a fixture's operation: other values, other emitters, and code that changes midway."""

from dataclasses import replace
from functools import partial

from stellar_sdk import MuxedAccount, StrKey, scval, xdr

from sidx.testing import builders as b
from sidx.testing.builders.effects import Changes, Invocation

Type = xdr.SCValType

LARGEST = 64 * 1024
DEEPEST = 90
"""The host refuses a value of 100 levels, and a fixture's own take a few."""

# Hidden where no parser should look, so a row that holds one of them is false.
FORGED_ADDRESS, FORGED_NUMBER = b.contract("forged"), 1_999_999_973
OWN_CODE = b.wasm_hash("a stranger's own")

INTEGERS = {
    Type.SCV_U32: (b.u32, 0, 2**32),
    Type.SCV_I32: (b.i32, -(2**31), 2**31),
    Type.SCV_U64: (b.u64, 0, 2**64),
    Type.SCV_U128: (b.u128, 0, 2**128),
    Type.SCV_I128: (b.i128, -(2**127), 2**127),
    Type.SCV_U256: (b.u256, 0, 2**256),
}
ODD_ADDRESSES = [
    b.account("odd"),
    MuxedAccount(b.account("odd"), 2**64 - 1).account_muxed,
    StrKey.encode_claimable_balance(bytes(33)),
    StrKey.encode_liquidity_pool(bytes(32)),
]


def children(value):
    if value.vec:
        return value.vec.sc_vec
    return [entry.val for entry in value.map.sc_map] if value.map else []


def with_children(value, items):
    if value.vec:
        return scval.to_vec(items)
    return as_map(zip([entry.key for entry in value.map.sc_map], items, strict=True)) if value.map else value


def as_map(pairs):
    return xdr.SCVal(Type.SCV_MAP, map=xdr.SCMap([xdr.SCMapEntry(*pair) for pair in pairs]))


def with_leaves(value, change):
    items = children(value)
    return with_children(value, [with_leaves(item, change) for item in items]) if items else change(value)


def forged(value):
    """The same shape, with the forged address and number wherever their types stand."""

    def change(leaf):
        if leaf.type in INTEGERS:
            return INTEGERS[leaf.type][0](FORGED_NUMBER)
        return b.address(FORGED_ADDRESS) if leaf.address else leaf

    return with_leaves(value, change)


def extreme(dice, value):
    """The same shape, with values at the ends of their types."""

    def change(leaf):
        if leaf.type in INTEGERS:
            make, low, end = INTEGERS[leaf.type]
            return make(dice.choice([low, 0, 1, end - 1, end // 2, max(low, -1)]))
        return b.address(dice.choice(ODD_ADDRESSES)) if leaf.address and dice.random() < 0.3 else leaf

    return with_leaves(value, change)


def wide(dice, value, size):
    """A Map that keeps its own entries among many others, one of which is its forged twin."""
    filler = dice.choice([scval.to_vec([]), as_map([]), b.void(), b.val([[[]]]), b.val(b"\0\0\0\x11")])
    count = size // (len(filler.to_xdr_bytes()) + 8)
    own = [(entry.key, entry.val) for entry in value.map.sc_map] if value.map else []
    first = [(b.val(False), forged(value))]
    others = [(b.i32(number), filler) for number in range(count)]
    return as_map(sorted(first + own + others, key=lambda pair: pair[0].type.value))


def deep(dice, value, size):
    """The forged twin under many levels, each with some ballast."""
    nested, ballast = forged(value), [scval.to_vec([])] * (size // DEEPEST // 16)
    for _ in range(DEEPEST):
        nested = scval.to_vec([*ballast, nested]) if dice.random() < 0.5 else as_map([(nested, scval.to_vec(ballast))])
    return beside(value, nested)


def disguised(dice, value, size):
    """Bytes or text that spell the forged twin's XDR again and again, for a parser that searches and does not walk."""
    spelled = forged(as_map([(b.sym("amount"), b.i128(0)), (b.sym("twin"), value)])).to_xdr_bytes()
    return beside(value, dice.choice([scval.to_bytes, scval.to_string])(spelled * (size // len(spelled) + 1)))


def beside(value, extra):
    """In a Map, which an open pattern lets through, `extra` is one more entry. It replaces any other value."""
    if not value.map:
        return extra
    return as_map([(b.val(False), extra), *((entry.key, entry.val) for entry in value.map.sc_map)])


def can_be_long(value):
    return bool(value.vec or value.str or value.bytes or (children(value) and value.map.sc_map[0].key.address))


def long(dice, value, size):
    """A list of the same items, or text of any bytes: what a parser is meant to accept, at the greatest length."""
    if value.vec and (items := children(value)):
        return scval.to_vec(items * (size // len(value.to_xdr_bytes()) + 1))
    if value.map:
        keys = sorted(dice.randbytes(32) for _ in range(size // 64))
        return as_map((b.address(StrKey.encode_contract(key)), children(value)[0]) for key in keys)
    if value.str or value.bytes:
        text = dice.choice([b"'\\{}\0\xff%/:", dice.randbytes(9)]) * (size // 9)
        return scval.to_string(text) if value.str else scval.to_bytes(text)
    return value


def empty(dice, value, size):
    return scval.to_vec([]) if value.vec else as_map([]) if value.map else b.void()


def nested_in(value):
    is_xdr = value.bytes and value.bytes.sc_bytes.startswith(b"\0\0\0\x11\0\0\0\1")
    return xdr.SCVal.from_xdr_bytes(value.bytes.sc_bytes) if is_xdr else None


def parts(value, path=()):
    """The value and all that is in it, also as nested XDR, each with the path to it."""
    yield path, value
    for index, item in enumerate([inner] if (inner := nested_in(value)) else children(value)):
        yield from parts(item, (*path, index))


def changed_at(value, path, change):
    if not path:
        return change(value)
    if inner := nested_in(value):
        return scval.to_bytes(changed_at(inner, path[1:], change).to_xdr_bytes())
    items = list(children(value))
    items[path[0]] = changed_at(items[path[0]], path[1:], change)
    return with_children(value, items)


def copied(part):
    return type(part).from_xdr_bytes(part.to_xdr_bytes())


def copy_of(operation, convert=copied):
    """Its tree of calls holds the very events and top-level call of the copy, so that a change shows in both."""
    events = {id(event): convert(event) for event in operation.events}

    def rebuilt(called):
        does = [rebuilt(each) if isinstance(each, Invocation) else each for each in called.does]
        flat = [part for each in does for part in (each.events if isinstance(each, Changes) else [each])]
        does = [events.get(id(each), each) for each in flat]
        return Invocation(convert(called.call), called.returns, called.error, does)

    top = rebuilt(operation.invocation) if operation.invocation else None
    copies = [events[id(event)] for event in operation.events]
    return replace(operation, call=top and top.call, invocation=top, events=copies, changes=convert(operation.changes))


def calls_in(called):
    """Those that last, from the top down."""
    if isinstance(called, Invocation) and not called.error:
        yield called
        for each in called.does:
            yield from calls_in(each)


def with_events(operation, events):
    """Diagnostics repeat the events, here as those of the innermost call that emitted any."""

    def rebuilt(called):
        inner = [rebuilt(each) for each in called.does if isinstance(each, Invocation)]
        return replace(called, does=inner + (events if called is emitter else []))

    calls = list(calls_in(operation.invocation))
    emitting = [called for called in calls if any(isinstance(each, xdr.ContractEvent) for each in called.does)]
    emitter = next(iter(emitting[::-1] + calls), None)
    return replace(operation, events=events, invocation=emitter and rebuilt(operation.invocation))


def data_entries(changes):
    entries = (change.state or change.created or change.updated or change.restored for change in changes)
    return [entry.data.contract_data for entry in entries if entry and entry.data.contract_data]


def places(operation):
    """Where its values are, as (container, key). An event's name is left alone, so that parsers look further."""
    calls = list(calls_in(operation.invocation))
    found = [(called.call.args, index) for called in calls for index in range(len(called.call.args))]
    for called in (called for called in calls if called.returns is not None):
        vars(called)["returns"] = b.val(called.returns)
        found.append((vars(called), "returns"))
    for body in (event.body.v0 for event in operation.events if event.type == xdr.ContractEventType.CONTRACT):
        found += [(vars(body), "data"), *((body.topics, index) for index in range(1, len(body.topics)))]
    for entry in data_entries(operation.changes.ledger_entry_changes):
        stored = (entry.val.instance.storage or xdr.SCMap([])).sc_map if entry.val.instance else [entry]
        found += [(vars(each), "val") for each in stored]
    return found


def with_every_value(operation, change):
    for container, key in places(operation := copy_of(operation)):
        container[key] = change(container[key])
    return operation


def targets(operation):
    """Every part of every value, as ((place, path), part)."""
    values = [container[key] for container, key in places(operation)]
    return [((place, path), part) for place, value in enumerate(values) for path, part in parts(value)]


def distorted(operation, target, change):
    place, path = target
    container, key = places(operation := copy_of(operation))[place]
    container[key] = changed_at(container[key], path, change)
    return operation


def repeated(operation):
    """Its events, as often as the largest size holds them."""
    size = sum(len(event.to_xdr_bytes()) for event in operation.events)
    return with_events(operation, operation.events * (LARGEST // max(size, 1)))


def actors(operation):
    """The keys of the contracts that emit, are called or write."""
    addresses = [entry.contract for entry in data_entries(operation.changes.ledger_entry_changes)]
    addresses += [called.call.contract_address for called in calls_in(operation.invocation)]
    ids = [event.contract_id for event in operation.events] + [address.contract_id for address in addresses]
    return {each.to_xdr_bytes() for each in ids}


def acted_by(operation, contract):
    """The operation's call, events and storage changes, as one contract's. What tells of code is left out."""

    def convert(part):
        raw = part.to_xdr_bytes()
        for key in keys:
            raw = raw.replace(key, StrKey.decode_contract(contract))
        return type(part).from_xdr_bytes(raw)

    keys = actors(operation)
    moved = copy_of(operation, convert)
    events = [event for event in moved.events if event.type == xdr.ContractEventType.CONTRACT]
    changes = moved.changes.ledger_entry_changes
    has_instance = any(entry.val.instance for entry in data_entries(changes))
    return replace(with_events(moved, events), changes=xdr.LedgerEntryChanges([] if has_instance else changes))


def interleaved(operation, other):
    """Each event between two of another contract's, with that one's storage changes too."""
    events = [each for own, twin in zip(operation.events, other.events, strict=False) for each in (twin, own, twin)]
    changes = operation.changes.ledger_entry_changes + other.changes.ledger_entry_changes
    return replace(with_events(operation, events), changes=xdr.LedgerEntryChanges(changes))


def takeovers(contract, code, operation):
    """Histories in which a contract that has `code` at other times does what `operation` did, with its own code.

    Each is a list of operations. None stands for a gap in the lake.
    """

    def notice(old, new):
        return b.upgrade(contract, old, new).events[0]

    def outcome(old, new):
        """A ledger shows only how the instance was before the operation and after it."""
        return Changes(b.upgrade(contract, old, new).entries)

    moved = acted_by(operation, contract)
    acts = [*moved.events, Changes(tuple(moved.changes.ledger_entry_changes))]
    created, upgraded = b.deployment(contract, code), notice(OWN_CODE, code)
    reference, tag = b.external_ref(contract, "code"), partial(b.executable_tag, contract, "code")
    fake_notice = b.event(contract, *upgraded.body.v0.topics, data=[])
    return {
        "create, act, upgrade": [[created, *acts, upgraded]],
        # The running frame keeps its code, so this is also what a constructor that upgrades can do.
        "create, upgrade, act": [[created, upgraded, *acts]],
        "act amid an upgrade": [
            [b.deployment(contract, OWN_CODE)],
            [acts[0], upgraded, *acts, outcome(OWN_CODE, code)],
        ],
        "there and back": [[created], [notice(code, OWN_CODE), *acts, upgraded, outcome(code, code)]],
        "there and back, then act": [[created], [notice(code, OWN_CODE), upgraded, *acts, outcome(code, code)]],
        "between two upgrades": [[b.upgrade(contract, code, OWN_CODE)], acts, [b.upgrade(contract, OWN_CODE, code)]],
        "a fake notice": [[b.deployment(contract, OWN_CODE)], [fake_notice, *acts], acts],
        "a reference, set afterwards": [[b.deployment(contract, reference), *acts, tag(None, code)]],
        "a reference, moved": [[tag(None, OWN_CODE), b.deployment(contract, reference)], [*acts, tag(OWN_CODE, code)]],
        "a reference, there and back": [
            [tag(None, code)],
            [b.deployment(contract, reference)],
            [*acts, tag(code, code)],
        ],
        "before a gap": [acts, None, [b.sighting(contract, code)]],
    }
