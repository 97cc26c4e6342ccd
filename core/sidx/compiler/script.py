"""A plugin's statements, for people to read and to run by hand."""

import re

from sidx.compiler.context import Context
from sidx.compiler.entries import decoder_of
from sidx.compiler.failures import failures_statement
from sidx.compiler.inputs import Scope
from sidx.compiler.plan import Output, Plan, Target
from sidx.compiler.reading import Outcome, differ
from sidx.compiler.schema import FAILURES, view_ddl
from sidx.compiler.storage import storage_ddl
from sidx.database import STATEMENT_LIMITS
from sidx.errors import PluginError
from sidx.language.protocol import Protocol
from sidx.ranges.positions import TOID
from sidx.store.views import part_name
from sidx_decoders.sql.expr import Expr, Function, Literal, call, lift, quote
from sidx_decoders.sql.layout import long_lines_folded
from sidx_decoders.sql.query import Insert, Raw
from sidx_decoders.sql.render import comment, readable
from sidx_decoders.sql.shorthand import Shorthand

_NOTE = """\
These statements read the whole lake, know only the listed contracts, and write attempt 1, which no view shows.
A backfill runs them with a range, the discovered contracts, their versions and an attempt of its own.
Run them in one session, where the tables exist (see --ddl). The functions `sidx_…` are dropped again at the end.
`_possible` has a bit for each version that a contract may be of: {bits}.
`_outcome` is {outcomes}."""
_LONGEST_BYTES = 24
"""Escaped, so many still fit on a line."""


def script(protocol: Protocol, passphrase: str, table: str | None = None, ddl: bool = False) -> str:
    """The statements that fill the tables, or just `table`. With `ddl`, the tables and views are created first."""
    plan = Plan(protocol, passphrase)
    outputs = {FAILURES if output is plan.failures else output.name: output for output in plan.outputs}
    views = view_ddl(plan) if ddl else {}
    if table is not None:
        if table not in outputs | views:
            raise PluginError(f"the plugin {protocol.name} has no table {table}, only {', '.join(outputs | views)}")
        outputs = {label: output for label, output in outputs.items() if label == table}
        views = {label: sql for label, sql in views.items() if label in (table, part_name(table, protocol.name))}
    statements = [*map(long_lines_folded, [*map(storage_ddl, outputs.values()), *views.values()])] if ddl else []
    if outputs:
        statements += _filling(plan, list(outputs.values()))
    return "\n".join(f"{statement};\n" for statement in statements)


def _filling(plan: Plan, outputs: list[Output]) -> list[str]:
    scope = Scope(plan, Context.declared(plan.protocol, plan.passphrase), None)

    def statement(output: Output) -> Insert:
        if isinstance(output, Target):
            return decoder_of(plan, output).statement(scope, 1, output.groups)
        return failures_statement(scope, 1, dict.fromkeys(plan.targets, "_attempt = 1"))

    limits = "SET " + ", ".join(f"{setting} = {value}" for setting, value in STATEMENT_LIMITS.items())
    return [_note(plan) + limits, *readable(map(statement, outputs), _shorthand(scope))]


def _note(plan: Plan) -> str:
    bits = ", ".join(f"{bit} for {role} {version}".strip() for (role, version), bit in plan.bits.items())
    outcomes = ", ".join(f"{each.value} for {each.name.lower()}" for each in Outcome)
    return comment(_NOTE.format(bits=bits, outcomes=outcomes))


def _shorthand(scope: Scope) -> Shorthand:
    """The chain's functions, and one for the members of each role."""
    vocabulary, members = scope.plan.vocabulary, dict[str, list[str]]()
    for contract, member in scope.context.members.items():
        members.setdefault(member.role, []).append(contract)
    labels = {
        role: f"sidx_{role if re.fullmatch('[a-z][a-z0-9_]*', role) else number}_members"
        for number, role in enumerate(members, 1)
    }

    def constant(node: Literal) -> Expr | None:
        if isinstance(node.value, bytes):
            return vocabulary.constant(node) or _in_pieces(node.value)
        if role := next((role for role, contracts in members.items() if contracts == [node.value]), None):
            return call(labels[role]).at(1)
        if not isinstance(node.value, list | tuple) or not node.value:
            return None
        items = list(node.value)
        roles = [role for role, contracts in members.items() if contracts[0] in items]
        if items == [contract for role in roles for contract in members[role]]:
            lists = [call(labels[role]) for role in roles]
            return call("arrayConcat", *lists) if lists[1:] else lists[0]
        return call("array", *map(shorthand.applied, map(lift, items))) if isinstance(items[0], bytes) else None

    functions = {
        "sidx_possible": Function(["contract_id"], scope.possible),
        "sidx_toid": Function(["ledger", "tx_index", "op_index"], TOID),
        "sidx_differ": Function.of(differ),
        **vocabulary.shorthands(),
        **{labels[role]: Function([], Raw(quote(contracts))) for role, contracts in members.items()},
    }
    shorthand = Shorthand(functions, constant)
    return shorthand


def _in_pieces(data: bytes) -> Expr | None:
    pieces = [data[start : start + _LONGEST_BYTES] for start in range(0, len(data), _LONGEST_BYTES)]
    return call("concat", *pieces) if len(quote(data)) > 4 * _LONGEST_BYTES + 2 else None
