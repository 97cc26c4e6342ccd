"""`sidx cryo`."""

import logging
import os
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from sidx.cli.context import open_indexer
from sidx.cli.ingest import ingest_summary
from sidx.cli.interrupts import stopping_on_termination
from sidx.cli.logs import progress_bar
from sidx.cli.words import ledger_ranges, say
from sidx.errors import DatabaseUnavailableError, SettingsError, SourceError

if TYPE_CHECKING:
    from sidx.cryo.operations import Operations
    from sidx.live import Monitor

EXIT_NO_DATABASE = 2

log = logging.getLogger(__name__)


def cryo(
    ctx: typer.Context,
    keep: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="When following, keep only the latest N blocks.")
    ] = None,
    metrics_port: Annotated[
        int,
        typer.Option(metavar="PORT", min=0, max=65535, envvar="SIDX_METRICS_PORT", help="For /metrics and /health."),
    ] = 9090,
    metrics_host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS", envvar="SIDX_METRICS_HOST", help="Where to serve them. In a container, 0.0.0.0."
        ),
    ] = "127.0.0.1",
) -> None:
    """Stand in for cryo-indexer, with its variables, its tables and its metrics.

    It reads ETH_RPC_URL, NETWORK_NAME, CLICKHOUSE_*, OPERATION, MODE, START_BLOCK, END_BLOCK and the rest of them.
    """
    from sidx.cryo.metrics import CryoMonitor
    from sidx.cryo.operations import Operations
    from sidx.cryo.variables import Variables

    variables = Variables.read(os.environ)
    db = ctx.meta.get("db") or os.environ.get("SIDX_DB")
    settings = variables.settings(db, ctx.meta.get("network"), os.environ.get("SIDX_NETWORK"))
    with open_indexer(ctx, **settings) as indexer, ExitStack() as stack:
        if "db" not in indexer.settings.model_fields_set:
            raise SettingsError("CLICKHOUSE_HOST is not set. For an embedded database, name a directory in SIDX_DB")
        logging.getLogger("sidx").setLevel(variables.log_level.upper())
        if variables.operation == "continuous":
            operations = Operations(indexer, variables)
            stack.enter_context(stopping_on_termination())
        else:
            operations = Operations(indexer, variables, stack.enter_context(progress_bar(variables.operation)))
        try:
            monitor = indexer.health = CryoMonitor(operations.open(), variables)
        except DatabaseUnavailableError as error:
            log.error("%s", error)
            raise typer.Exit(EXIT_NO_DATABASE) from None
        try:
            stack.enter_context(indexer.serving_metrics(metrics_port, metrics_host))
        except SettingsError as error:
            log.warning("%s", error)  # A job often runs beside the follower, which has the port.
        lines, is_sound = _run(operations, monitor, keep)
    say(lines)
    if not is_sound:
        raise typer.Exit(1)


def _run(operations: "Operations", monitor: "Monitor", keep: int | None) -> tuple[list[str], bool]:
    """What to print, and whether all is well."""
    from sidx.cli.reports import repair_lines, validation_lines

    unit = operations.indexer.chain.unit
    match operations.variables.operation:
        case "continuous":
            operations.continuous(monitor, keep)
            return [], True
        case "historical":
            loaded = operations.historical()
            if loaded.unavailable:
                absent = f"the node does not hold {ledger_ranges(loaded.unavailable, unit)}"
                raise SourceError(". ".join([absent, *loaded.reasons]))
            return ingest_summary(loaded, unit), True
        case "validate":
            found = operations.validate()
            return list(validation_lines(found, unit)), found.ok
        case name:
            report = operations.maintain() if name == "maintain" else operations.auto_maintain()
            for obstacle in report.obstacles:
                log.error("%s", obstacle)
            return list(repair_lines(report, unit)), report.remaining.ok and not report.obstacles
