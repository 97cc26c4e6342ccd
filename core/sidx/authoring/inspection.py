"""`sidx inspect`: what the lake holds of one contract, and what the plugins make of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum

from sidx.authoring.differences import Closest, closest
from sidx.authoring.events import Event, Shape, events_at
from sidx.authoring.matching import Fits, Matcher
from sidx.authoring.toolkits import Activity, chain_of_contract, toolkit_of
from sidx.chains.choosing import network_name
from sidx.errors import SidxError
from sidx.lake.tables import holding, lake_owners
from sidx.language.protocol import Protocol
from sidx.language.rows import Ignored
from sidx.language.steps import Input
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
    events: int
    """Those of the rarest layouts may be in no shape."""
    shapes: dict[Shape, list[Claim]]
    lacking: list[str]
    """The datasets that would show more of it, and that no complete ledger has."""
    roles: dict[str, str] = field(default_factory=dict)
    """By plugin."""
    behind: list[str] = field(default_factory=list)
    """The plugins that would fit, and that a backfill may show to have discovered the contract."""


def inspect(db: Store, protocols: Iterable[Protocol], contract: str) -> Inspection:
    if (chain := chain_of_contract(contract)) != db.chain.name:
        title, network = toolkit_of(chain).title, network_name(db.passphrase)
        raise SidxError(f"{contract} is an address of {title}, and the database {db.name} is of {network}")
    toolkit, protocols = toolkit_of(chain), [protocol for protocol in protocols if protocol.language.chain == chain]
    source, activity = toolkit.events_of(db, contract), vars(toolkit.activity(db, contract, protocols))
    [(events,)] = db.rows(f"SELECT count() FROM ({source})")
    if not (events or any(activity.values())):
        raise SidxError(f"the lake holds nothing of {contract}. Ingest {db.chain.unit}s in which it was active")
    shapes = toolkit.shapes_of(toolkit.layouts(db, source))
    wanted = [dataset for kind, dataset in toolkit.language.datasets.items() if kind is not Input.EVENT or not events]
    owners = lake_owners(db)
    lacking = [dataset for dataset in wanted if not holding(owners, frozenset([dataset]))]
    found = Inspection(
        **activity, contract=contract, events=events, shapes={each: [] for each in shapes}, lacking=lacking
    )
    for protocol in protocols:
        _add_claims(found, Matcher(db, protocol))
    return found


def _add_claims(found: Inspection, matcher: Matcher) -> None:
    plugin, member = matcher.protocol.name, matcher.members.get(found.contract)
    examples = _with_versions(matcher, found.contract, [event for shape in found.shapes for event in shape.examples])
    shaped = matcher.shaped(examples.values())
    for shape, claims in found.shapes.items():
        for claim in _claims(matcher, {examples[each]: shaped[examples[each]] for each in shape.examples}):
            if claim not in claims:
                claims.append(claim)
    if member:
        found.roles[plugin] = member.role
    elif any(shaped.values()) and matcher.may_lack_members:
        found.behind.append(plugin)


def _with_versions(matcher: Matcher, contract: str, events: list[Event]) -> dict[Event, Event]:
    if contract not in matcher.members:
        return {event: replace(event, possible=matcher.plan.strangers) for event in events}
    source = matcher.inputs({Input.EVENT: name("contract_id").eq(contract)})
    read = events_at(matcher.db, source, (event.operation << 32 | event.event_index for event in events))
    return {replace(event, possible=0): event for event in read.values()}


def _claims(matcher: Matcher, shaped: Fits) -> Iterator[Claim]:
    plugin = matcher.protocol.name
    for event, steps in matcher.admitted(shaped).items():
        if steps:
            tables = [parser.table for parser in matcher.parsers_of(steps) if parser.table is not Ignored.__table__]
            names = tuple(dict.fromkeys(table.name for table in tables))
            yield Claim(plugin, Verdict.DECODED if names else Verdict.IGNORED, names)
        elif event.contract_id in matcher.members:
            yield Claim(plugin, Verdict.MISSED, closest=closest(matcher, event, shaped[event]))
        elif any(step.into is not Ignored for step in shaped[event]):
            yield Claim(plugin, Verdict.LOOKALIKE)
