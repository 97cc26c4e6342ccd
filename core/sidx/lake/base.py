"""The base of state: each entry as one ledger left it, in the place of all the changes up to that ledger."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from sidx.chain import LakeTable
from sidx.errors import SettingsError
from sidx.lake.state import BASE, Lake, base_line
from sidx.ranges import Commit, CommitLog, Ownership, Span, Spans, Status, count_by_span, remove_rows, require_rows
from sidx.store import Store
from sidx.store.tables import base_name, base_sql

DAMAGE_ADVICE = "Only `sidx snapshot` or a backup can make the base of state again"


class Known(NamedTuple):
    """How much a lake knows of the state."""

    base: int | None
    """The last ledger of the base, if there is one."""
    whole_through: int | None
    """The last ledger at which every entry is known, if there is one."""
    is_whole: bool
    """Whether the lake holds nothing after that ledger."""


def state_tables(db: Store) -> list[LakeTable]:
    return [table for table in db.chain.tables if table.entries]


def folded_tables(db: Store) -> list[LakeTable]:
    return [table for table in state_tables(db) if table.entries and table.entries.is_folded]


def create_base(db: Store) -> None:
    """Its tables are made when they are first needed."""
    for table in state_tables(db):
        db.command(base_sql(table, db.engine_prefix))


def known_state(db: Store, lake: Lake, tables: Iterable[LakeTable] = ()) -> Known:
    """Of these tables together, or of all whose base `--keep` carries on."""
    tables = list(tables) or folded_tables(db)
    known = ~Spans.union(~lake.known_state(table.storage) for table in tables) if tables else Spans()
    run, base = known.around(db.chain.first_ledger), lake.base.spans.last if lake.base else None
    through = run.last if run and run.last >= (base or 0) else None
    return Known(base, through, through is not None and not lake.headers.spans & Spans.between(through + 1))


def lost_changes(db: Store, lake: Lake) -> Spans:
    """The ledgers that `--keep` passed by between two that the base has. Loading them now cannot put them in."""
    held = [lake.known_state(table.storage) for table in folded_tables(db)]
    return Spans.union(Spans.between(each.first, each.last) - each for each in held if each) - lake.beyond_base


def miscounted_layers(db: Store, table: LakeTable, owners: Ownership) -> dict[Commit, int]:
    """The commits that have other rows than they wrote, with how many. One that is seen only in part may have fewer."""
    ledgers = f"SELECT ledger FROM {base_name(table.storage)} WHERE {owners.sql_filter()}"
    counts = count_by_span(db, ledgers, owners) if owners else {}
    return {
        commit: rows
        for span, commit in owners
        if (rows := counts.get(span.first, 0)) > commit.rows or (span == commit.span and rows < commit.rows)
    }


class BaseWriter:
    """Fills the base anew with the whole state at one ledger. Nothing shows before `commit`.

    Insert each entry once into `table_of(…)`, at the ledger that last changed it, with `_attempt` set to `attempt`.
    To resume, pass the attempt of the earlier try.
    """

    def __init__(self, db: Store, ledger: int, attempt: int | None = None) -> None:
        self._db, self._log, self._span = db, CommitLog(db), Span(0, ledger)
        self.attempt = attempt or self._log.new_attempt()
        self._require_not_behind()
        create_base(db)

    @staticmethod
    def table_of(table: LakeTable) -> str:
        return base_name(table.storage)

    def commit(self, rows: Mapping[LakeTable, int], context: str = "") -> None:
        """`rows` counts what each table was given. Of a table that it leaves out, the base knows nothing."""
        own = f"_attempt = {self.attempt} AND {Spans([self._span]).sql_filter()}"
        require_rows(self._db, {self.table_of(table): count for table, count in rows.items()}, own)
        self._require_not_behind()
        commits = [Commit(BASE, self.attempt, self._span, rows=sum(rows.values()), context=context)]
        for table in state_tables(self._db):
            status = Status.COMMITTED if table in rows else Status.RETRACTED
            commit = Commit(base_line(table.line), self.attempt, self._span, status, rows.get(table, 0))
            commits.append(replace(commit, parts=self._db.chain.datasets_of(table)))
        self._log.record(commits)

    def discard(self) -> None:
        for table in state_tables(self._db):
            remove_rows(self._db, self.table_of(table), f"_attempt = {self.attempt}")

    def _require_not_behind(self) -> None:
        """A later base has forgotten removals, so it cannot lie on an earlier one."""
        layers, unit = Lake.read(self._db).base, self._db.chain.unit
        if layers and layers.spans.last > self._span.last:
            raise SettingsError(
                f"the base of state in {self._db.name} is already at {unit} {layers.spans.last}, "
                f"so it cannot take the state at {self._span.last}. Choose that {unit} or a later one"
            )
        if any(layer.attempt > self.attempt for _, layer in layers):
            raise SettingsError(f"another snapshot has been loaded into {self._db.name} meanwhile. Start this one anew")
