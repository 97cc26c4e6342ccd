"""`sidx plugin`: what is installed, and decoding with it."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from sidx.chains.choosing import network_name
from sidx.cli.context import FromOption, ToOption, open_indexer
from sidx.cli.logs import progress_bar
from sidx.cli.outline import outline, overview
from sidx.cli.words import aligned, counted, cut_short_line, indented, ledger_ranges, lookalike_lines, say
from sidx.errors import PluginError, SidxError

if TYPE_CHECKING:
    from sidx.indexer import Indexer
    from sidx.language import Protocol
    from sidx.projector import BackfillReport

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="A plugin, as `sidx plugin list` names it.")]

log = logging.getLogger(__name__)
commands = typer.Typer(name="plugin", no_args_is_help=True, help="Look at the protocol plugins, and decode with them.")


@commands.command("list")
def list_plugins(ctx: typer.Context) -> None:
    """List the installed plugins."""
    registry = open_indexer(ctx).registry
    say(overview(registry.protocols.values()))


@commands.command()
def show(ctx: typer.Context, name: NameArgument) -> None:
    """Show a plugin's contracts, tables and columns."""
    with open_indexer(ctx) as indexer:
        protocol = indexer.protocol(name)
        say(outline(protocol, indexer.passphrase))
        _warn_if_memberless(indexer, name)


@commands.command()
def sql(
    ctx: typer.Context,
    name: NameArgument,
    table: Annotated[str | None, typer.Option("--table", metavar="NAME", help="Only this table or view.")] = None,
    ddl: Annotated[bool, typer.Option("--ddl", help="First the statements that create the tables and views.")] = False,
) -> None:
    """Print the ClickHouse statements that fill a plugin's tables."""
    with open_indexer(ctx) as indexer:
        typer.echo(indexer.plugin_sql(name, table, ddl=ddl), nl=False)
        _warn_if_memberless(indexer, name)


@commands.command()
def backfill(
    ctx: typer.Context,
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME...", help="The plugins to decode with.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every plugin that has contracts on this network.")] = False,
    first: FromOption = None,
    last: ToOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Decode everything again, and accept changed tables that lose rows.")
    ] = False,
) -> None:
    """Decode what is missing or stale. Tables are created or migrated first."""
    if bool(names) == every:
        ctx.fail("Give either the names of plugins or --all.")
    with open_indexer(ctx) as indexer:
        chosen = [indexer.protocol(name).name for name in dict.fromkeys(names)] if names else _with_members(indexer)
        with progress_bar(chosen[0] if len(chosen) == 1 else "backfill") as progress:
            outcomes = indexer.backfill_all(chosen, first, last, force=force, progress=progress)
        failed = [name for name, outcome in outcomes.items() if not _tell(name, outcome, indexer.chain.unit)]
        if every:
            failed += indexer.registry.broken
        _warn_if_empty(indexer)
    if failed:
        raise PluginError(f"not backfilled: {', '.join(failed)}")


@commands.command()
def drop(ctx: typer.Context, name: NameArgument) -> None:
    """Delete a plugin's tables and views. The lake stays, and the plugin need not be installed."""
    with open_indexer(ctx) as indexer:
        views = indexer.drop_plugin(name)
    say([f"Dropped {name}" + (f": {', '.join(views)}." if views else ".")])


def backfill_summary(name: str, report: "BackfillReport", unit: str = "ledger") -> list[str]:
    base = [f"{name}: decoded the base of state."] if report.has_base else []
    if not report.ledgers:
        return base or [f"{name}: nothing to decode."]
    if not report.has_parsers:
        return [f"{name}: its views are checked for {ledger_ranges(report.ledgers, unit)}. It stores no rows."]
    rows = {table: count for table, count in report.rows.items() if count}
    totals = f"{counted(sum(rows.values()), 'row')} and {counted(report.failures, 'failure')}"
    tables = aligned((table, f"{count:,}") for table, count in rows.items())
    return [*base, f"{name}: decoded {ledger_ranges(report.ledgers, unit)} into {totals}.", *indented(tables)]


def _tell(name: str, report: "BackfillReport | SidxError", unit: str) -> bool:
    """Print what became of one plugin, and tell whether it succeeded."""
    from sidx.projector.unread import describe_unread

    if isinstance(report, SidxError):
        log.error("%s", report if isinstance(report, PluginError) else f"the plugin {name} failed: {report}")
        return False
    say(backfill_summary(name, report, unit))
    say(
        f"{name}: {line}"
        for line in lookalike_lines(name, report.lookalikes if report.ledgers or report.has_base else [])
    )
    if report.not_in_lake:
        log.warning("%s: the lake lacks %s of those asked for", name, ledger_ranges(report.not_in_lake, unit))
    if report.not_in_source:
        lacking = ledger_ranges(report.not_in_source, unit)
        log.warning("%s lacks the rows of classic and fee events in %s: they were not in the source", name, lacking)
    if report.cut_short:
        log.warning("%s", cut_short_line(name, report.cut_short, unit))
    if report.incomplete:
        log.warning("%s is incomplete in %s: %s", name, ledger_ranges(report.incomplete[0], unit), report.incomplete[1])
    for each in report.left_out:
        log.warning("%s: %s", name, each.describe(unit))
    if report.failures:
        log.warning("%s could not decode %s: see the view decode_failures", name, counted(report.failures, "event"))
    for line in describe_unread(name, report.unread):
        log.warning("%s: %s", name, line)
    if not report.is_shown:
        log.warning("%s has changed, and its views show the old tables until a backfill has covered all of them", name)
    return True


def _with_members(indexer: "Indexer") -> list[str]:
    """Those that can give rows. A lake that is older than a dataset must not fail for a plugin that only shows it."""
    from sidx.lake.tables import holding, lake_owners
    from sidx.projector import active_plugins

    db, registry = indexer.writer(), indexer.registry
    lake, active = lake_owners(db), active_plugins(db)
    names = [name for name, each in registry.protocols.items() if each.language.chain == db.chain.name]
    reasons: dict[str, Callable[[Protocol], object]] = {
        f"with no contract on {network_name(db.passphrase)}": lambda each: not each.has_members(db.passphrase),
        "whose datasets the lake lacks in some ledgers": lambda each: (
            not each.parsers and each.name not in active and lake.complete - holding(lake, each.needs)
        ),
    }
    for reason, applies in reasons.items():
        if skipped := [name for name in names if any(map(applies, registry.with_dependencies([name]).values()))]:
            log.info("skipping those %s: %s", reason, ", ".join(skipped))
            names = [name for name in names if name not in skipped]
    return names


def _warn_if_empty(indexer: "Indexer") -> None:
    """Most often the command was run in a plugin's project, and the lake is in another folder."""
    from sidx.lake.state import Lake

    if Lake.read(db := indexer.writer()).is_empty:
        log.warning("the lake at %s is empty. Fill it with `sidx ingest`, or name another with --db", db.name)


def _warn_if_memberless(indexer: "Indexer", name: str) -> None:
    try:
        indexer.require_members(name)
    except PluginError as error:
        log.warning("%s", error)
