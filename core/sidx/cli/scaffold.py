"""`sidx plugin new` and `sidx plugin docs`."""

import logging
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from sidx.cli.context import open_indexer
from sidx.cli.inspection import SourceOption
from sidx.cli.words import aligned, counted, indented, say

log = logging.getLogger(__name__)


def new(
    ctx: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The plugin's name, with which its tables' names start.")],
    directory: Annotated[
        Path | None, typer.Option("--dir", metavar="DIR", help="A new or empty folder. Default: ./sidx-NAME")
    ] = None,
    wasm: Annotated[
        list[Path] | None,
        typer.Option(
            "--wasm",
            "--spec",
            metavar="FILE",
            help="Take events and functions from this WASM file, or its interface. Repeat it for versions.",
        ),
    ] = None,
    abi: Annotated[
        list[Path] | None,
        typer.Option(
            "--abi", metavar="FILE", help="For an EVM chain: an ABI, or a Foundry or Hardhat artifact. Repeatable."
        ),
    ] = None,
    contracts: Annotated[
        list[str] | None,
        typer.Option(
            "--contract",
            metavar="ID",
            help="A contract to decode. On Stellar, what the lake holds of it gives tables. Repeatable.",
        ),
    ] = None,
    source: SourceOption = None,
) -> None:
    """Write a plugin as an installable project, with fixtures and a passing snapshot test."""
    with open_indexer(ctx) as indexer:
        plugin = indexer.new_plugin(name, directory, wasm=wasm, abi=abi, contracts=contracts or (), source=source)
    tables = aligned((table, counted(rows, "row")) for table, rows in plugin.rows.items())
    say([f"Wrote the plugin {name} to {plugin.directory}. Its fixtures, on {plugin.network}, give:", *indented(tables)])
    if plugin.views:
        say(["", "What is stored now is in the views:", *indented(plugin.views)])
    if plugin.unused:
        unused = counted(len(plugin.unused), "declaration")
        say(["", f"Left out {unused}, which {plugin.why_unused}:", *indented(plugin.unused)])
    say(["", "Next:", *indented(map(shlex.join, _next_steps(plugin.directory)))])
    if plugin.failures:
        log.warning("no parser fits %s: see decode_failures in the snapshot", counted(plugin.failures, "fixture"))


def docs(
    ctx: typer.Context,
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder. Pages of these names are replaced.")],
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME...", help="The plugins. Default: all.")] = None,
) -> None:
    """Write NAME.md for each plugin: its contracts, versions, events, tables, example rows and queries."""
    with open_indexer(ctx) as indexer:
        say(map(str, indexer.plugin_docs(out, names or ())))


def _next_steps(directory: Path) -> list[list[str]]:
    """They name this Python, since the plugin must be installed beside this sidx. One that uv made has no pip."""
    install = (
        [sys.executable, "-m", "pip", "install"] if find_spec("pip") else ["uv", "pip", "install", "-p", sys.executable]
    )
    folder = str(directory.absolute())
    return [[*install, "-e", f"{folder}[test]"], [sys.executable, "-m", "pytest", folder]]
