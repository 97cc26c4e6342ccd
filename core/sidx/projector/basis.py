"""What decoded rows follow from, read once before their statements start."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sidx.compiler.context import Context
from sidx.compiler.inputs import LAKE_TABLES, Scope
from sidx.compiler.plan import Output, Plan
from sidx.database import Database
from sidx.lake.tables import select_owned
from sidx.ranges import Ownership, Spans

FEW_LEDGERS = 100


@dataclass(frozen=True)
class Basis:
    plan: Plan
    lake: Ownership
    """With the rows that were kept of dropped ledgers."""
    context: Context
    owners: Mapping[Output, Ownership]
    abridged: Context | None = None
    """The context without members that have nothing in the ledgers at hand. It gives the same rows there."""

    def scope(self, spans: Spans) -> Scope:
        return Scope.of(self.plan, self.abridged or self.context, self.lake.within(spans))

    def abridged_to(self, db: Database, spans: Spans) -> "Basis":
        """On a few ledgers a statement's time goes into reading its text, and most of that lists members."""
        members = self.context.members
        if spans.count > FEW_LEDGERS or not members:
            return self
        inputs = inputs_sql(self.plan, self.lake.within(spans))
        active = db.rows(f"SELECT DISTINCT contract_id FROM ({inputs}) ORDER BY contract_id")
        present = {contract: members[contract] for (contract,) in active if contract in members}
        return replace(self, abridged=Context(present, self.context.lookups))


def inputs_sql(plan: Plan, lake: Ownership, condition: str = "1") -> str:
    """The contract and the ledger of every row of the lake's tables that the plugin reads."""
    return " UNION ALL ".join(
        select_owned(LAKE_TABLES[kind], "contract_id, ledger", lake, condition) for kind in plan.inputs
    )
