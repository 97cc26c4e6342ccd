"""A plugin's statements, for people to read and to run by hand."""

from sidx.compiler.context import Context
from sidx.compiler.decoding import Decoder
from sidx.compiler.failures import failures_insert
from sidx.compiler.inputs import Scope
from sidx.compiler.plan import Plan
from sidx.compiler.schema import storage_ddl, view_ddl
from sidx.database import STATEMENT_LIMITS
from sidx.language.protocol import Protocol

_NOTE = """\
-- These statements read the whole lake, know only the listed contracts, and write attempt 1, which no view shows.
-- A backfill runs the same ones with a range, the discovered contracts, their versions and an attempt of its own.
"""


def script(protocol: Protocol, passphrase: str) -> str:
    plan = Plan(protocol, passphrase)
    scope = Scope(plan, Context.declared(protocol, passphrase), None)
    limits = "SET " + ", ".join(f"{name} = {value}" for name, value in STATEMENT_LIMITS.items())
    statements = [limits, *map(storage_ddl, plan.outputs), *view_ddl(plan).values()]
    statements += [Decoder(plan, target).insert(scope, 1, target.groups) for target in plan.targets]
    statements.append(failures_insert(scope, 1, dict.fromkeys(plan.targets, "_attempt = 1")))
    return _NOTE + "".join(f"\n{statement.strip()};\n" for statement in statements)
