"""`sidx follow`, `status`, `validate` and `repair`."""

import json
import logging
from contextlib import ExitStack
from typing import Annotated

import typer

from sidx.cli.context import (
    ConfirmationsOption,
    FromOption,
    OnlyOption,
    SourcesArgument,
    ToOption,
    names_in,
    open_indexer,
)
from sidx.cli.interrupts import stopping_on_termination
from sidx.cli.logs import progress_bar
from sidx.cli.serve import HostOption, PublicOption
from sidx.cli.words import say

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

log = logging.getLogger(__name__)


def follow(
    ctx: typer.Context,
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A directory of ledgers, s3://BUCKET/PATH, pubnet or an RPC URL.")
    ],
    first: FromOption = None,
    last: ToOption = None,
    plugins: Annotated[str | None, typer.Option(metavar="NAME,...", help="Default: the active ones.")] = None,
    keep: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Keep the latest N ledgers, and delete all older ones.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Let --keep delete history that was loaded without it.")
    ] = False,
    datasets: Annotated[str | None, typer.Option(metavar="NAME,...", help="As for ingest.")] = None,
    only: OnlyOption = None,
    confirmations: ConfirmationsOption = None,
    serve: Annotated[
        int | None,
        typer.Option(metavar="PORT", min=0, max=65535, help="Serve the tables on this port, as `serve` does."),
    ] = None,
    host: HostOption = "127.0.0.1",
    public: PublicOption = False,
    metrics_port: Annotated[
        int | None, typer.Option(metavar="PORT", min=0, max=65535, help="Serve /metrics and /health on this port.")
    ] = None,
    metrics_host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to serve them.")] = "127.0.0.1",
) -> None:
    """Load and decode each new ledger, and heal gaps on the way.

    Without --from it starts where the lake does, which may be at a snapshot, or at the tip if the lake is empty.
    """
    with open_indexer(ctx, confirmations=confirmations) as indexer, stopping_on_termination(), ExitStack() as serving:
        from sidx.live import Monitor

        monitor = indexer.health = Monitor()
        if serve is not None:
            serving.enter_context(indexer.serving(serve, host, public=public))
        if metrics_port is not None:
            serving.enter_context(indexer.serving_metrics(metrics_port, metrics_host))
        indexer.follow(
            source,
            first,
            last,
            plugins=names_in(plugins),
            keep=keep,
            force=force,
            datasets=names_in(datasets),
            monitor=monitor,
            only=only,
        )


def status(ctx: typer.Context, as_json: JsonOption = False) -> None:
    """Show coverage, lag and failures."""
    from sidx.cli.reports import status_lines

    with open_indexer(ctx) as indexer:
        found, unit = indexer.status(), indexer.chain.unit
    say([json.dumps(found.as_json())] if as_json else status_lines(found, unit))


def validate(ctx: typer.Context, first: FromOption = None, last: ToOption = None, as_json: JsonOption = False) -> None:
    """Check that no ledger or row is missing, stale or repeated. Exits with 1 if any is."""
    from sidx.cli.reports import validation_lines

    with open_indexer(ctx) as indexer:
        found, unit = indexer.validate(first, last), indexer.chain.unit
    say([json.dumps(found.as_json())] if as_json else validation_lines(found, unit))
    if not found.ok:
        raise typer.Exit(1)


def repair(
    ctx: typer.Context,
    sources: SourcesArgument,
    first: FromOption = None,
    last: ToOption = None,
    force: Annotated[bool, typer.Option("--force", help="Redo everything within the bounds, sound or not.")] = False,
    only: OnlyOption = None,
) -> None:
    """Load and decode again what `validate` finds. Exits with 1 if anything is left."""
    from sidx.cli.reports import repair_lines

    with open_indexer(ctx) as indexer, progress_bar("repair") as progress:
        report = indexer.repair(sources, first, last, force=force, progress=progress, only=only)
        unit = indexer.chain.unit
    say(repair_lines(report, unit))
    for obstacle in report.obstacles:
        log.error("%s", obstacle)
    if report.obstacles or not report.remaining.ok:
        raise typer.Exit(1)
