"""What decoded rows follow from, read once before their statements start."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sidx.compiler.context import Context
from sidx.compiler.inputs import Scope
from sidx.compiler.plan import Output, Plan
from sidx.database import Database
from sidx.lake.tables import CALLS, CONTRACT_STORAGE, EVENTS
from sidx.language.steps import Input
from sidx.ranges import Ownership, Spans

FEW_LEDGERS = 100
_LAKE_TABLES = {Input.EVENT: EVENTS, Input.CALL: CALLS, Input.STORAGE: CONTRACT_STORAGE}


@dataclass(frozen=True)
class Basis:
    plan: Plan
    lake: Ownership
    context: Context
    owners: Mapping[Output, Ownership]
    abridged: Context | None = None
    """The context without members that have nothing in the ledgers at hand. It gives the same rows there."""

    def scope(self, spans: Spans) -> Scope:
        return Scope(self.plan, self.abridged or self.context, self.lake.within(spans).sql_filter())

    def abridged_to(self, db: Database, spans: Spans) -> "Basis":
        """On a few ledgers a statement's time goes into reading its text, and most of that lists members."""
        members = self.context.members
        if spans.count > FEW_LEDGERS or not members:
            return self
        inputs = inputs_sql(self.plan, self.lake.within(spans).sql_filter())
        active = db.rows(f"SELECT DISTINCT contract_id FROM ({inputs}) ORDER BY contract_id")
        present = {contract: members[contract] for (contract,) in active if contract in members}
        return replace(self, abridged=Context(present, self.context.lookups))


def inputs_sql(plan: Plan, condition: str) -> str:
    """The contract and the ledger of every row of the lake's tables that the plugin reads."""
    return " UNION ALL ".join(
        f"SELECT contract_id, ledger FROM {_LAKE_TABLES[kind]} WHERE {condition}" for kind in plan.inputs
    )
