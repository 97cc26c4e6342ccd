"""Finds the mistakes in a declaration, before anything uses it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import combinations, product

from sidx.errors import PluginError
from sidx.language.contracts import Contracts
from sidx.language.latest import ADDED_COLUMNS, Latest
from sidx.language.networks import PerNetwork, Seeds
from sidx.language.protocol import Protocol
from sidx.language.rows import Ignored, Lookup, Table, is_computed, table_of
from sidx.language.steps import Input, Parser, Select, Slot
from sidx.language.views import SHARED_ROWS, Contribution
from sidx_decoders.errors import WireError
from sidx_decoders.patterns import Column, Integer, PatternError, Value, Values, join_values

MAX_VERSIONS = 64
"""Of all roles together: each is a bit of one integer."""

_NAME = "[a-z][a-z0-9_]*"
_RESERVED_PREFIXES = ("contract", "decode", "dex", "evm", "incoming", "indexing", "oracle", "sidx", "soroban", "tokens")


def is_plugin_name(name: str) -> bool:
    return bool(re.fullmatch(_NAME, name)) and name not in _RESERVED_PREFIXES


def validate(protocol: Protocol) -> None:
    with _about(f"plugin {protocol.name}"):
        _require(is_plugin_name(protocol.name), "a lower-case name that sidx does not use", protocol.name)
        _require(protocol.parsers or protocol.views, "a parser or a view", "none")
        _require(protocol.parsers or protocol.needs or protocol.depends_on, "a parser, `needs` or `depends_on`", "none")
        chains = sorted({role.language.chain for role in protocol.roles.values()})
        _require(len(chains) < 2, "the roles of one chain", " and ".join(chains))
        needs = protocol.language.needs
        expected = f"`needs` among {' and '.join(needs)}" if needs else "no `needs`"
        _require(protocol.needs <= set(needs), expected, sorted(protocol.needs))
        for parser in protocol.parsers:
            with _about(parser.steps[0].label):
                _check_parser(protocol, parser)
        for role in protocol.roles.values():
            with _about(f"role {role.name}"):
                _check_role(protocol, role)
        for table in [*protocol.tables, *protocol.unstored]:
            with _about(f"table {table.name}"):
                _check_table(protocol, table)
        for view in protocol.latest:
            with _about(f"view {view.name}"):
                _check_latest(protocol, view)
        for seeds in protocol.seeds:
            with _about("seeds"):
                _check_seeds(protocol, seeds)
        _check_names(protocol)
        _check_members(protocol)
        versions = sum(len(role.versions) for role in protocol.roles.values())
        _require(versions <= MAX_VERSIONS, f"at most {MAX_VERSIONS} versions in all roles", versions)


@contextmanager
def _about(subject: object) -> Iterator[None]:
    try:
        yield
    except (PatternError, PluginError, WireError) as error:
        raise PluginError(f"{subject}: {error}") from None


def _require(holds: object, expected: str, found: object) -> None:
    if not holds:
        raise PluginError(f"expected {expected}, found {found}")


def _require_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        _require(count == 1, "each name once", f"{name} {count} times")


def _check_names(protocol: Protocol) -> None:
    names = [table.name for table in protocol.tables]
    for view in protocol.views:
        if isinstance(view, Contribution):
            rows = ", ".join(row.__name__ for row in SHARED_ROWS)
            _require(view.row in SHARED_ROWS, f"a contribution to one of {rows}", view.row)
        else:
            names.append(view.name)
    _require_distinct([*names, f"{protocol.name}_ignored", f"{protocol.name}_failures"])
    for name in names:
        _require(
            re.fullmatch(f"{protocol.name}_[a-z0-9_]+", name), f"a lower-case name that starts {protocol.name}_", name
        )


def _check_members(protocol: Protocol) -> None:
    """A contract has one role, so a second claim on it would be passed over."""
    catchers = [role.name for role in protocol.roles.values() if role.any_contract]
    _require(len(catchers) < 2, "one role with any_contract", " and ".join(catchers))
    for first, second in combinations(protocol.roles.values(), 2):
        for network, listed in first.listed.items():
            for contract in listed.keys() & second.listed.get(network, {}).keys():
                _require(False, f"one role for {contract}", f"{first.name} and {second.name}")


def _check_role(protocol: Protocol, role: Contracts) -> None:
    for contract in (contract for listed in role.listed.values() for contract in listed):
        role.language.parse_contract(contract)
    for digest in role.wasm:
        _require(re.fullmatch("[0-9a-f]{64}", digest), "a WASM hash of 64 lower-case hex digits", repr(digest))
    for column in role.discovered_by:
        is_address = column.item.is_address and column in table_of(column).stored
        _require(is_address and table_of(column) in protocol.tables, "an Address column that a parser fills", column)
    _require(role.wasm or not role.members_by_wasm, "hashes for members_by_wasm", "none")
    _require(
        not (role.any_contract and (role.wasm or role.discovered_by)), "any_contract alone", "wasm or discovered_by"
    )


def _check_table(protocol: Protocol, table: Table) -> None:
    _require_distinct(column.name for column in table.columns)
    for column in table.columns:
        is_free = column.name not in protocol.language.naming.reserved
        _require(
            re.fullmatch("_?[A-Za-z][A-Za-z0-9_]*", column.name) and is_free, "a name that sidx does not use", column
        )
    for lookup in table.lookups:
        with _about(lookup):
            _check_lookup(protocol, table, lookup)
    parsers = [parser for parser in protocol.parsers if parser.table is table]
    _require(
        len(parsers) == 1 or not any(isinstance(each, Select) for each in parsers), "a select alone", "other parsers"
    )


def _check_latest(protocol: Protocol, view: Latest) -> None:
    parsers = [parser for parser in protocol.parsers if parser.table is view.table]
    _require(not all(parser.anchor.is_removal for parser in parsers), "a table that a parser fills", view.table.name)
    _require_distinct([*ADDED_COLUMNS, *(column.name for column in view.table.columns)])
    _require_distinct(view.key)
    if view.history:
        _require(view.table in protocol.tables, "the same `history` in each view of a table", "both")
    else:
        _require(not view.table.lookups, "no Lookup with history=False", view.table.lookups)
    if all(parser.anchor.input is not Input.STORAGE for parser in parsers):
        _require(view.history, "storage parsers for history=False", "none")
        return
    # The base of state has entries, but neither their operations nor their earlier values.
    for parser in parsers:
        is_alone = parser.anchor.input is Input.STORAGE and len(parser.slots) == 1 and not isinstance(parser, Select)
        _require(is_alone, "only plain storage parsers, or none", parser.anchor.label)
        _require(parser.anchor.is_removal or not parser.anchor.before, "no `before=`", f"one in {parser.anchor.label}")


def _check_lookup(protocol: Protocol, table: Table, lookup: Lookup) -> None:
    source = table_of(lookup.source)
    _require(source in protocol.tables and source is not table, "another table of the plugin", source.name)
    _require(lookup.keys, "a key, such as pair='contract_id'", "none")
    for theirs, ours in [*lookup.keys.items(), (lookup.source.name, "version")]:
        for name, side in [(theirs, source), (ours, table)]:
            names = [*protocol.language.naming.core, *(column.name for column in side.stored)]
            _require(name in names, f"a stored column of {side.name}", repr(name))
    # A chain of lookups that is longer than the list of tables has met one twice.
    reached = {source}
    for _ in protocol.tables:
        reached = {table_of(each.source) for reader in reached for each in reader.lookups}
    _require(not reached, "lookups that form no circle", "one")


def _check_seeds(protocol: Protocol, seeds: Seeds) -> None:
    _require(seeds.columns and seeds.table in protocol.tables, "columns of a table that a parser fills", seeds.columns)
    _require(set(seeds.columns) <= set(seeds.table.stored), "stored columns of one table", seeds.columns)
    for row in (row for rows in seeds.rows.values() for row in rows):
        _require(len(row) == len(seeds.columns), f"{len(seeds.columns)} values", row)
        for column, value in zip(seeds.columns, row, strict=True):
            if (column.is_address or isinstance(column, Integer)) and value is not None:
                column.constant(value)
            _require(value is not None or column.optional, f"a value for {column}", "None")


def _check_parser(protocol: Protocol, parser: Parser) -> None:
    for role, versions in (choice for step in parser.steps for choice in step.emitters.choices):
        _require(role is protocol.roles[role.name], "one role of each name", f"two called {role.name}")
        for version in versions:
            known = protocol.roles[role.name].versions
            _require(version in known, f"a version among {known}", repr(version))
    for step in parser.steps:
        varying = [value for value in step.constants.values() if isinstance(value, PerNetwork)]
        for network in {"", *(network for value in varying for network in value.values)}:
            step.constants_on(network)
    nested = [slot for slot in parser.slots if any(step.nested for step in slot.steps)]
    _require(len(nested) < 2, "one nested call", len(nested))
    _require(not any(slot.is_repeated for slot in nested), "one nested call", "one in Repeated")
    for variant in reversed(parser.variants):
        _check_order(variant)
    if isinstance(parser, Select):
        read = list(parser.anchor.columns)
        _require(not read, "no column among the topics of a select, whose SQL gives them all", read)
        _require(parser.table is not Ignored.__table__, "a table", "Ignored")
        return
    values = _all_values(parser)
    for column, value in values.items():
        with _about(column):
            _check_value(column, value)
            is_own = isinstance(column.item, protocol.language.column)
            _require(is_own, f"a type of {protocol.language.chain}, as the role is", "another chain's")
    for column in parser.table.parsed:
        _require(
            column in values or column.optional or column.depth, f"{column} read, set or optional", "none of these"
        )


def _all_values(parser: Parser) -> Values:
    values: Values = {}
    for slot in parser.slots:
        for step in slot.steps:
            values = join_values(values, {column: _in_slot(slot, value) for column, value in step.columns.items()})
    return values


def _in_slot(slot: Slot, value: Value) -> Value:
    if slot.is_repeated:
        return Value(value.expr, (slot, *value.lists), value.may_be_missing)
    return Value(value.expr, value.lists, value.may_be_missing or (slot.is_optional and not value.lists))


def _check_value(column: Column, value: Value) -> None:
    _require(not is_computed(column), "a column to read", "a computed one")
    _require(len(value.lists) >= column.depth, "an Array inside as many lists, such as Each(…)", f"{len(value.lists)}")
    _require(
        column.item.optional or not value.may_be_missing, "optional=True, as it can be absent", "a required column"
    )


def _check_order(parser: Parser) -> None:
    """No event may be able to serve two rows as a consecutive step."""
    place = parser.slots.index(parser.anchor_slot)
    before, after = (
        [step for slot in slots if parser.is_consecutive(slot) for step in slot.steps]
        for slots in (parser.slots[:place], parser.slots[place + 1 :])
    )
    for first, second in [*product(before, after), *product([parser.anchor], before + after)]:
        _require(not first.may_overlap(second), "steps that tell a sequence from the next", f"{first.label} twice")
    _require(before or after or not parser.is_adjacent, "events of the anchor's role for adjacent=True", "none")
    for slot in parser.slots:
        _require(len({step.input for step in slot.steps}) == 1, "one kind of input in Repeated", "several")
        # Nothing else says which of an operation's invocations goes with which row.
        is_tied, has_ties = parser.is_tied(slot), parser.anchor.emitters.language.any_caller
        is_guess = slot.steps[0].input is Input.INVOCATION and not (slot is parser.anchor_slot or slot.is_repeated)
        places = " or in Repeated" + (", or after an event of its own role" if has_ties else "")
        _require(is_tied or not is_guess, f"an invocation as the first plain step{places}", slot.steps[0].label)
        is_event = slot.steps[0].input is Input.EVENT
        _require(
            len(set(map(parser.is_own, (Slot((step,)) for step in slot.steps)))) == 1,
            "the anchor's role or others in Repeated",
            "both",
        )
        anchors = "an event, or an invocation of its role," if has_ties else "an event"
        is_placed = not is_event or is_tied or parser.anchor.input is Input.EVENT
        _require(is_placed, f"{anchors} as the first plain step", parser.anchor.label)
    emitted = [slot for slot in parser.slots if parser.is_tied(slot) and slot.steps[0].input is Input.EVENT]
    for one, other in combinations(emitted, 2):
        for step, rival in product(one.steps, other.steps):
            _require(not step.may_overlap(rival), "events that tell one step from another", f"{step.label} twice")
