"""What the tables under `Latest` views lack of the base of state."""

from sidx.projector.pending import Work, pending
from sidx.projector.state import State
from sidx.ranges import Commit, Spans, Status


def pending_base(state: State, forced: Spans | None = None) -> Work:
    if not (state.plan.entry_targets and state.lake.base):
        return {}
    return pending(state, state.plan.entry_targets, ~state.lake.beyond_base, forced)


def hidden_by_base(state: State, attempt: int) -> list[Commit]:
    """Tombstones for rows from ledgers that the base passed over. It may have forgotten what later ended them."""
    return [
        Commit(target.dataset, attempt, span, Status.RETRACTED)
        for target in state.plan.entry_targets
        for span in state.owners[target].spans - state.lake.beyond_base - state.inputs(target).spans
    ]
