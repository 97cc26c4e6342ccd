"""`sidx inspect`: what the lake holds of one contract, and what the plugins make of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum

from sidx.authoring.differences import Closest, closest
from sidx.authoring.matching import Fits, Matcher
from sidx.authoring.shapes import Event, EventShape, contract_shapes
from sidx.authoring.shapes.events import events_at
from sidx.authoring.shapes.inference import contract_events
from sidx.authoring.shapes.storage import StorageShape, storage_shapes
from sidx.chains.stellar.code import wasm_history
from sidx.database import quote
from sidx.errors import SidxError
from sidx.lake.state import Lake
from sidx.language.protocol import Protocol
from sidx.language.rows import Ignored
from sidx.language.steps import Input
from sidx.ranges.positions import ledger_of
from sidx.store import Store
from sidx_decoders.sql.expr import name

_BY_CONTRACT = ("soroban_events", "contract_calls", "contract_storage", "contract_versions")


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


@dataclass(frozen=True)
class Inspection:
    contract: str
    events: int
    """Those of the rarest layouts may be in no shape."""
    shapes: dict[EventShape, list[Claim]]
    calls: dict[str, int]
    """Successful top-level calls, by function."""
    failed_calls: dict[str, int]
    system_events: dict[str, int]
    """The host's notices, such as of an upgrade, by name."""
    storage: list[StorageShape]
    storage_changes: int
    """Those under the rarest keys may be in no shape."""
    wasm: list[tuple[int, str | None]]
    """The ledger from which each hash holds. None is code that the lake does not know, or that is no WASM."""
    roles: dict[str, str] = field(default_factory=dict)
    """By plugin."""
    behind: list[str] = field(default_factory=list)
    """The plugins that would fit, and that a backfill may show to have discovered the contract."""


def inspect(db: Store, protocols: Iterable[Protocol], contract: str) -> Inspection:
    own = f"contract_id = {quote(contract)}"
    if not any(db.rows(f"SELECT 1 FROM {table} WHERE {own} LIMIT 1") for table in _BY_CONTRACT):
        raise SidxError(f"the lake holds nothing of {contract}. Ingest ledgers in which it was active")
    [(events,)] = db.rows(f"SELECT count() FROM ({contract_events(db, contract)})")
    history = wasm_history(db, Lake.read(db), [contract]).get(contract, [])
    storage, storage_changes = storage_shapes(db, contract)
    found = Inspection(
        contract,
        events,
        shapes={shape: [] for shape in contract_shapes(db, contract)},
        calls=_counts(db, "function", f"contract_calls WHERE {own} AND successful"),
        failed_calls=_counts(db, "function", f"contract_calls WHERE {own} AND NOT successful"),
        system_events=_counts(db, "ifNull(topic_0_sym, '')", f"soroban_events WHERE {own} AND is_system"),
        storage=storage,
        storage_changes=storage_changes,
        wasm=[(ledger_of(since), digest) for since, digest in history],
    )
    for protocol in protocols:
        _add_claims(found, Matcher(db, protocol))
    return found


def _counts(db: Store, label: str, rows: str) -> dict[str, int]:
    return dict(db.rows(f"SELECT {label} AS label, count() AS n FROM {rows} GROUP BY label ORDER BY n DESC, label"))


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
