"""A late start: finds the contracts that were made in ledgers which the lake lacks, by asking a node for their events.

The events are stored like the rows that outlive `--keep`, so the tables that name contracts are decoded from them.
"""

import logging
from collections.abc import Callable, Iterable

from sidx.compiler.plan import Plan
from sidx.lake.keeping import keep_found
from sidx.lake.state import Lake
from sidx.lake.tables import holding
from sidx.language import Contracts, Protocol
from sidx.language.protocol import ANY_NETWORK
from sidx.language.steps import Input, Step
from sidx.ranges import Spans
from sidx.sources import LedgerSource
from sidx.store import Store

_BY = "@"
"""A mark is `TOPIC@CONTRACT`, where an empty half stands for any. It says that all such events were kept."""

log = logging.getLogger(__name__)


def may_grow(role: Contracts) -> bool:
    return bool(role.discovered_by) or role.members_by_wasm or role.any_contract


def search_marks(db: Store, plan: Plan) -> frozenset[str]:
    """Names the events that a plugin's context is made from. Empty if no search could give all that it takes."""
    return frozenset(
        f"{topic.hex()}{_BY}{contract}"
        for step, role in _sought(db, plan)
        for topic in step.heads(0) or [b""]
        for contract in ([""] if may_grow(role) else plan.protocol.listed(role, plan.passphrase))
    )


def unsearched(db: Store, lake: Lake, plan: Plan) -> Spans:
    """The ledgers, before the lake or dropped from it, in which members may have been made unseen."""
    known = lake.headers.spans | lake.headers.dropped
    if not known or not (marks := search_marks(db, plan)):
        return Spans()
    # Nothing says when an operator's own contract was made.
    start = min(
        0 if role.listed.get(ANY_NETWORK) else role.first_ledgers.get(plan.passphrase, 0)
        for _, role in _sought(db, plan)
    )
    absent = (Spans.between(last=known.first - 1) | lake.headers.dropped) & Spans.between(start)
    return absent - lake.kept.where(lambda commit: marks <= commit.parts).spans


def warn_of_unsearched(db: Store, protocols: Iterable[Protocol]) -> None:
    for protocol in protocols if db.chain.can_search else ():
        if spans := unsearched(db, Lake.read(db), Plan(protocol, db.passphrase)):
            log.warning(
                "%s does not know the contracts made in %ss %s, which the lake lacks. `sidx repair URL` finds them",
                protocol.name,
                db.chain.unit,
                spans,
            )


def search(
    db: Store, source: LedgerSource, protocols: Iterable[Protocol], should_stop: Callable[[], bool] = lambda: False
) -> Spans:
    """Fetch what the plugins lack, newest first, and return the ledgers that it has searched."""
    if not source.can_search:
        return Spans()
    plans = [Plan(protocol, db.passphrase) for protocol in protocols]
    lake, datasets = Lake.read(db), db.chain.datasets_of(db.chain.events)
    wanted = Spans.union(unsearched(db, lake, plan) for plan in plans) if holding(lake.headers, datasets) else Spans()
    if not wanted:
        return wanted
    # A search replaces what was kept of its ledgers, so it also repeats the earlier ones.
    earlier = {part for _, commit in lake.kept.within(wanted) for part in commit.parts if _BY in part}
    marks = frozenset(earlier).union(*(search_marks(db, plan) for plan in plans))
    topics, contracts = (set(half) for half in zip(*(mark.split(_BY) for mark in marks), strict=True))
    filters = [] if "" in contracts else sorted(contracts), [] if "" in topics else sorted(map(bytes.fromhex, topics))
    parts = marks.union(datasets, *(plan.protocol.needs for plan in plans))
    log.info("searching %ss %s of %s for contracts older than the lake", db.chain.unit, wanted, source.name)
    found = (each for span in reversed(list(wanted)) for each in source.search(span, *filters))
    return keep_found(db, found, parts, should_stop)


def _sought(db: Store, plan: Plan) -> list[tuple[Step, Contracts]]:
    parsers = [parser for target in plan.context_targets for parser in target.parsers]
    if not db.chain.can_search or any(parser.steps[1:] or parser.anchor.input is not Input.EVENT for parser in parsers):
        return []
    roles = plan.protocol.roles
    return [(parser.anchor, roles[name]) for parser in parsers for name in parser.anchor.emitters.role_names]
