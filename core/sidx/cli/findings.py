"""What `inspect`, `plugin check` and `plugin capture` print."""

from collections.abc import Iterator

from sidx.authoring.capture import Capture
from sidx.authoring.checking import Check
from sidx.authoring.checking.lake import LakeFindings, Miss
from sidx.authoring.checking.overlaps import Overlap
from sidx.authoring.differences import Closest
from sidx.authoring.events import Event, Shape
from sidx.authoring.inspection import Claim, Inspection
from sidx.authoring.toolkits import toolkit_of
from sidx.chains.choosing import network_name
from sidx.cli.words import aligned, counted, indented
from sidx.language.steps import Parser

MOST_CONTRACTS = 5
MOST_DIFFERENCES = 5
MOST_NEAR_MISSES = 10


def inspection_lines(found: Inspection, examples: int) -> Iterator[str]:
    yield from (f"{found.contract}: {counted(found.events, 'event')} in {counted(len(found.shapes), 'shape')}", "")
    yield from _section("Roles", [f"{role} of {plugin}" for plugin, role in found.roles.items()])
    code = [(f"from ledger {ledger}", digest or "unknown, or no WASM") for ledger, digest in found.wasm or ()]
    yield from _section("WASM", aligned(code) or ["none in the lake's complete ledgers"] * (found.wasm is not None))
    yield from _section("Calls", _by_count(found.calls))
    yield from _section("Failed calls", _by_count(found.failed_calls))
    yield from _section("Calls by contracts", _by_count(found.inner_calls))
    yield from _section("System events", _by_count(found.system_events))
    yield from _section("Storage changes", _storage(found))
    for shape, claims in found.shapes.items():
        yield from _shape(shape, claims, examples)
    if rest := found.events - sum(shape.count for shape in found.shapes):
        yield f"{counted(rest, 'event')} of rarer shapes are not shown."
    if found.lacking:
        yield f"Not in the lake, and so not shown: {', '.join(found.lacking)}."


def check_lines(found: Check) -> Iterator[str]:
    faults = [line for each in found.overlaps if each.is_fault for line in _overlap(each)]
    yield from _section("Parsers that overlap", faults)
    yield from _section("Parsers with no fixture", [_named(parser) for parser in found.coverage.uncovered])
    yield from _lake(found.lake) if found.lake else [f"{_without_lake(found)}, so no events were checked.", ""]
    meant = [f"{_named(each.first)} and {_named(each.second)}" for each in found.overlaps if not each.is_fault]
    yield from _section("Note: parsers that share their events", meant)


def capture_lines(done: Capture, chain: str) -> Iterator[str]:
    yield from _section("Captured", aligned((_named(parser), f"from {version}") for parser, version in done.captured))
    yield from _section("Not in the lake", [_named(parser) for parser in done.absent])
    where = f"{counted(len(done.files), 'file')} in {done.files[0].parent}"
    yield f"Wrote {counted(done.operations, toolkit_of(chain).operation)} to {where}. Next: pytest --snapshot-update"


def _without_lake(found: Check) -> str:
    if found.other_network:
        return f"The database is of {network_name(found.other_network)}, and {found.plugin} is for another chain"
    return "There is no lake here"


def _storage(found: Inspection) -> list[str]:
    removed = [f", of which {each.removals:,} removed the entry" if each.removals else "" for each in found.storage]
    rows = [(f"{each.changes:,}", each.picture + note) for each, note in zip(found.storage, removed, strict=True)]
    if rest := found.storage_changes - sum(each.changes for each in found.storage):
        rows.append((f"{rest:,}", "under rarer keys"))
    return aligned(rows)


def _shape(shape: Shape, claims: list[Claim], examples: int) -> list[str]:
    first, last = shape.examples[0].ledger, shape.examples[-1].ledger
    unit = toolkit_of(shape.examples[0].chain).unit
    ledgers = f"in {unit} {first}" if first == last else f"from {unit} {first} to {last}"
    lines = [f"{counted(shape.count, 'event')}, {ledgers}"]
    lines += [line for claim in claims for line in _claim(claim)] or ["claimed by no plugin"]
    lines += [line for event in shape.examples[::-1][:examples] for line in _example(event)]
    return _section(str(shape), lines)


def _claim(claim: Claim) -> list[str]:
    words = {
        "decoded": f"claimed by {claim.plugin}, for {', '.join(claim.tables)}",
        "ignored": f"claimed by {claim.plugin}, which ignores it",
        "missed": f"missed by {claim.plugin}",
        "lookalike": f"fits {claim.plugin}, which does not watch this contract",
    }
    return [words[claim.verdict], *indented(_closest(claim.closest))]


def _example(event: Event) -> list[str]:
    toolkit = toolkit_of(event.chain)
    return [f"example: {toolkit.unit} {event.ledger}, transaction {event.tx_hash}", f"  {toolkit.spell_event(event)}"]


def _closest(closest: Closest | None) -> list[str]:
    return [f"closest parser: {closest.parser}", *indented(closest.differences[:MOST_DIFFERENCES])] if closest else []


def _overlap(overlap: Overlap) -> list[str]:
    tables = overlap.first.table.name, overlap.second.table.name
    outcome = f"{tables[0]}: the first wins" if tables[0] == tables[1] else f"{' and '.join(tables)}: both get a row"
    return [outcome, f"  {overlap.first!r}", f"  {overlap.second!r}"]


def _lake(found: LakeFindings) -> Iterator[str]:
    for miss in found.misses:
        yield from _miss("Missed", miss)
    for idle in found.idle:
        seen = f"it fits none of {counted(idle.changes, 'change')}, such as of {idle.example.contract_id}"
        lines = [seen, *idle.closest.differences[:MOST_DIFFERENCES], *_example(idle.example)]
        yield from _section(f"Never fits: {idle.step!r}", lines)
    for each in found.hashes:
        contracts = f"run by {counted(len(each.contracts), 'contract')}, such as {each.contracts[0]}"
        yield from _section(f"WASM that the role {each.role} does not list: {each.hash}", [contracts])
    yield from _section("Refused by the last backfill (see decode_failures)", _by_count(found.failures))
    yield from _lookalikes(found.lookalikes)
    yield from _near_misses(found.near_misses)
    if found.unchecked:
        yield from (f"Note: {counted(found.unchecked, 'event')} of the rarest names were not checked.", "")


def _miss(title: str, miss: Miss) -> list[str]:
    emitted = f"{miss.shape.count:,} from {miss.emitter}, such as {miss.example.contract_id}"
    shape = miss.example.input.name.lower() + str(miss.shape).removeprefix("event")
    return _section(f"{title}: {shape}", [emitted, *_closest(miss.closest), *_example(miss.example)])


def _near_misses(misses: list[Miss]) -> list[str]:
    events, shapes = counted(sum(miss.shape.count for miss in misses), "event"), counted(len(misses), "shape")
    lines = [line for miss in misses[:MOST_NEAR_MISSES] for line in _miss("Near miss", miss) if line]
    return _section(f"Note: {events} in {shapes} with a parser's name fit no parser, and are no failures", lines)


def _lookalikes(counts: dict[str, int]) -> list[str]:
    events, contracts = counted(sum(counts.values()), "event"), counted(len(counts), "contract")
    busiest = _by_count(counts)[:MOST_CONTRACTS]
    return _section(f"Note: {events} of a parser's shape, from {contracts} with no role", busiest)


def _by_count(counts: dict[str, int]) -> list[str]:
    return aligned((f"{count:,}", name) for name, count in counts.items())


def _named(parser: Parser) -> str:
    return f"{parser.anchor.label} -> {parser.table.name}"


def _section(title: str, lines: list[str]) -> list[str]:
    return [title, *indented(lines), ""] if lines else []
