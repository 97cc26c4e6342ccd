"""`sidx demo`: the main job, on a synthetic lake that a plugin supplies through the `sidx.demo` entry point."""

import shlex
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from sidx.chains.choosing import DEFAULT_NETWORK, chain_of, network_name
from sidx.cli.context import open_indexer
from sidx.cli.ingest import ingest_summary
from sidx.cli.plugin import backfill_summary
from sidx.cli.words import counted, indented, say
from sidx.errors import PluginError

if TYPE_CHECKING:
    from sidx.indexer import Indexer


def demo(ctx: typer.Context) -> None:
    """Try sidx on a small synthetic lake, in a scratch folder. With an EVM --network, on blocks of Ethereum."""
    from importlib.metadata import entry_points

    from sidx.testing.kits import kit_of

    outer = open_indexer(ctx)
    chosen = outer.settings.network
    chain = chain_of(chosen)
    offered = [each for each in entry_points(group="sidx.demo") if _is_for(outer, each.name, chain.name)]
    if not offered:
        raise PluginError(f"no installed plugin has a demo for {chain.name}")
    entry_point = min(offered, key=lambda each: (each.dist and each.dist.name) != "sidx")
    story, kit = entry_point.load(), kit_of(chain.name)
    ledgers = story.ledgers()
    network = kit.network_of(ledgers[0])
    scratch = Path(tempfile.mkdtemp(prefix="sidx-demo-"))
    lake = kit.write(scratch / "lake", ledgers)
    say([f"Wrote {counted(len(ledgers), f'synthetic {chain.unit}')} to {lake}."])
    if chosen not in (None, network):
        say([f"The demo runs on {network_name(network)}, where its plugins list their contracts."])
    with open_indexer(ctx, db=scratch / "db", network=network, plugins={}, tokens=[]) as indexer:
        _run(indexer, lake, getattr(story, "PLUGINS", [entry_point.name]), story.SHOWN)
    options = [
        "--db",
        str(scratch / "db"),
        *(() if chosen in (None, network) else ("--network", network_name(network))),
    ]
    suggestions = [["query", story.NEXT], ["status"], ["plugin", "show", entry_point.name]]
    say(["", "Try these next:", *indented(shlex.join([_program(), *options, *each]) for each in suggestions)])
    serving = shlex.join([_program(), *options, "serve"])
    say(["", f"To see it in a browser, run `{serving}` and open http://127.0.0.1:8080/"])
    say(["", f"Everything that the demo wrote is in {scratch}."])


def _is_for(indexer: "Indexer", plugin: str, chain: str) -> bool:
    protocol = indexer.registry.find(plugin)
    return protocol is not None and protocol.language.chain == chain


def _run(indexer: "Indexer", lake: Path, plugins: list[str], queries: list[str]) -> None:
    network = () if indexer.passphrase == DEFAULT_NETWORK else ("--network", network_name(indexer.passphrase))
    _announce("ingest", str(lake), *network)
    say(ingest_summary(indexer.ingest(lake), indexer.chain.unit))
    _announce("plugin", "backfill", *plugins)
    for plugin in plugins:
        say(backfill_summary(plugin, indexer.backfill(plugin), indexer.chain.unit))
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
