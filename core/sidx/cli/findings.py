"""What `inspect`, `plugin check` and `plugin capture` print."""

from collections.abc import Iterator

from sidx.authoring.capture import Capture
from sidx.authoring.checking import Check
from sidx.authoring.checking.lake import LakeFindings, Miss
from sidx.authoring.checking.overlaps import Overlap
from sidx.authoring.differences import Closest
from sidx.authoring.events import Event, Shape
from sidx.authoring.inspection import Claim, Inspection
from sidx.authoring.overview import Overview
from sidx.authoring.sampling import missing_lines
from sidx.authoring.toolkits import Account, toolkit_of
from sidx.chains.choosing import network_name
from sidx.cli.words import aligned, counted, indented
from sidx.language.steps import Parser

MOST_CONTRACTS = 5
MOST_DIFFERENCES = 5
MOST_NEAR_MISSES = 10
MOST_SHAPES = 40
MOST_COUNTS = 15


def inspection_lines(found: Inspection | Account | Overview, examples: int, unit: str = "ledger") -> Iterator[str]:
    if isinstance(found, Inspection):
        yield from _contract(found, examples)
    else:
        yield from _account(found) if isinstance(found, Account) else _busiest(found)
    yield from (f"{line}." for line in missing_lines(found.missing, unit))


def _contract(found: Inspection, examples: int) -> Iterator[str]:
    groups = {"event": found.shapes, "call": found.call_shapes, "storage change": found.storage_shapes}
    totals = [
        f"{counted(found.totals[noun], noun)} in {counted(len(shapes), 'shape')}"
        for noun, shapes in groups.items()
        if noun in found.totals
    ]
    totals += [counted(sum(found.failed_calls.values()), "failed call")] * bool(found.failed_calls)
    yield from (f"{found.contract}{': ' * bool(totals)}{', '.join(totals)}", "")
    yield from _section("Roles", [f"{role} of {plugin}" for plugin, role in found.roles.items()])
    yield from _section("WASM", _code(found))
    yield from _section("Calls", _by_count(found.calls))
    yield from _section("Failed calls", _by_count(found.failed_calls))
    yield from _section("Calls by contracts", _by_count(found.inner_calls))
    yield from _section("Calls by contracts that were undone", _by_count(found.undone_calls))
    yield from _section("Errors", aligned((f"{count:,}", *cause) for cause, count in found.errors.items()))
    yield from _section("System events", _by_count(found.system_events))
    yield from _section("Other functions in its spec", found.other_functions)
    for shape in found.failed_shapes[:MOST_SHAPES]:
        yield from _shape(found, shape, "failed call", [], examples)
    for noun in ("call", "storage change", "event"):
        shown = list(groups[noun])[: None if noun == "event" else MOST_SHAPES]
        for shape in shown:
            claims = [line for claim in groups[noun][shape] for line in _claim(claim)] or ["claimed by no plugin"]
            yield from _shape(found, shape, noun, claims, examples)
        if rest := found.totals.get(noun, 0) - sum(shape.count for shape in shown):
            yield f"{counted(rest, noun)} of rarer shapes are not shown."


def _code(found: Inspection) -> list[str]:
    if found.wasm is None:
        return []
    rows = [(f"from ledger {ledger}", digest or "unknown, or no WASM") for ledger, digest in found.wasm]
    rows += [("now", digest) for digest in found.code if digest not in dict(rows).values()]
    lines = aligned(rows) or ["none in the lake's complete ledgers"]
    return lines + ["its spec is not in the lake: --source fetches it from an RPC node"] * (
        not any(found.code.values())
    )


def _account(found: Account) -> Iterator[str]:
    sent = [f"{counted(sum(found.transactions.values()), 'transaction')} sent"] * bool(found.transactions)
    summary = ", ".join(sent + [f"{found.fees} paid in fees"] * bool(found.fees))
    yield from (f"{found.address}: {summary or 'an account'}", "")
    yield from _section("Transactions", _by_count(found.transactions))
    yield from _section("Operations of the successful ones", _most(found.operations))
    yield from _section("Contracts called", _most(found.calls))
    yield from _section("Sold in the order book and classic pools", _most(found.trades))
    yield from _section("In plugins (see account_activity)", _most(found.protocols))
    balances = [
        ("closed" if amount is None else f"{amount:,f}", asset, f"at ledger {ledger}")
        for asset, amount, ledger in found.balances
    ]
    yield from _section("Balances, each after the last change that the lake knows", aligned(balances))


def _busiest(found: Overview) -> Iterator[str]:
    """A dataset that no ledger has gets no column of zeros."""
    counts = {"calls": "calls", "events": "events", "storage changes": "storage_changes"}
    shown = {title: key for title, key in counts.items() if any(getattr(each, key) for each in found.contracts)}
    rows = [("contract", *shown, "claimed by")]
    for each in found.contracts:
        claims = ", ".join(f"{plugin} ({role})" for plugin, role in each.claims.items()) or "no plugin"
        rows.append((each.contract, *(f"{getattr(each, key):,}" for key in shown.values()), claims))
    yield f"The busiest of {counted(found.total, 'contract')}" if found.total else "The lake shows no contract."
    yield from ["", *aligned(rows), "", "Next: sidx inspect CONTRACT"] if found.total else []


def _most(counts: dict[str, int]) -> list[str]:
    rest = len(counts) - MOST_COUNTS
    return _by_count(counts)[:MOST_COUNTS] + [f"and {rest:,} more"] * (rest > 0)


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


def _shape(found: Inspection, shape: Shape, noun: str, claims: list[str], examples: int) -> list[str]:
    first, last = shape.examples[0].ledger, shape.examples[-1].ledger
    unit = toolkit_of(shape.examples[0].chain).unit
    ledgers = f"in {unit} {first}" if first == last else f"from {unit} {first} to {last}"
    seen = f"{counted(shape.count, noun)}, {ledgers}" if shape.count else "as the node has it now"
    lines = [seen, *(f"declared as {each}" for each in found.declared.get(shape, ()))]
    lines += [*claims, *(line for event in shape.examples[::-1][:examples] for line in _example(event))]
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
    transaction = f", transaction {event.tx_hash}" * (not event.is_of_base)
    return [f"example: {toolkit.unit} {event.ledger}{transaction}", f"  {toolkit.spell_event(event)}"]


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
    return _section(f"{title}: {miss.shape}", [emitted, *_closest(miss.closest), *_example(miss.example)])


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
