"""The SQL of `Latest` views, and of what a plugin's other views may ask about state."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from sidx.chain import LakeTable
from sidx.compiler.lookups import seed_queries, shown_columns
from sidx.compiler.plan import ENTRY, EntryTarget, Plan, Target
from sidx.compiler.reading import Outcome
from sidx.lake.coverage import ONLY
from sidx.language.latest import ADDED_COLUMNS, Latest
from sidx.naming import Columns
from sidx.ranges.positions import position_sql
from sidx.store.tables import base_name
from sidx_decoders.sql.expr import identifier, quote
from sidx_templates import render

FOLDED = "folded"
"""Among the `parts` of a decoded commit: `--keep` has left only the last row of each key."""
FOLDED_ROW = 100
"""The `_outcome` of such a row, which no view but `Latest` shows."""

_ENTRY_ORDER = position_sql(["event_index"])
_NOT_IN_A_SNAPSHOT = {"ledger_close_time": "ledger_close_time = 0", "tx_hash": "empty(tx_hash_bytes)"}


class _StateTable(NamedTuple):
    """A lake table of state, as the templates read it."""

    line: str
    places: tuple[str, str]
    position: str
    subject: str
    live_until: str

    @classmethod
    def of(cls, table: LakeTable, live_until: str = "") -> "_StateTable":
        assert table.entries
        places = base_name(table.storage), table.storage
        return cls(quote(table.line), places, position_sql(table.change_order), table.entries.key[0], live_until)


def key_of(plan: Plan, view: Latest) -> list[str]:
    return [plan.naming.name("contract_id"), *view.key]


def row_order(target: Target) -> str:
    """Over the stored columns. Of one input's rows, the last is the highest."""
    return position_sql(["event_index", "item_index"] if target.has_items else ["event_index"])


def latest_columns(plan: Plan, view: Latest) -> Columns:
    target = plan.under(view)
    columns = shown_columns(target)
    for column in _NOT_IN_A_SNAPSHOT if isinstance(target, EntryTarget) else ():
        kind, doc = columns[column]
        columns[column] = f"Nullable({kind})", f"{doc} NULL for an entry from a snapshot."
    return columns | ADDED_COLUMNS


def latest_sql(plan: Plan, view: Latest) -> str:
    target = plan.under(view)
    values = plan.naming.values(target.core_columns) | {column: identifier(column) for column in target.own_columns}
    seeds, position = [], row_order(target)
    if isinstance(target, EntryTarget):
        values |= {each: f"if({absent}, NULL, {values[each]})" for each, absent in _NOT_IN_A_SNAPSHOT.items()}
        position = _ENTRY_ORDER
    else:
        seeds = [sql for _, sql in seed_queries(plan, target)]
    columns = {identifier(column): kind for column, (kind, _) in latest_columns(plan, view).items()}
    del columns[identifier("is_whole")]
    return render(
        "statements/latest.sql.j2",
        **_known(plan, view),
        columns=columns,
        key=list(map(identifier, key_of(plan, view))),
        shown=", ".join(f"{value} AS {identifier(column)}" for column, value in values.items()),
        seeds=seeds,
        position=position,
        outcomes=(Outcome.ROW.value, FOLDED_ROW),
    )


def unread_sql(plan: Plan, view: Latest) -> str:
    """For each contract and outcome, the number of current entries that a view of storage cannot read, and a ledger."""
    return render("statements/latest_unread.sql.j2", **_known(plan, view))


def state_helpers(plan: Plan, sql: str) -> dict[str, str]:
    """The definitions that a view's own SQL names, by the constant that must be read before any row."""
    words = set(re.findall(r"\w+", sql))
    helpers = {
        f"{view.name}_is_whole": render("statements/latest_known.sql.j2", **_known(plan, view))
        for view in plan.protocol.latest
        if f"{view.name}_is_whole" in words
    }
    return helpers | {f"{table.name}_is_whole": _current(plan, table) for table in _named_tables(plan, words)}


def reads_base(plan: Plan) -> bool:
    """Whether the plugin's views need the base's tables to exist."""
    return bool(plan.entry_targets or _read_tables(plan))


def known_lines(plan: Plan) -> dict[str, str]:
    """The SELECT of the view through which the plugin's others read the commit log, by its name, if they need one."""
    if not (plan.protocol.latest or _read_tables(plan)):
        return {}
    return {_lines_view(plan): render("statements/known_lines.sql.j2", folded=quote(FOLDED), only=quote(ONLY))}


def _lines_view(plan: Plan) -> str:
    return f"_{plan.protocol.name}_known"


def _read_tables(plan: Plan) -> list[LakeTable]:
    return _named_tables(plan, {word for view in plan.protocol.views for word in re.findall(r"\w+", view.sql)})


def _named_tables(plan: Plan, words: Iterable[str]) -> list[LakeTable]:
    forms, tables = ("current_{}", "known_{}", "{}_is_whole"), plan.protocol.language.state
    return [table for table in tables if {form.format(table.name) for form in forms}.intersection(words)]


def _known(plan: Plan, view: Latest) -> dict[str, Any]:
    target = plan.under(view)
    # An instance never expires, and lifetimes take as long to plan as all the rest.
    is_instance = all(parser.anchor.heads(0) == plan.protocol.language.instance_keys for parser in target.parsers)
    expiry = plan.entries.expiry if isinstance(target, EntryTarget) and not is_instance else None
    keyed = target.keyed_by_entry if isinstance(target, EntryTarget) else None
    return {
        "entry": "" if keyed is None else ", ".join(["contract_id", *(identifier(each.name) for each in keyed), ENTRY]),
        "entry_order": _ENTRY_ORDER,
        "vouched": _vouched(plan, target),
        "name": view.name,
        "storage": target.storage,
        "lines_view": _lines_view(plan),
        "line": quote(target.dataset),
        "first": plan.protocol.language.first_ledger,
        "lifetimes": expiry and _StateTable.of(expiry.table, expiry.live_until),
    }


def _vouched(plan: Plan, target: Target) -> list[str] | None:
    """Where anyone can join a role, the only contracts whose unread entries count against the others' rows."""
    roles = [plan.protocol.roles[name] for name in target.roles]
    if not any(role.any_contract or role.members_by_wasm for role in roles):
        return None
    named = (plan.protocol.listed(role, plan.passphrase) for role in roles if not role.any_contract)
    return sorted(quote(contract) for contracts in named for contract in contracts)


def _current(plan: Plan, table: LakeTable) -> str:
    assert table.entries
    return render(
        "statements/current.sql.j2",
        name=table.name,
        lines_view=_lines_view(plan),
        table=_StateTable.of(table),
        columns={column.name: column.type for column in table.columns if column.type and not column.alias},
        key=table.entries.key,
        is_removal=table.entries.is_removal,
        first=plan.protocol.language.first_ledger,
    )
