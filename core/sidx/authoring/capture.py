"""`sidx plugin capture`: real fixtures from the lake, for each parser and version."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from sidx.authoring.events import Event, Layout
from sidx.authoring.matching import Matcher, complete_operations
from sidx.authoring.toolkits import Toolkit, toolkit_of
from sidx.database import quote_all
from sidx.errors import PluginError
from sidx.language.protocol import ANY_NETWORK, Protocol
from sidx.language.rows import Ignored, table_of
from sidx.language.steps import Parser
from sidx.ranges.positions import TOID
from sidx.store import Store
from sidx.testing.fixtures import require_chain
from sidx_decoders.patterns import Column
from sidx_decoders.sql.expr import identifier
from sidx_decoders.sql.render import expression


@dataclass(frozen=True)
class Capture:
    files: list[Path]
    operations: int
    captured: list[tuple[Parser, str]]
    """Each parser that was found, with the role and version of a contract that it was found for."""
    absent: list[Parser]
    added: list[str]
    """Contracts that are members only through the settings, which tests must name in `contracts=`."""
    may_lack_members: bool


def fixtures_folder(module: ModuleType) -> Path:
    folder = Path(module.__file__ or "").parent
    if {"site-packages", "dist-packages"} & set(folder.parts):
        raise PluginError(f"{folder} is an installed copy of the plugin. Name a folder of its project with --dir")
    return folder / "fixtures"


def capture(db: Store, protocol: Protocol, folder: Path, force: bool) -> Capture:
    """Keeps whole operations, so that sequences stay whole, and those that made their contracts members."""
    require_chain(protocol, db.passphrase)
    toolkit = toolkit_of(db.chain.name)
    earlier = sorted(path for glob in toolkit.fixture_globs for path in folder.glob(glob))
    if earlier and not force:
        raise PluginError(f"{earlier[0]} exists. --force replaces what was captured before")
    matcher = Matcher(db, protocol)
    if not (chosen := _choose(matcher, toolkit)):
        hint = " Backfill it first, so that its contracts are discovered" if matcher.may_lack_members else ""
        raise PluginError(f"the lake holds nothing that a parser of {matcher.protocol.name} fits.{hint}")
    inputs = _with_origins(matcher, set(chosen.values()))
    files = _write(dict(toolkit.fixture_files(matcher, inputs)), folder, earlier)
    captured = list(dict.fromkeys((parser, matcher.describe(possible)) for parser, possible, _ in chosen))
    absent = [parser for parser in _parsers(matcher) if parser not in dict(captured)]
    added = {contract for role in protocol.roles.values() for contract in role.listed.get(ANY_NETWORK, ())}
    unlisted = sorted({event.contract_id for event in inputs} & added)
    operations = len({event.operation for event in inputs})
    return Capture(files, operations, captured, absent, unlisted, matcher.may_lack_members)


def _parsers(matcher: Matcher) -> list[Parser]:
    return [parser for parser in matcher.protocol.parsers if parser.table is not Ignored.__table__]


def _choose(matcher: Matcher, toolkit: Toolkit) -> dict[tuple[Parser, int, tuple[str, ...]], int]:
    """For each parser, version and name of its anchor, the earliest of the fullest operations."""
    layouts = toolkit.layouts(matcher.db, matcher.source)
    sampled = {event.operation for layout in layouts for event in layout.examples}
    fits = matcher.fits(matcher.in_operations(sampled))
    chosen: dict[tuple[Parser, int, tuple[str, ...]], int] = {}
    for parser in _parsers(matcher):
        fullness = complete_operations(parser, fits)
        starts = {variant.anchor for variant in parser.variants}
        anchors = [event for event, steps in fits.items() if starts.intersection(steps) and event.operation in fullness]
        for event in sorted(anchors, key=lambda event: (event.is_of_base, -fullness[event.operation])):
            [shape] = toolkit.shapes_of([Layout(1, event, event)])
            names = shape.names[: 1 + bool(parser.anchor.heads(1))]
            chosen.setdefault((parser, event.possible, names), event.operation)
    return chosen


def _with_origins(matcher: Matcher, operations: set[int]) -> list[Event]:
    """The inputs of the operations, and of those that discovered their contracts or that lookups find for them."""
    inputs = matcher.in_operations(operations)
    origins = set(_origins(matcher, {event.contract_id for event in inputs}))
    return inputs if origins <= operations else _with_origins(matcher, operations | origins)


def _origins(matcher: Matcher, contracts: set[str]) -> Iterator[int]:
    for column, naming in _naming_columns(matcher):
        target = matcher.plan.target(table_of(column))
        if owners := matcher.owners[target]:
            rows = matcher.db.rows(
                f"SELECT min({expression(TOID)}) FROM {target.storage} ARRAY JOIN arrayFlatten([{naming}]) AS _named "
                f"WHERE {owners.sql_filter()} AND _outcome = 0 AND _named IN {quote_all(contracts)} GROUP BY _named"
            )
            yield from (operation for (operation,) in rows)


def _naming_columns(matcher: Matcher) -> set[tuple[Column, str]]:
    """Some column of a table that others depend on, and the column of that table which names a contract."""
    protocol = matcher.protocol
    found = {(column, identifier(column.name)) for role in protocol.roles.values() for column in role.discovered_by}
    for lookup in (lookup for table in protocol.tables for lookup in table.lookups):
        stored = {each.name: each.name for each in table_of(lookup.source).stored if each.is_address}
        stored[protocol.language.naming.name("contract_id")] = "contract_id"
        found |= {(lookup.source, identifier(stored[key])) for key in lookup.keys if key in stored}
    return found


def _write(files: dict[str, bytes], folder: Path, earlier: list[Path]) -> list[Path]:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    for path in set(earlier) - {folder / name for name in files}:
        path.unlink()
    return [folder / name for name in files]
