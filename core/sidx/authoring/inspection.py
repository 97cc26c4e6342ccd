"""`sidx inspect`: what the lake holds of one contract, and what the plugins make of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum

from sidx.authoring.differences import Closest, closest, closest_of
from sidx.authoring.events import Event, Shape, events_at
from sidx.authoring.matching import Fits, Matcher
from sidx.authoring.overview import account_of
from sidx.authoring.sampling import NOUNS, Missing, Sample, missing_inputs, nothing_of
from sidx.authoring.toolkits import Account, Activity, chain_of_contract, toolkit_of
from sidx.chains.choosing import network_name
from sidx.errors import SidxError
from sidx.language.protocol import Protocol
from sidx.language.rows import Ignored
from sidx.language.steps import Input, Step
from sidx.ranges import Spans
from sidx.store import Store
from sidx_decoders.sql.expr import name


class Verdict(StrEnum):
    DECODED = "decoded"
    IGNORED = "ignored"
    MISSED = "missed"
    """The contract is a member, and no parser fits."""
    LOOKALIKE = "lookalike"
    """A parser would fit, were the contract a member."""


@dataclass(frozen=True)
class Claim:
    plugin: str
    verdict: Verdict
    tables: tuple[str, ...] = ()
    closest: Closest | None = None


@dataclass(frozen=True, kw_only=True)
class Inspection(Activity):
    contract: str
    totals: dict[str, int]
    """Its events, successful calls and storage changes. Those of the rarest layouts may be in no shape."""
    shapes: dict[Shape, list[Claim]]
    """Those of its events."""
    call_shapes: dict[Shape, list[Claim]]
    storage_shapes: dict[Shape, list[Claim]]
    failed_shapes: list[Shape]
    """Those of the failed calls of functions that never succeeded."""
    declared: dict[Shape, list[str]]
    """What its spec says of each shape."""
    other_functions: list[str]
    """Those of its spec that have no shape."""
    code: dict[str, bool]
    """The hashes that it ran, each with whether the file is at hand."""
    missing: list[Missing]
    roles: dict[str, str] = field(default_factory=dict)
    """By plugin."""
    behind: list[str] = field(default_factory=list)
    """The plugins that would fit, and that a backfill may show to have discovered the contract."""

    @property
    def events(self) -> int:
        return self.totals.get(NOUNS[Input.EVENT], 0)

    @property
    def lacking(self) -> list[str]:
        """The datasets that would show more of it, and that no complete ledger has."""
        return [each.dataset for each in self.missing if each.is_everywhere]

    @property
    def claims(self) -> dict[Shape, list[Claim]]:
        return self.call_shapes | self.storage_shapes | self.shapes


def inspect(
    db: Store, protocols: Iterable[Protocol], address: str, fetched: Sample | None = None
) -> Inspection | Account:
    """`fetched` is what a node gave of a contract, beyond the lake."""
    if (chain := chain_of_contract(address)) != db.chain.name:
        title, network = toolkit_of(chain).title, network_name(db.passphrase)
        raise SidxError(f"{address} is an address of {title}, and the database {db.name} is of {network}")
    own = [protocol for protocol in protocols if protocol.language.chain == chain and protocol.parsers]
    toolkit, missing = toolkit_of(chain), []
    if db.chain.is_contract(address):
        found = _inspection(db, own, address, toolkit.sample(db, address, Spans()) + (fetched or Sample()))
        if found.totals or found.code or any(getattr(found, each.name) for each in fields(Activity)):
            for protocol in own:
                _add_claims(found, Matcher(db, protocol))
            return found
        missing = found.missing
    # An address of an EVM chain does not say which of the two it is.
    if chain == "evm" or not db.chain.is_contract(address):
        if (account := account_of(db, address)).is_seen:
            return account
        missing = missing or account.missing
    raise SidxError(nothing_of(db, address, missing))


def _inspection(db: Store, protocols: list[Protocol], contract: str, sample: Sample) -> Inspection:
    toolkit = toolkit_of(db.chain.name)
    shapes = toolkit.shapes_of(sample.layouts)

    def of(*kinds: Input) -> dict[Shape, list[Claim]]:
        return {shape: [] for shape in shapes if shape.layouts[0].first.input in kinds}

    calls = of(Input.CALL, Input.INVOCATION)
    successful = {shape.names for shape in calls}
    failed = [shape for shape in toolkit.shapes_of(sample.failed) if shape.names not in successful]
    declared, other_functions = toolkit.declarations(sample, [*shapes, *failed])
    return Inspection(
        **vars(toolkit.activity(db, contract, sample, protocols)),
        contract=contract,
        totals=sample.totals,
        shapes=of(Input.EVENT),
        call_shapes=calls,
        storage_shapes=of(Input.STORAGE),
        failed_shapes=failed,
        declared=declared,
        other_functions=other_functions,
        code={digest: bool(wasm) for digest, wasm in sample.code.items()},
        missing=missing_inputs(db, toolkit.language, sample),
    )


def _add_claims(found: Inspection, matcher: Matcher) -> None:
    """Only a stranger's events are held against the parsers: many contracts have functions and keys of one name."""
    plugin, member = matcher.protocol.name, matcher.members.get(found.contract)
    shapes = found.claims if member or matcher.plan.strangers else found.shapes
    kinds = {step.input for step in matcher.steps} | {Input.EVENT}
    read = {
        shape: [each for event in shape.examples for each in _readings(event) if each.input in kinds]
        for shape in shapes
    }
    examples = _with_versions(matcher, found.contract, [event for events in read.values() for event in events])
    shaped = matcher.shaped(examples.values())
    for shape, claims in shapes.items():
        for claim in _claims(matcher, {examples[each]: shaped[examples[each]] for each in read[shape]}):
            if claim not in claims:
                claims.append(claim)
    if member:
        found.roles[plugin] = member.role
    elif any(shaped.values()) and matcher.may_lack_members:
        found.behind.append(plugin)


def _readings(event: Event) -> list[Event]:
    """An invocation that has no caller is a top-level call too."""
    if event.input is Input.INVOCATION and len(event.topics) == 1:
        return [event, replace(event, input=Input.CALL, event_index=0, before=b"")]
    return [event]


def _with_versions(matcher: Matcher, contract: str, events: list[Event]) -> dict[Event, Event]:
    """What is not among the lake's inputs, as it is from a node or from the base of state, may be of any version."""
    if not (member := matcher.members.get(contract)) or not events:
        return {event: replace(event, possible=matcher.plan.strangers) for event in events}
    source = matcher.inputs({event.input: name("contract_id").eq(contract) for event in events})
    read = events_at(matcher.db, source, (event.place for event in events))
    anything = matcher.plan.role_mask(member.role, ())
    return {
        each: replace(each, possible=read[each.place].possible if each.place in read else anything) for each in events
    }


def _claims(matcher: Matcher, shaped: Fits) -> Iterator[Claim]:
    plugin = matcher.protocol.name
    for event, steps in matcher.admitted(shaped).items():
        if steps:
            tables = [parser.table for parser in matcher.parsers_of(steps) if parser.table is not Ignored.__table__]
            names = tuple(dict.fromkeys(table.name for table in tables))
            yield Claim(plugin, Verdict.DECODED if names else Verdict.IGNORED, names)
        elif event.input is not Input.EVENT:
            if event.contract_id in matcher.members and (meant := _meant_for(matcher, event)):
                yield Claim(
                    plugin,
                    Verdict.MISSED,
                    closest=closest_of(matcher, event, shaped[event] or meant, bool(shaped[event])),
                )
        elif event.contract_id in matcher.members:
            yield Claim(plugin, Verdict.MISSED, closest=closest(matcher, event, shaped[event]))
        elif any(step.into is not Ignored for step in shaped[event]):
            yield Claim(plugin, Verdict.LOOKALIKE)


def _meant_for(matcher: Matcher, event: Event) -> list[Step]:
    """The steps that name its function or its key. A call or an entry that none names is no miss."""
    is_removal = event.input is Input.STORAGE and not event.body
    own = [step for step in matcher.steps if step.input is event.input and step.is_removal == is_removal]
    toolkit = toolkit_of(event.chain)
    return [
        step
        for step in own
        if not any(each.path.startswith(("topics", "signature")) for each in toolkit.differences(step, event))
    ]
