"""Checks the base of state. Its problems name no span, since loading ledgers again would not mend them."""

from sidx.audit.problems import Kind, Problem
from sidx.errors import PluginError
from sidx.lake import LAKE
from sidx.lake.base import DAMAGE_ADVICE, lost_changes, miscounted_layers, state_tables
from sidx.lake.snapshots import snapshot_of
from sidx.lake.state import Lake
from sidx.projector.base import pending_base
from sidx.projector.state import State
from sidx.ranges import Spans
from sidx.store import Store


def base_damage(db: Store) -> list[Problem]:
    lake = Lake.read(db)
    return [
        Problem(
            Kind.WRONG_COUNT,
            LAKE,
            detail=f"{commit.rows} rows were committed to the base of {table.name} for {db.chain.unit}s {commit.span}, "
            f"and it has {rows}. {DAMAGE_ADVICE}",
            is_for_repair=False,
        )
        for table in state_tables(db)
        for commit, rows in miscounted_layers(db, table, lake.base_owners(table.storage)).items()
    ]


def base_gaps(db: Store, bounds: Spans) -> tuple[list[Problem], Spans]:
    """The changes that `--keep` has lost. Without a snapshot nobody asked for whole state, so they are only named."""
    lake = Lake.read(db)
    if not ((lost := lost_changes(db, lake) & bounds) and snapshot_of(lake.base)):
        return [], lost
    cause = f"--keep went on without the changes of {db.chain.unit}s {lost}, so the state is no longer whole"
    return [Problem(Kind.MISSING, LAKE, detail=f"{cause}. Run `sidx snapshot` again", is_for_repair=False)], Spans()


def undecoded_base(state: State | PluginError) -> list[Problem]:
    """Rows from the changes that `--keep` has since folded are as right as those from the base."""
    if isinstance(state, PluginError):
        return []
    return [
        Problem(Kind.MISSING, state.plan.protocol.name, detail=f"{output.name} is behind the base of state")
        for output, spans in pending_base(state).items()
        if spans - state.owners[output].not_from(state.inputs(output))
    ]
