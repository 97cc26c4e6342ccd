"""What the lake holds that a plugin misses."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from sidx.authoring.differences import Closest, closest, closest_of
from sidx.authoring.matching import Fits, Matcher
from sidx.authoring.shapes import Event, EventShape, shapes_of
from sidx.authoring.shapes.events import PLACE, SOURCE_COLUMNS, events_at
from sidx.authoring.shapes.layouts import Layout, layouts
from sidx.authoring.shapes.tree import key_of, parse, words_of
from sidx.chains.stellar.code import wasm_history
from sidx.compiler.inputs import POSSIBLE, has_head
from sidx.language.rows import Ignored
from sidx.language.steps import BEFORE, BODY, Input, Step
from sidx_decoders.patterns import Pattern
from sidx_decoders.patterns.combinators import ABSENT
from sidx_decoders.sql.expr import TRUE, Expr, all_of, any_of, call, name
from sidx_decoders.sql.render import select
from sidx_decoders.stellar.scval.containers import Instance, Vec
from sidx_decoders.stellar.scval.wire import words


@dataclass(frozen=True)
class Miss:
    """A shape that members emit, and that no parser of their version fits."""

    emitter: str
    shape: EventShape
    example: Event
    closest: Closest | None


@dataclass(frozen=True)
class IdleParser:
    """A storage parser that never fits. A key that is spelt wrong gives no row, and no failure either."""

    step: Step
    changes: int
    """Those that it seems to be meant for."""
    example: Event
    closest: Closest


@dataclass(frozen=True)
class UnlistedHash:
    role: str
    hash: str
    contracts: list[str]


@dataclass(frozen=True)
class LakeFindings:
    misses: list[Miss]
    hashes: list[UnlistedHash]
    failures: dict[str, int]
    """What the last backfill refused for a reason that no single event's shape shows, by reason."""
    lookalikes: dict[str, int]
    """For each contract that is no member, how many of its events have a parser's shape."""
    may_lack_members: bool
    unchecked: int
    """The members' events and calls that were left out, as they have too many different names."""
    idle: list[IdleParser]
    near_misses: list[Miss]
    """Events that have a parser's name and fit none, from contracts that are members only through `any_contract`."""


def check_lake(matcher: Matcher) -> LakeFindings:
    source = _watched(matcher)
    found, [(total,)] = layouts(matcher.db, source), matcher.db.rows(f"SELECT count() FROM ({source})")
    misses, unchecked = _misses(matcher, found), total - sum(layout.count for layout in found)
    hashes, failures, lookalikes = _hashes(matcher), _failures(matcher, misses), _lookalikes(matcher)
    idle, near_misses = list(_idle_parsers(matcher)), _near_misses(matcher)
    return LakeFindings(misses, hashes, failures, lookalikes, matcher.may_lack_members, unchecked, idle, near_misses)


def _watched(matcher: Matcher) -> str:
    """Storage holds much that a plugin has no use for, and so may a stranger's events."""
    is_member = matcher.scope.watched(matcher.protocol.roles)
    calls = matcher.scope.may_fit((step for step in matcher.steps if step.input is Input.CALL), leading=1)
    return matcher.inputs({Input.EVENT: is_member} | {kind: all_of(each, is_member) for kind, each in calls.items()})


def _misses(matcher: Matcher, found: list[Layout]) -> list[Miss]:
    shaped = matcher.shaped(event for layout in found for event in layout.examples)
    admitted = matcher.admitted(shaped)
    missed: dict[tuple[Input, int], list[Layout]] = defaultdict(list)
    for layout in (layout for layout in found if not admitted[layout.first] and not admitted[layout.last]):
        missed[layout.first.input, layout.first.possible].append(layout)
    misses = [_miss(matcher, shape, shaped) for alike in missed.values() for shape in shapes_of(alike)]
    return sorted(misses, key=lambda miss: -miss.shape.count)


def _miss(matcher: Matcher, shape: EventShape, shaped: Fits) -> Miss:
    example = shape.examples[0]
    return Miss(matcher.describe(example.possible), shape, example, closest(matcher, example, shaped[example]))


def _near_misses(matcher: Matcher) -> list[Miss]:
    """These are no failures, so nothing else counts them."""
    steps = [step for step in matcher.steps if matcher.plan.mask(step.emitters) & matcher.plan.strangers]
    is_stranger = all_of(name("contract_id").ne(""), ~matcher.scope.watched(matcher.protocol.roles))
    misses = []
    for kind in (Input.EVENT, Input.CALL):
        own = [step for step in steps if step.input is kind]
        if named := [step for step in own if step.heads(0) and step.into is not Ignored]:
            is_named = any_of(*(all_of(has_head([step], 0), has_head([step], 1)) for step in named))
            source = matcher.inputs({kind: all_of(is_stranger, is_named)})
            columns = {each: name(each) for each in SOURCE_COLUMNS}
            found = layouts(matcher.db, select(columns, source, ~any_of(*(step.fits for step in own))))
            misses += [_miss(matcher, shape, {shape.examples[0]: []}) for shape in shapes_of(found)]
    return sorted(misses, key=lambda miss: -miss.shape.count)


def _hashes(matcher: Matcher) -> list[UnlistedHash]:
    """A role that lists no hash, or that decodes by shape, takes any code."""
    strict = {key: role for key, role in matcher.protocol.roles.items() if role.wasm and not role.by_shape}
    roles = {contract: strict[member.role] for contract, member in matcher.members.items() if member.role in strict}
    running: dict[tuple[str, str], list[str]] = defaultdict(list)
    for contract, history in sorted(wasm_history(matcher.db, matcher.lake, roles).items()):
        for digest in {digest for _, digest in history if digest} - roles[contract].wasm.keys():
            running[roles[contract].name, digest].append(contract)
    return [UnlistedHash(role, digest, contracts) for (role, digest), contracts in sorted(running.items())]


def _failures(matcher: Matcher, misses: list[Miss]) -> dict[str, int]:
    """Those that no other finding explains. A wrong shape may lie in values, which a layout's examples do not show."""
    output = matcher.plan.failures
    if not (owners := matcher.owners[output]):
        return {}
    explained = ["unknown_wasm", "unknown_event", "wrong_shape"] if misses else ["unknown_wasm"]
    rows = matcher.db.rows(f"SELECT reason, count() FROM {output.storage} WHERE {owners.sql_filter()} GROUP BY reason")
    return {reason: count for reason, count in sorted(rows) if reason not in explained}


def _lookalikes(matcher: Matcher) -> dict[str, int]:
    anchors = [parser.anchor for parser in matcher.protocol.parsers if parser.table is not Ignored.__table__]
    steps = [step for step in anchors if step.input is Input.EVENT and step.heads(0)]
    if matcher.plan.strangers or not steps:
        return {}
    is_stranger = all_of(name("contract_id").ne(""), ~matcher.scope.watched(matcher.protocol.roles))
    source = matcher.scope.source({Input.EVENT: all_of(has_head(steps, 0), has_head(steps, 1), is_stranger)})
    fitting = select({"contract_id": name("contract_id")}, source, any_of(*(step.fits for step in steps)))
    return dict(
        matcher.db.rows(f"SELECT contract_id, count() AS n FROM ({fitting}) GROUP BY ALL ORDER BY n DESC, contract_id")
    )


def _idle_parsers(matcher: Matcher) -> Iterator[IdleParser]:
    steps = [step for step in matcher.steps if step.input is Input.STORAGE]
    for step in steps:
        source = matcher.inputs({Input.STORAGE: matcher.scope.emitted_by(step.emitters.role_names)})
        is_meant = all_of(POSSIBLE.shares_bits(matcher.plan.mask(step.emitters)), _seems_meant(matcher, step, steps))
        judged = select({each: name(each) for each in SOURCE_COLUMNS} | {"_fits": step.fits}, source, is_meant)
        [(changes, fitting, last)] = matcher.db.rows(f"SELECT count(), countIf(_fits), max({PLACE}) FROM ({judged})")
        if changes and not fitting:
            example = events_at(matcher.db, source, [last])[last]
            yield IdleParser(step, changes, example, closest_of(matcher, example, [step]))


def _seems_meant(matcher: Matcher, step: Step, steps: list[Step]) -> Expr:
    """A member's instance, or an entry under the step's key, or one of that name which no other step is for."""
    has_past = BEFORE.ne("") if step.before and ABSENT not in step.before.alternatives else TRUE
    is_alike = all_of(BODY.eq("") if step.is_removal else BODY.ne(""), has_past)
    if isinstance(step.data, Instance):
        is_named = _holds_a_name(BODY, list(step.data.storage.entries))
        return all_of(is_alike, step.has_topics, any_of(matcher.scope.watched(step.emitters.role_names), is_named))
    is_claimed = any_of(*(other.has_topics for other in steps))
    is_near = all_of(_holds_a_name(name("topic_0_xdr"), step.topics.fixed), ~is_claimed)
    return all_of(is_alike, any_of(step.has_topics, is_near))


def _holds_a_name(column: Expr, keys: list[Pattern]) -> Expr:
    """As a Symbol or a String, which both have their length before them."""
    heads = [key.items.fixed[0] if isinstance(key, Vec) and key.items.fixed else key for key in keys]
    values = [value for head in heads for literal in head.literals or () if (value := parse(literal))]
    names = [word.encode() for value in values if key_of(value) for word in words_of(value)[:1]]
    return any_of(*(call("position", column, words(len(each)) + each) > 0 for each in names))
