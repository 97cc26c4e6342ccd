"""Finds contracts that a plugin does not watch, though their events fit its parsers or they run its code.

They give no row, since anyone can imitate a contract. But one may be a member that the lake began too late to
discover, so they are named. What a backfill finds is stored, because `status` must not read the lake.
"""

import hashlib
from dataclasses import dataclass, replace

from sidx.compiler.context import Context
from sidx.compiler.inputs import Scope, has_head
from sidx.compiler.plan import Plan
from sidx.database import quote
from sidx.errors import DatabaseError
from sidx.language.rows import Ignored
from sidx.language.steps import Input, Step
from sidx.projector.state import State
from sidx.ranges import Commit, CommitLog, Span, Spans, grown, leaving_for_later
from sidx.store import Store
from sidx_decoders.sql.expr import all_of, call, name, when
from sidx_decoders.sql.render import UNMERGED, select
from sidx_templates import render

MOST_CANDIDATES = 5000
"""Of pairs of a contract and an event's name, the busiest first."""
_LEDGERS_SAMPLED = 3

_Finding = tuple[str, str, bytes]
"""A contract, a role, and the first topic of its events that fit, or none if it runs the role's code."""


@dataclass(frozen=True)
class Lookalike:
    contract: str
    role: str
    runs_its_code: bool
    kinds_of_event: int
    """How many of the role's events it emits, by their first topic."""

    def __str__(self) -> str:
        likeness = "runs the code of" if self.runs_its_code else "emits events of"
        return f"{self.contract} {likeness} the role {self.role}"


def seek(state: State, window: Spans) -> None:
    """Look at the ledgers that have not been looked at under their present owner."""
    if state.plan.targets and not state.plan.strangers:
        with leaving_for_later(f"look for contracts like those of {state.plan.protocol.name}"):
            _seek(state, window)
            _seek_in_snapshot(state)


def _seek(state: State, window: Spans) -> None:
    db, dataset = state.snapshot.db, _dataset(state.plan)
    seen, inputs = state.snapshot.lines[dataset], state.lake.inputs([db.chain.events.storage]).within(window)
    if not (new := inputs.within(~seen.spans | seen.not_from(inputs))):
        return
    scope = state.scope(new.spans)
    _store(db, dataset, _by_code(db, scope) | _by_events(db, scope))
    log = CommitLog(db)
    # Under the lake's own attempts, so that the commits grow as the lake's do.
    looked = [Commit(dataset, commit.attempt, span, source_attempt=commit.attempt) for span, commit in new]
    log.record(grown(log.entries([dataset], Span(max(new.spans.first - 1, 0), new.spans.last)), looked))


def _seek_in_snapshot(state: State) -> None:
    """A snapshot shows the code of contracts that no ledger of the lake does. It counts as ledger 0 in the log."""
    db, dataset = state.snapshot.db, _dataset(state.plan)
    seen = {commit.attempt for _, commit in state.snapshot.lines[dataset].within(Spans.of([0]))}
    for attempt in {each.attempt for table in db.chain.code.tables for _, each in state.lake.base_owners(table)} - seen:
        _store(db, dataset, _by_code(db, state.scope(Spans.between())))
        CommitLog(db).record([Commit(dataset, attempt, Span(0, 0))])


def _store(db: Store, dataset: str, findings: set[_Finding]) -> None:
    if findings:
        db.command(render("ddl/lookalikes.sql.j2", engine_prefix=db.engine_prefix))
        rows = (f"({quote(dataset)}, {quote(each)}, {quote(role)}, {quote(topic)})" for each, role, topic in findings)
        db.command(f"INSERT INTO _lookalikes VALUES {', '.join(rows)}")


def found(state: State) -> list[Lookalike]:
    """The most alike come first."""
    try:
        rows = state.snapshot.db.rows(
            "SELECT contract_id, role, max(topic_0_xdr = '') AS runs, "
            "uniqExactIf(topic_0_xdr, topic_0_xdr != '') AS kinds "
            f"FROM _lookalikes WHERE dataset = {quote(_dataset(state.plan))} GROUP BY contract_id, role "
            "ORDER BY runs DESC, kinds DESC, contract_id, role LIMIT 1 BY contract_id"
        )
    except DatabaseError as error:
        if error.code != "UNKNOWN_TABLE":  # It is made when the first is found.
            raise
        return []
    return [
        Lookalike(contract, role, bool(runs), kinds)
        for contract, role, runs, kinds in rows
        if contract not in state.context.members
    ]


def _dataset(plan: Plan) -> str:
    hashes = sorted((role.name, digest) for role in plan.protocol.roles.values() for digest in role.wasm)
    fingerprint = hashlib.sha256(repr((plan.failures.fingerprint, hashes)).encode()).hexdigest()[:12]
    return f"{plan.protocol.name}:lookalikes@{fingerprint}"


def _by_code(db: Store, scope: Scope) -> set[_Finding]:
    return {
        (contract, role.name, b"")
        for role in scope.plan.protocol.roles.values()
        for contract in db.chain.code.running(db, scope.lake, role.wasm) - scope.context.members.keys()
    }


def _by_events(db: Store, scope: Scope) -> set[_Finding]:
    """Names are cheap to compare, so shapes are judged only on a few ledgers of each contract that has the names."""
    steps = [
        parser.anchor
        for parser in scope.plan.protocol.parsers
        if parser.anchor.input is Input.EVENT and parser.table is not Ignored.__table__
    ]
    topic, contract = name("topic_0_xdr"), name("contract_id")
    is_named = all_of(has_head(steps, 0), ~topic.is_in(sorted(db.chain.token_topics)))
    is_candidate = all_of(is_named, contract.ne(""), ~scope.watched(scope.plan.protocol.roles))
    anyone = replace(scope, context=Context())  # Versions play no part here, and would be one more long list.
    named = anyone.source({Input.EVENT: is_candidate})
    candidates = db.rows(
        f"SELECT contract_id, topic_0_xdr, groupUniqArray({_LEDGERS_SAMPLED})(ledger) FROM ({named}) "
        f"GROUP BY contract_id, topic_0_xdr ORDER BY count() DESC LIMIT {MOST_CANDIDATES}",
        binary=True,
    )
    heads = {head for _, head, _ in candidates}
    if not (steps := [step for step in steps if heads.intersection(step.heads(0) or heads)]):
        return set()
    ledgers = sorted({ledger for *_, sampled in candidates for ledger in sampled})
    sample = all_of(contract.is_in({each for each, *_ in candidates}), name("ledger").is_in(ledgers), is_named)
    fitting = call("array", *(when(step.fits, number, 0) for number, step in enumerate(steps, 1)))
    judged = select({"_contract": contract, "_topic": topic, "_fitting": fitting}, anyone.source({Input.EVENT: sample}))
    fitted = f"SELECT DISTINCT _contract, _topic, arrayJoin(_fitting) FROM ({judged})"
    rows = db.rows(fitted, binary=True, settings=UNMERGED)
    return {(each.decode(), _role(steps[number - 1]), head) for each, head, number in rows if number and head}


def _role(step: Step) -> str:
    return step.emitters.choices[0][0].name
