"""`sidx ingest`."""

import logging
from typing import TYPE_CHECKING, Annotated

import typer

from sidx.chains.stellar.datasets import declared
from sidx.cli.context import (
    ConfirmationsOption,
    FromOption,
    OnlyOption,
    SourcesArgument,
    ToOption,
    names_in,
    open_indexer,
)
from sidx.cli.logs import progress_bar
from sidx.cli.words import counted, ledger_ranges, say
from sidx.errors import SourceError

if TYPE_CHECKING:
    from sidx.lake import IngestReport

_DATASETS = f"On Stellar, some of {','.join(dataset.name for dataset in declared()[1])}. On EVM, Cryo's names."

log = logging.getLogger(__name__)


def ingest(
    ctx: typer.Context,
    sources: SourcesArgument,
    first: FromOption = None,
    last: ToOption = None,
    force: Annotated[bool, typer.Option("--force", help="Load again what is loaded already.")] = False,
    datasets: Annotated[
        str | None,
        typer.Option(metavar="NAME,...", help=f"{_DATASETS} Default: those in the lake, else the chain's usual ones."),
    ] = None,
    only: OnlyOption = None,
    confirmations: ConfirmationsOption = None,
) -> None:
    """Load the ledgers and events that are not in the lake yet."""
    with open_indexer(ctx, confirmations=confirmations) as indexer, progress_bar("ingest") as progress:
        report = indexer.ingest(
            sources, first, last, force=force, datasets=names_in(datasets), progress=progress, only=only
        )
        unit = indexer.chain.unit
    summary = ingest_summary(report, unit)
    say(summary)
    for plugin, (ledgers, cause) in report.incomplete.items():
        log.warning("%s is incomplete in %s: %s", plugin, ledger_ranges(ledgers, unit), cause)
    if report.unavailable:
        raise SourceError(". ".join([f"no source holds {ledger_ranges(report.unavailable, unit)}", *report.reasons]))
    if not summary:
        raise SourceError(f"the sources hold no {unit} or event" + (" within the bounds" if first or last else ""))


def ingest_summary(report: "IngestReport", unit: str = "ledger") -> list[str]:
    lines = []
    if report.loaded:
        # A job that loads other datasets writes no event, though the ledgers may have many.
        events = f" with {counted(report.events, 'event')}" if report.events else ""
        events += "" if report.contracts is None else f", for {counted(report.contracts, 'contract')}"
        lines.append(f"Loaded {ledger_ranges(report.loaded, unit)}{events}.")
    if report.skipped:
        lines.append(f"Skipped {ledger_ranges(report.skipped, unit)}, loaded already.")
    lines += [f"Loaded {layer}." for layer in report.layers]
    if report.excerpt.read:
        lines.append(f"Read {counted(report.excerpt.read, 'event')} from files, {report.excerpt.added:,} of them new.")
    return lines
