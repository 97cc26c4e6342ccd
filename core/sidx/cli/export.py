"""`sidx export`."""

from pathlib import Path
from typing import Annotated

import typer

from sidx.cli.context import FromOption, ToOption, open_indexer
from sidx.cli.logs import progress_bar
from sidx.cli.words import counted, ledger_ranges, say
from sidx.text import rough_size


def export(
    ctx: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    first: FromOption = None,
    last: ToOption = None,
) -> None:
    """Write the lake as Parquet files, which `sidx ingest DIR` reads into another database."""
    with open_indexer(ctx) as indexer, progress_bar("export") as progress:
        report = indexer.export(folder, first, last, progress=progress)
        unit = indexer.chain.unit
    contents = " and ".join([*([ledger_ranges(report.ledgers, unit)] if report.ledgers else []), *report.layers])
    say([f"Exported {contents} to {folder}: {counted(report.rows, 'row')} in {rough_size(report.size)}."])
    if report.missing:
        say([f"The lake lacks {ledger_ranges(report.missing, unit)} between them, and so does the export."])
