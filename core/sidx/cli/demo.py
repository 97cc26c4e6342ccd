"""`sidx demo`: the main job, on a synthetic lake that a plugin supplies through the `sidx.demo` entry point."""

import shlex
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from sidx.chains.stellar.networks import PUBNET
from sidx.cli.context import open_indexer
from sidx.cli.ingest import ingest_summary
from sidx.cli.plugin import backfill_summary
from sidx.cli.words import counted, indented, say

if TYPE_CHECKING:
    from sidx.indexer import Indexer


def demo(ctx: typer.Context) -> None:
    """Try sidx on a small synthetic lake, in a scratch folder."""
    from importlib.metadata import entry_points

    from sidx.testing.builders import write_lake

    entry_point = min(entry_points(group="sidx.demo"), key=lambda each: (each.dist and each.dist.name) != "sidx")
    story, plugin = entry_point.load(), entry_point.name
    network = open_indexer(ctx).settings.network
    scratch = Path(tempfile.mkdtemp(prefix="sidx-demo-"))
    chain = story.ledgers()
    lake = write_lake(scratch / "lake", chain)
    say([f"Wrote {counted(len(chain), 'synthetic ledger')} to {lake}."])
    with open_indexer(ctx, db=scratch / "db", network=PUBNET, plugins={}, tokens=[]) as indexer:
        _run(indexer, lake, plugin, story.SHOWN)
    options = ["--db", str(scratch / "db"), *(() if network in (None, PUBNET) else ("--network", "pubnet"))]
    suggestions = [["query", story.NEXT], ["status"], ["plugin", "show", plugin]]
    say(["", "Try these next:", *indented(shlex.join([_program(), *options, *each]) for each in suggestions)])
    say(["", f"Everything that the demo wrote is in {scratch}."])


def _run(indexer: "Indexer", lake: Path, plugin: str, queries: list[str]) -> None:
    _announce("ingest", str(lake))
    say(ingest_summary(indexer.ingest(lake)))
    _announce("plugin", "backfill", plugin)
    say(backfill_summary(plugin, indexer.backfill(plugin)))
    for sql in queries:
        _announce("query", sql)
        indexer.query(sql).write(sys.stdout.buffer)


def _announce(*arguments: str) -> None:
    say(["", f"$ {shlex.join(['sidx', *arguments])}"])


def _program() -> str:
    """What starts this same sidx, which need not be on the PATH."""
    installed = Path(sysconfig.get_path("scripts"), "sidx")
    running = Path(sys.argv[0]).absolute() if Path(sys.argv[0]).name == "sidx" else installed
    on_path = shutil.which("sidx")
    return "sidx" if on_path and running.exists() and running.samefile(on_path) else str(running)
