"""The names that format 1 gave to storage tables, so that a database of that format need not be rebuilt.

They were digests of the text that Python printed for a declaration. That text is reproduced here, and must not change.
"""

import hashlib
from collections.abc import Iterable
from typing import Any

from sidx.compiler.plan import REVISION, Plan, Target, revisions
from sidx.language.networks import PerNetwork
from sidx.language.rows import table_of
from sidx.language.steps import Input, Step
from sidx_decoders.patterns import Column
from sidx_decoders.patterns.combinators import Maybe
from sidx_decoders.patterns.forms import Call, Declared, Reference


def format_1_fingerprints(plan: Plan) -> dict[str, str]:
    """For the identity of each of the plan's outputs, the fingerprint that it had in format 1."""
    fingerprints = {target.identity: _fingerprint(plan, target) for target in plan.targets}
    keys = (f"({_listed(step.topics.form())}, 'removals')" for step in plan.anchors if step.input is Input.STORAGE)
    of_targets = sorted(fingerprints[target.identity] for target in plan.targets)
    return fingerprints | {plan.failures.identity: _digest(of_targets, *map(Reference, keys))}


def _fingerprint(plan: Plan, target: Target) -> str:
    table, roles = target.table, plan.protocol.roles
    # Format 1 had no invocations, so `nested` changes none of its rows.
    groups = [(tuple(each for each in group.parsers if not each.is_derived), group.rivals) for group in target.groups]
    return _digest(
        REVISION,
        table.where,
        [(column.name, _text(column.wire_type), column.sql_type, column.sql) for column in table.columns],
        [group for group in groups if group[0]],
        [(name, roles[name].versions, roles[name].any_contract) for name in sorted(target.roles)],
        [_fingerprint(plan, plan.target(table_of(lookup.source))) for lookup in table.lookups],
        *revisions(table, target.parsers),
    )


def _digest(*parts: object) -> str:
    return hashlib.sha256(_text(parts).encode()).hexdigest()[:12]


def _listed(values: Iterable[object]) -> str:
    return ", ".join(map(_text, values))


def _text(value: object) -> str:
    match value:
        case Column(owner=type() as owner):
            return f"{owner.__name__}.{value.name}"
        case Step():
            before = f", before={_text(value.before)}" if value.before else ""
            constants = f", set={_text(dict(value.constants))}" if value.constants else ""
            topics, data = _listed(value.topics.form()), _text(value.data)
            return f"{_emitters(value)}.{value.input.name.lower()}({topics}, data={data}{before}{constants})"
        case PerNetwork():
            return "PerNetwork(pubnet={!r}, testnet={!r})".format(*value.values.values())
        case Declared():
            return _text(value.spelling() if type(value).__name__ in ("Str", "Each") else value.form())
        case Call():
            return _call(value)
        case Reference():
            return value.source
        case type():
            return value.__name__
        case list():
            return f"[{_listed(value)}]"
        case tuple():
            return f"({_listed(value)}{',' * (len(value) == 1)})"
        case dict():
            return "{" + ", ".join(f"{_text(key)}: {_text(each)}" for key, each in value.items()) + "}"
    return "..." if value is ... else repr(value)


def _emitters(step: Step) -> str:
    parts = [role.name + (f".version({_listed(only)})" if only else "") for role, only in step.emitters.choices]
    return parts[0] if len(parts) == 1 else f"({' | '.join(parts)})"


def _call(call: Call) -> str:
    arguments: tuple[Any, ...] = call.arguments
    options = [Reference(f"{key}={_text(option)}") for key, option in call.options.items()]
    match call.function, arguments:
        case "sent_as", (column, wire_type):
            return f"{_text(column)}.sent_as({_text(wire_type)})"
        case "OneOf", (column, stored):
            arguments = (column, *(key if key.value == each else {key: each} for key, each in stored.items()))
        case "Instance", (storage,) if all(each is ... or isinstance(each, Maybe) for each in storage.form().values()):
            return f"Either(Instance({_text(storage)}), Instance())"
    return f"{call.function}({_listed([*arguments, *options])})"
