"""`sidx inspect`, `sidx plugin check` and `sidx plugin capture`: a plugin's author looks at the lake."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from sidx.cli.context import open_indexer
from sidx.cli.plugin import NameArgument
from sidx.cli.words import counted, say
from sidx.errors import PluginError

SourceOption = Annotated[
    str | None,
    typer.Option(
        "--source", metavar="RPC", help="Also fetch the contract's code, instance and recent events from this node."
    ),
]

log = logging.getLogger(__name__)


def inspect(
    ctx: typer.Context,
    address: Annotated[
        str | None, typer.Argument(metavar="[ADDRESS]", help="A contract or an account: C…, G… or 0x…")
    ] = None,
    examples: Annotated[int, typer.Option(min=0, metavar="N", help="The most examples to show of each shape.")] = 1,
    source: SourceOption = None,
) -> None:
    """Show a contract's code, calls, storage and events, and which plugin claims each.

    For an account it shows its activity, and with no address the busiest contracts.
    """
    from sidx.cli.findings import inspection_lines

    with open_indexer(ctx) as indexer:
        found, unit = indexer.inspect(address, source=source), indexer.chain.unit
    say(inspection_lines(found, examples, unit))
    for plugin in getattr(found, "behind", ()):
        _warn_of_discovery(plugin)


def check(ctx: typer.Context, name: NameArgument) -> None:
    """Find parsers that overlap or have no fixture, and what the plugin misses in the lake.

    It runs the plugin's tests if the fixtures in its package leave a parser out. Exits 1 on a problem.
    """
    from sidx.cli.findings import check_lines

    with open_indexer(ctx) as indexer:
        found = indexer.check_plugin(name)
    say(check_lines(found))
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
    from sidx.cli.findings import capture_lines

    with open_indexer(ctx) as indexer:
        done, chain = indexer.capture_fixtures(name, folder, force=force), indexer.chain.name
    say(capture_lines(done, chain))
    if done.added:
        log.warning("only the settings list %s: give them to the tests as `contracts=`", ", ".join(done.added))
    if done.may_lack_members:
        _warn_of_discovery(name)


def _warn_of_discovery(plugin: str) -> None:
    log.warning("%s may have contracts yet to discover: run `sidx plugin backfill %s` first", plugin, plugin)
