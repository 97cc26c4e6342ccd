"""Whatever anyone emits or deploys gives a built-in plugin no false row, stops no range, and costs little.

The content is made from the plugins' own fixtures. `make test` takes one operation of each plugin, in one database.
With SIDX_SOAK=1 every operation is taken, under several seeds.
"""

import os
import random
import time
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module

import pytest

from sidx.language.steps import Input
from sidx.registry import Registry
from sidx.testing import builders as b
from sidx.testing import decode
from tests.docs.generate import built_in_plugins
from tests.protocols import hostile_content as hostile

pytestmark = pytest.mark.slow

IS_SOAK = bool(os.environ.get("SIDX_SOAK"))
PLUGINS = tuple(
    each.name
    for each in map(Registry.load().get, built_in_plugins())
    if each.parsers and each.language.chain == "stellar"
)
RUNS = [((name,), seed) for seed in range(3) for name in PLUGINS] if IS_SOAK else [(PLUGINS, 0)]

# Several times what it takes. A cost that grows with the square of a value's size takes minutes for each large one.
CPU_SECONDS, CPU_SECONDS_FOR_A_LARGE_VALUE = 60, 0.25

STRANGER = b.contract("hostile stranger")
FORGERIES = (hostile.FORGED_ADDRESS, hostile.FORGED_NUMBER)


@dataclass
class History:
    """A chain with one operation in each ledger, and what may come of each."""

    chain: b.Chain = field(default_factory=lambda: b.Chain(protocol=28))
    labels: dict = field(default_factory=dict)
    missing: set = field(default_factory=set)
    barred: set = field(default_factory=set)
    """(plugin, ledger) that must give no row."""
    controls: dict = field(default_factory=lambda: defaultdict(list))
    """By plugin, the ledgers where the same content comes from the right code."""
    variants: list = field(default_factory=list)
    """(plugin, ledger of the original, ledger of its variant)."""
    members: dict = field(default_factory=lambda: defaultdict(list))
    large_values: int = 0

    def add(self, label, *parts):
        ledger = self.chain.add(b.transaction(*parts)).sequence
        self.labels[ledger] = label
        return ledger


def fixture_operations(name):
    """By ledger. The first holds what makes the fixtures' contracts members."""
    ledgers = import_module(f"sidx_{name}.fixtures").ledgers()
    return [[each for tx in ledger.transactions for each in tx.operations] for ledger in ledgers]


def distortions(dice, operation):
    """Each kind at one place, which is more often a Map. Under soak, every list and text is made long."""
    targets = hostile.targets(operation)
    weights = [10 if part.map else 3 if part.vec else 1 for _, part in targets]
    for distortion in hostile.wide, hostile.deep, hostile.disguised, hostile.empty:
        yield distortion, dice.choices(targets, weights)[0][0]
    lists = [target for target, part in targets if hostile.can_be_long(part)]
    yield from ((hostile.long, target) for target in (lists if IS_SOAK else dice.sample(lists, min(len(lists), 1))))


def add_values(history, dice, name, operation):
    original = history.add(f"{name}: original", operation)
    variants = {"extreme": hostile.with_every_value(operation, partial(hostile.extreme, dice))}
    if len(operation.events) > 1:
        variants["repeated"] = hostile.repeated(operation)
    for distortion, target in distortions(dice, operation):
        size = hostile.LARGEST if distortion is hostile.long else dice.choice([200, 2000, hostile.LARGEST])
        change = partial(distortion, dice, size=size)
        variants[f"{distortion.__name__} at {target}"] = hostile.distorted(operation, target, change)
        history.large_values += size == hostile.LARGEST and distortion is not hostile.empty
    twin = hostile.acted_by(hostile.with_every_value(operation, hostile.forged), STRANGER)
    for label, each in (variants | {"amid a stranger's twins": hostile.interleaved(operation, twin)}).items():
        history.variants.append((name, original, history.add(f"{name}: {label}", each)))

    for each in operation, *dice.sample(list(variants.values()), 2):
        history.barred.add((name, history.add(f"{name}: from a stranger", hostile.acted_by(each, STRANGER))))


def is_read_from(protocol, role, operation):
    """Whether a parser of the role starts from an event of that name, or from storage, which the operation has."""
    for step in (parser.anchor for parser in protocol.parsers if role.name in parser.anchor.emitters.role_names):
        if step.input is Input.STORAGE and hostile.acted_by(operation, STRANGER).changes.ledger_entry_changes:
            return True
        for topics in (event.body.v0.topics for event in operation.events if step.input is Input.EVENT):
            heads = zip(map(step.heads, range(2)), topics, strict=False)
            if all(not listed or topic.to_xdr_bytes() in listed for listed, topic in heads):
                return True
    return False


def add_takeovers(history, protocol, role, operation):
    """By strangers, and by members where the role is particular about their code."""
    code = list(role.wasm)[-1]
    for is_member in [False] + [True] * (not role.by_shape):
        for label in hostile.takeovers(STRANGER, code, operation):
            # A listed contract is trusted where the lake does not know its code.
            if not (is_member and label == "before a gap"):
                add_takeover(history, protocol, role, operation, label, is_member)
    honest = b.contract(f"honest {len(history.chain)}")
    history.members[f"{protocol.name}.{role.name}"] += [] if role.members_by_wasm else [honest]
    history.add("deployment", b.deployment(honest, code))
    history.controls[protocol.name].append(history.add("control", hostile.acted_by(operation, honest)))


def add_takeover(history, protocol, role, operation, label, is_member):
    contract = b.contract(f"taken over {len(history.chain)}")
    history.members[f"{protocol.name}.{role.name}"] += [contract] * is_member
    whose = f"{protocol.name}: {'a member' if is_member else 'a stranger'} as {role.name}: {label}"
    for effects in hostile.takeovers(contract, list(role.wasm)[-1], operation)[label]:
        if effects is None:
            history.missing.add(history.chain.add().sequence)
        else:
            history.barred.add((protocol.name, history.add(whose, *effects)))


def history_of(protocols, seed):
    history = History()
    for protocol in protocols:
        dice, ledgers = random.Random(f"{protocol.name} {seed}"), fixture_operations(protocol.name)
        every = [each for ledger in ledgers for each in ledger if hostile.places(each)]
        taken = every if IS_SOAK else [dice.choice(every)]
        for operation in ledgers[0] if any(role.discovered_by for role in protocol.roles.values()) else ():
            history.add(f"{protocol.name}: setup", operation)
        for operation in taken:
            add_values(history, dice, protocol.name, operation)
        for role in (role for role in protocol.roles.values() if role.wasm):
            read = [each for each in (every if role.members_by_wasm else taken) if is_read_from(protocol, role, each)]
            for operation in dice.sample(read, min(len(read), 3 if IS_SOAK else 1)):
                add_takeovers(history, protocol, role, operation)
    return history


@dataclass
class Outcome:
    history: History
    decoded: object
    cpu_seconds: float

    def rows(self, plugin):
        return [row for _, row in self.named_rows(plugin)]

    def named_rows(self, plugin):
        """Those of the plugin's own tables, and of its `Latest` views that have no table of changes."""
        [protocol] = [each for each in self.decoded.protocols if each.name == plugin]
        tables = [*protocol.tables, *(view for view in protocol.latest if not view.history)]
        return [(table.name, row) for table in tables for row in self.decoded[table.name]]


@pytest.fixture(scope="module", params=RUNS, ids=lambda run: f"{run[0][0] if IS_SOAK else 'all'}-{run[1]}")
def outcome(request):
    """`decode` raises if a range stops, or if a table or a view cannot be read."""
    names, seed = request.param
    protocols = list(map(Registry.load().get, names))
    history = history_of(protocols, seed)
    ledgers = [ledger for ledger in history.chain if ledger.sequence not in history.missing]
    start = time.process_time()
    decoded = decode(protocols, ledgers, contracts=history.members)
    return Outcome(history, decoded, time.process_time() - start)


def is_admitted_as_a_strangers(table, row):
    """Any contract may be a token with balances of its own, and its other rows then say that it is no classic asset."""
    is_no_asset = row.get("is_sac") is False and row.get("asset") is None
    return row.get("contract_id") == STRANGER and (is_no_asset or table == "sep41_stored_balances")


def holds_a_forgery(value):
    return any(map(holds_a_forgery, value)) if isinstance(value, list | tuple) else value in FORGERIES


def test_no_row_holds_a_forged_value(outcome):
    found = {
        (table, outcome.history.labels.get(row.get("ledger")))
        for table, rows in outcome.decoded.items()
        for row in rows
        if holds_a_forgery(list(row.values())) and not is_admitted_as_a_strangers(table, row)
    }
    assert found == set()


def test_a_strangers_code_gives_no_row(outcome):
    history = outcome.history
    found = {
        history.labels[row["ledger"]]
        for protocol in outcome.decoded.protocols
        for table, row in outcome.named_rows(protocol.name)
        if (protocol.name, row["ledger"]) in history.barred and not is_admitted_as_a_strangers(table, row)
    }
    assert not found, "\n".join(sorted(found))


def test_the_same_content_from_the_right_code_gives_rows(outcome):
    for plugin, ledgers in outcome.history.controls.items():
        assert set(ledgers) & {row["ledger"] for row in outcome.rows(plugin)}, plugin


def test_a_members_operation_gives_a_row_or_a_failure(outcome):
    seen = {(row["plugin"], row["ledger"]) for row in outcome.decoded.failures}
    seen |= {(each.name, row["ledger"]) for each in outcome.decoded.protocols for row in outcome.rows(each.name)}
    # What does not fit is no failure for an `any_contract` role.
    expected = [(name, variant) for name, original, variant in outcome.history.variants if (name, original) in seen]
    lost = [(outcome.history.labels[ledger], ledger) for name, ledger in expected if (name, ledger) not in seen]
    assert expected
    assert [each for each in lost if not each[0].startswith("sep41")] == []


def test_a_large_value_costs_well_under_a_second(outcome):
    assert outcome.cpu_seconds < CPU_SECONDS + CPU_SECONDS_FOR_A_LARGE_VALUE * outcome.history.large_values
