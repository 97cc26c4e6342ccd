"""`sidx inspect`, `sidx plugin check` and `sidx plugin capture`: a plugin's author looks at the lake."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sidx.cli.context import open_indexer
from sidx.cli.plugin import NameArgument
from sidx.cli.words import aligned, counted, say
from sidx.errors import PluginError

if TYPE_CHECKING:
    from sidx.authoring.checking import Check
    from sidx.authoring.checking.lake import LakeFindings
    from sidx.authoring.checking.overlaps import Overlap
    from sidx.authoring.differences import Closest
    from sidx.authoring.inspection import Claim, Inspection
    from sidx.authoring.shapes import Event
    from sidx.language.steps import Parser

MOST_CONTRACTS = 5
MOST_DIFFERENCES = 5

log = logging.getLogger(__name__)


def inspect(
    ctx: typer.Context,
    contract: Annotated[str, typer.Argument(metavar="CONTRACT", help="A contract's address: C…")],
    examples: Annotated[int, typer.Option(min=0, metavar="N", help="The most examples to show of each shape.")] = 1,
) -> None:
    """Show a contract's event shapes, its code, and which plugin claims each shape."""
    with open_indexer(ctx) as indexer:
        found = indexer.inspect(contract)
    say(_inspection(found, examples))
    for plugin in found.behind:
        _warn_of_discovery(plugin)


def check(ctx: typer.Context, name: NameArgument) -> None:
    """Find parsers that overlap or have no fixture, and what the plugin misses in the lake.

    It runs the plugin's tests if the fixtures in its package leave a parser out. Exits 1 on a problem.
    """
    with open_indexer(ctx) as indexer:
        found = indexer.check_plugin(name)
    say(_check(found))
    if found.coverage.tests_fail:
        log.warning("some tests of %s fail, and may have stopped short of their fixtures", name)
    if found.lake and found.lake.may_lack_members:
        _warn_of_discovery(name)
    if found.problems:
        raise PluginError(f"{name}: {counted(found.problems, 'problem')}")
    say([f"{name}: no problem found."])


def capture(
    ctx: typer.Context,
    name: NameArgument,
    folder: Annotated[
        Path | None, typer.Option("--dir", metavar="DIR", help="Default: `fixtures` in the plugin's package.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace what was captured there before.")] = False,
) -> None:
    """Write real fixtures from the lake, for each parser and version."""
    with open_indexer(ctx) as indexer:
        done = indexer.capture_fixtures(name, folder, force=force)
    say(_section("Captured", aligned((_named(parser), f"from {version}") for parser, version in done.captured)))
    say(_section("Not in the lake", [_named(parser) for parser in done.absent]))
    where = f"{counted(len(done.files), 'file')} in {done.files[0].parent}"
    say([f"Wrote {counted(done.operations, 'operation')} to {where}. Next: pytest --snapshot-update"])
    if done.added:
        log.warning("only the settings list %s: give them to the tests as `contracts=`", ", ".join(done.added))
    if done.may_lack_members:
        _warn_of_discovery(name)


def _inspection(found: "Inspection", examples: int) -> Iterator[str]:
    yield from (f"{found.contract}: {counted(found.events, 'event')} in {counted(len(found.shapes), 'shape')}", "")
    yield from _section("Roles", [f"{role} of {plugin}" for plugin, role in found.roles.items()])
    code = [(f"from ledger {ledger}", digest or "unknown, or no WASM") for ledger, digest in found.wasm]
    yield from _section("WASM", aligned(code) or ["none in the lake's complete ledgers"])
    yield from _section("Calls", aligned((f"{count:,}", function) for function, count in found.calls.items()))
    for shape, claims in found.shapes.items():
        first, last = shape.examples[0].ledger, shape.examples[-1].ledger
        lines = [f"{counted(shape.count, 'event')}, from ledger {first} to {last}"]
        lines += [line for claim in claims for line in _claim(claim)] or ["claimed by no plugin"]
        lines += [line for event in shape.examples[::-1][:examples] for line in _example(event)]
        yield from _section(str(shape), lines)
    if rest := found.events - sum(shape.count for shape in found.shapes):
        yield f"{counted(rest, 'event')} of rarer shapes are not shown."


def _claim(claim: "Claim") -> list[str]:
    words = {
        "decoded": f"claimed by {claim.plugin}, for {', '.join(claim.tables)}",
        "ignored": f"claimed by {claim.plugin}, which ignores it",
        "missed": f"missed by {claim.plugin}",
        "lookalike": f"fits {claim.plugin}, which does not watch this contract",
    }
    return [words[claim.verdict], *_indented(_closest(claim.closest))]


def _example(event: "Event") -> list[str]:
    from sidx.authoring.shapes.values import spell_event

    return [f"example: ledger {event.ledger}, transaction {event.tx_hash}", f"  {spell_event(event)}"]


def _closest(closest: "Closest | None") -> list[str]:
    return [f"closest parser: {closest.parser}", *_indented(closest.differences[:MOST_DIFFERENCES])] if closest else []


def _check(found: "Check") -> Iterator[str]:
    faults = [line for each in found.overlaps if each.is_fault for line in _overlap(each)]
    yield from _section("Parsers that overlap", faults)
    yield from _section("Parsers with no fixture", [_named(parser) for parser in found.coverage.uncovered])
    yield from _lake(found.lake) if found.lake else ["There is no lake here, so no events were checked.", ""]
    meant = [f"{_named(each.first)} and {_named(each.second)}" for each in found.overlaps if not each.is_fault]
    yield from _section("Note: parsers that share their events", meant)


def _overlap(overlap: "Overlap") -> list[str]:
    tables = overlap.first.table.name, overlap.second.table.name
    outcome = f"{tables[0]}: the first wins" if tables[0] == tables[1] else f"{' and '.join(tables)}: both get a row"
    return [outcome, f"  {overlap.first!r}", f"  {overlap.second!r}"]


def _lake(found: "LakeFindings") -> Iterator[str]:
    for miss in found.misses:
        emitted = f"{miss.shape.count:,} from {miss.emitter}, such as {miss.example.contract_id}"
        shape = miss.example.input.name.lower() + str(miss.shape).removeprefix("event")
        yield from _section(f"Missed: {shape}", [emitted, *_closest(miss.closest), *_example(miss.example)])
    for each in found.hashes:
        contracts = f"run by {counted(len(each.contracts), 'contract')}, such as {each.contracts[0]}"
        yield from _section(f"WASM that the role {each.role} does not list: {each.hash}", [contracts])
    failures = aligned((f"{count:,}", reason) for reason, count in found.failures.items())
    yield from _section("Refused by the last backfill (see decode_failures)", failures)
    events, contracts = counted(sum(found.lookalikes.values()), "event"), counted(len(found.lookalikes), "contract")
    busiest = [(f"{count:,}", contract) for contract, count in found.lookalikes.items()][:MOST_CONTRACTS]
    yield from _section(f"Note: {events} of a parser's shape, from {contracts} with no role", aligned(busiest))


def _named(parser: "Parser") -> str:
    return f"{parser.anchor.label} -> {parser.table.name}"


def _section(title: str, lines: list[str]) -> list[str]:
    return [title, *_indented(lines), ""] if lines else []


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _warn_of_discovery(plugin: str) -> None:
    log.warning("%s may have contracts yet to discover: run `sidx plugin backfill %s` first", plugin, plugin)
