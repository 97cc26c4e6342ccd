"""The entries of storage that `Latest` views lack because they cannot read them, for reports."""

from collections import defaultdict
from typing import NamedTuple

from sidx.compiler.latest import known_lines, unread_sql
from sidx.compiler.reading import Misfit, Outcome
from sidx.projector.state import State
from sidx.store.schema import table_names

_REASONS = {each.value: each.name.lower() for each in (*Outcome, *Misfit)}


class Unread(NamedTuple):
    """A watched contract's current entries that one view cannot read, for one reason."""

    view: str
    contract: str
    reason: str
    """As in `decode_failures`."""
    entries: int
    ledger: int
    """The last that changed one."""


def unread_entries(state: State) -> list[Unread]:
    """Those of strangers are left out, as their events are from `decode_failures`."""
    db, plan = state.snapshot.db, state.plan
    targets = [target for target in plan.entry_targets if state.owners[target]]
    if not targets or not table_names(db) >= {*known_lines(plan), *(target.storage for target in targets)}:
        return []
    # This is far quicker to plan than what tells whether they are still current.
    ever = " UNION ALL ".join(
        f"SELECT DISTINCT '{target.name}', contract_id FROM {target.storage} WHERE _outcome > {Outcome.NO_ROW}"
        for target in targets
    )
    suspects = {view for view, contract in db.rows(ever) if contract in state.context.members}
    return [
        Unread(view.name, contract, _REASONS[outcome], entries, ledger)
        for view in plan.protocol.latest
        if view.name in suspects
        for contract, outcome, entries, ledger in db.rows(unread_sql(plan, view))
        if contract in state.context.members
    ]


def describe_unread(plugin: str, found: list[Unread]) -> list[str]:
    """One line for each view."""
    by_view: dict[str, list[Unread]] = defaultdict(list)
    for each in found:
        by_view[each.view].append(each)
    lines = []
    for view, own in by_view.items():
        count, last = sum(each.entries for each in own), max(own, key=lambda each: each.ledger)
        lines.append(
            f"{view} is not whole: it cannot read {count:,} {'entry' if count == 1 else 'entries'} of storage, such as "
            f"one of {last.contract} from ledger {last.ledger} ({last.reason}). "
            f"See `sidx inspect` of that contract, or for a snapshot's entries `sidx plugin check {plugin}`"
        )
    return lines
