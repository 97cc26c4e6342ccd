"""What the lake holds that a plugin misses."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from sidx.authoring.differences import Closest, closest, closest_of
from sidx.authoring.events import PLACE, Event, Layout, Shape, events_at
from sidx.authoring.matching import Fits, Matcher
from sidx.authoring.toolkits import Toolkit, toolkit_of
from sidx.compiler.failures import is_meant_for
from sidx.compiler.inputs import POSSIBLE, has_head
from sidx.language.rows import Ignored
from sidx.language.steps import Input, Step
from sidx_decoders.sql.expr import FALSE, Expr, all_of, any_of, name
from sidx_decoders.sql.render import UNMERGED, select

_CALLS = (Input.CALL, Input.INVOCATION)


@dataclass(frozen=True)
class Miss:
    """A shape that members emit, and that no parser of their version fits."""

    emitter: str
    shape: Shape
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
    found = _toolkit(matcher).layouts(matcher.db, source)
    [(total,)] = matcher.db.rows(f"SELECT count() FROM ({source})")
    misses, unchecked = _misses(matcher, found), total - sum(layout.count for layout in found)
    hashes, failures, lookalikes = _hashes(matcher), _failures(matcher, misses), _lookalikes(matcher)
    idle, near_misses = list(_idle_parsers(matcher)), _near_misses(matcher)
    misses += _missed_entries(matcher, {each.step for each in idle})
    return LakeFindings(misses, hashes, failures, lookalikes, matcher.may_lack_members, unchecked, idle, near_misses)


def _toolkit(matcher: Matcher) -> Toolkit:
    return toolkit_of(matcher.db.chain.name)


def _watched(matcher: Matcher) -> str:
    """Storage holds much that a plugin has no use for, and so may a stranger's events."""
    is_member = matcher.scope.watched(matcher.protocol.roles)
    calls: dict[Input, Expr] = {}
    for step in (step for step in matcher.steps if step.input in _CALLS):
        is_meant = all_of(
            matcher.scope.emitted_by(step.emitters.role_names), is_meant_for(step, step.emitters.language)
        )
        calls[step.input] = any_of(calls.get(step.input, FALSE), is_meant)
    return matcher.inputs({Input.EVENT: is_member} | {kind: all_of(each, is_member) for kind, each in calls.items()})


def _misses(matcher: Matcher, found: list[Layout]) -> list[Miss]:
    shaped = matcher.shaped(event for layout in found for event in layout.examples)
    admitted = matcher.admitted(shaped)
    missed: dict[tuple[Input, int], list[Layout]] = defaultdict(list)
    for layout in (layout for layout in found if not admitted[layout.first] and not admitted[layout.last]):
        missed[layout.first.input, layout.first.possible].append(layout)
    shapes = [shape for alike in missed.values() for shape in _toolkit(matcher).shapes_of(alike)]
    misses = [_miss(matcher, shape, shaped) for shape in shapes]
    return sorted(misses, key=lambda miss: -miss.shape.count)


def _missed_entries(matcher: Matcher, idle: set[Step]) -> list[Miss]:
    """A `Latest` view leaves out the entries of a snapshot whose values do not fit, and they are no failures."""
    anchors = [parser.anchor for target in matcher.plan.entry_targets for parser in target.parsers]
    meant = [
        all_of(matcher.scope.watched(step.emitters.role_names), step.has_topics)
        for step in anchors
        if not (step in idle or step.is_removal or matcher.protocol.language.key_holder(step.data))
    ]
    source = matcher.base_entries(any_of(*meant)) if meant else None
    return _misses(matcher, _toolkit(matcher).layouts(matcher.db, source)) if source else []


def _miss(matcher: Matcher, shape: Shape, shaped: Fits) -> Miss:
    example = shape.examples[0]
    return Miss(matcher.describe(example.possible), shape, example, closest(matcher, example, shaped[example]))


def _near_misses(matcher: Matcher) -> list[Miss]:
    """These are no failures, so nothing else counts them."""
    steps = [step for step in matcher.steps if matcher.plan.mask(step.emitters) & matcher.plan.strangers]
    is_stranger = all_of(name("contract_id").ne(""), ~matcher.scope.watched(matcher.protocol.roles))
    toolkit, misses = _toolkit(matcher), []
    for kind in (Input.EVENT, *_CALLS):
        own = [step for step in steps if step.input is kind]
        if named := [step for step in own if step.heads(0) and step.into is not Ignored]:
            is_named = any_of(*(all_of(has_head([step], 0), has_head([step], 1)) for step in named))
            source = matcher.inputs({kind: all_of(is_stranger, is_named)})
            unfit = select(matcher.columns, source, ~any_of(*(step.fits for step in own)))
            shapes = toolkit.shapes_of(toolkit.layouts(matcher.db, unfit))
            misses += [_miss(matcher, shape, {shape.examples[0]: []}) for shape in shapes]
    return sorted(misses, key=lambda miss: -miss.shape.count)


def _hashes(matcher: Matcher) -> list[UnlistedHash]:
    """A role that lists no hash, or that decodes by shape, takes any code."""
    strict = {key: role for key, role in matcher.protocol.roles.items() if role.wasm and not role.by_shape}
    roles = {contract: strict[member.role] for contract, member in matcher.members.items() if member.role in strict}
    running: dict[tuple[str, str], list[str]] = defaultdict(list)
    for contract, history in sorted(_toolkit(matcher).code_history(matcher.db, matcher.lake, roles).items()):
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
    for step in (step for step in matcher.steps if step.input is Input.STORAGE):
        source = matcher.inputs({Input.STORAGE: matcher.scope.emitted_by(step.emitters.role_names)}, with_base=True)
        is_admitted = POSSIBLE.shares_bits(matcher.plan.mask(step.emitters))
        is_meant = all_of(is_admitted, _toolkit(matcher).storage_meant_for(matcher, step))
        judged = select(matcher.columns | {"_fits": step.fits}, source, is_meant)
        counts = f"SELECT count(), countIf(_fits), max({PLACE}) FROM ({judged})"
        [(changes, fitting, last)] = matcher.db.rows(counts, settings=UNMERGED)
        if changes and not fitting:
            example = events_at(matcher.db, source, [last])[last]
            yield IdleParser(step, changes, example, closest_of(matcher, example, [step]))
