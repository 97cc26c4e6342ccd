"""Finds contracts that a plugin does not watch, though their events fit its parsers or they run its code.

They give no row, since anyone can imitate a contract. But one may be a member that the lake began too late to
discover, so they are named. What a backfill finds is stored, because `status` must not read the lake.
"""

import hashlib
from collections import defaultdict
from dataclasses import dataclass

from sidx.compiler.context import Context
from sidx.compiler.inputs import Scope, has_head
from sidx.compiler.plan import Plan
from sidx.database import Database, quote, quote_all
from sidx.errors import DatabaseError
from sidx.lake.tables import EVENTS, VERSIONS
from sidx.language.rows import Ignored
from sidx.language.steps import Input, Step
from sidx.ranges import Commit, CommitLog, Ownership, Spans, grown, owners_among
from sidx_decoders.sql.expr import all_of, call, name, when
from sidx_decoders.sql.render import expression, select
from sidx_templates import render

MOST_CANDIDATES = 5000
"""Of pairs of a contract and an event's name, the busiest first."""
_LEDGERS_SAMPLED = 3

_TOKEN_TOPICS = {
    b"\0\0\0\x0f" + len(word).to_bytes(4) + word + bytes(-len(word) % 4)
    for word in b"transfer mint burn approve clawback set_admin set_authorized fee".split()
}
"""Every token emits these (SEP-41, CAP-67), so they say nothing of a protocol."""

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
        return f"{self.contract} {likeness} its {self.role}"


def seek(db: Database, plan: Plan, context: Context, lake: Ownership) -> None:
    """Look at the ledgers that have not been looked at under their present owner."""
    if plan.strangers:
        return
    log, dataset = CommitLog(db), _dataset(plan)
    recorded = log.entries([dataset])
    seen: dict[int, Spans] = defaultdict(Spans)
    for span, commit in owners_among(recorded):
        seen[commit.attempt] |= Spans([span])
    new = Ownership((part, commit) for span, commit in lake for part in Spans([span]) - seen[commit.attempt])
    if not new:
        return
    scope = Scope(plan, context, new.sql_filter())
    if findings := _by_code(db, scope) | _by_events(db, scope):
        db.command(render("ddl/lookalikes.sql.j2", engine_prefix=db.engine_prefix))
        rows = (f"({quote(dataset)}, {quote(each)}, {quote(role)}, {quote(topic)})" for each, role, topic in findings)
        db.command(f"INSERT INTO _lookalikes VALUES {', '.join(rows)}")
    log.record(grown(recorded, (Commit(dataset, commit.attempt, span) for span, commit in new)))


def found(db: Database, plan: Plan, context: Context) -> list[Lookalike]:
    """The most alike come first."""
    try:
        rows = db.rows(
            "SELECT contract_id, role, max(topic_0_xdr = '') AS runs, "
            "uniqExactIf(topic_0_xdr, topic_0_xdr != '') AS kinds "
            f"FROM _lookalikes WHERE dataset = {quote(_dataset(plan))} GROUP BY contract_id, role "
            "ORDER BY runs DESC, kinds DESC, contract_id, role LIMIT 1 BY contract_id"
        )
    except DatabaseError as error:
        if error.code != "UNKNOWN_TABLE":  # It is made when the first is found.
            raise
        return []
    return [
        Lookalike(contract, role, bool(runs), kinds)
        for contract, role, runs, kinds in rows
        if contract not in context.members
    ]


def _dataset(plan: Plan) -> str:
    hashes = sorted((role.name, digest) for role in plan.protocol.roles.values() for digest in role.wasm)
    fingerprint = hashlib.sha256(repr((plan.failures.fingerprint, hashes)).encode()).hexdigest()[:12]
    return f"{plan.protocol.name}:lookalikes@{fingerprint}"


def _by_code(db: Database, scope: Scope) -> set[_Finding]:
    roles = {digest: role.name for role in scope.plan.protocol.roles.values() for digest in role.wasm}
    if not roles:
        return set()
    rows = db.rows(
        f"SELECT DISTINCT contract_id, wasm_hash FROM {VERSIONS} "
        f"WHERE {scope.owners} AND tag IS NULL AND wasm_hash IN {quote_all(roles)}"
    )
    return {(contract, roles[digest], b"") for contract, digest in rows if contract not in scope.context.members}


def _by_events(db: Database, scope: Scope) -> set[_Finding]:
    """Names are cheap to compare, so shapes are judged only on a few ledgers of each contract that has the names."""
    steps = [
        parser.anchor
        for parser in scope.plan.protocol.parsers
        if parser.anchor.input is Input.EVENT and parser.table is not Ignored.__table__
    ]
    topic, contract = name("topic_0_xdr"), name("contract_id")
    is_named = all_of(has_head(steps, 0), ~topic.is_in(sorted(_TOKEN_TOPICS)))
    is_candidate = all_of(is_named, ~contract.is_in(["", *scope.context.members]))
    candidates = db.rows(
        f"SELECT contract_id, topic_0_xdr, groupUniqArray({_LEDGERS_SAMPLED})(ledger) FROM {EVENTS} "
        f"PREWHERE {expression(is_candidate)} WHERE {scope.owners} "
        f"GROUP BY contract_id, topic_0_xdr ORDER BY count() DESC LIMIT {MOST_CANDIDATES}",
        binary=True,
    )
    heads = {head for _, head, _ in candidates}
    if not (steps := [step for step in steps if heads.intersection(step.heads(0) or heads)]):
        return set()
    ledgers = sorted({ledger for *_, sampled in candidates for ledger in sampled})
    sample = all_of(contract.is_in({each for each, *_ in candidates}), name("ledger").is_in(ledgers), is_named)
    fitting = call("array", *(when(step.fits, number, 0) for number, step in enumerate(steps, 1)))
    judged = select({"_contract": contract, "_topic": topic, "_fitting": fitting}, scope.source({Input.EVENT: sample}))
    rows = db.rows(f"SELECT DISTINCT _contract, _topic, arrayJoin(_fitting) FROM ({judged})", binary=True)
    return {(each.decode(), _role(steps[number - 1]), head) for each, head, number in rows if number and head}


def _role(step: Step) -> str:
    return step.emitters.choices[0][0].name
