"""`sidx snapshot`."""

from typing import TYPE_CHECKING, Annotated

import typer

from sidx.cli.context import open_indexer
from sidx.cli.logs import progress_bar
from sidx.cli.words import counted, say

if TYPE_CHECKING:
    from sidx.chains.stellar.history.loading import SnapshotReport

_NOUNS = {
    "account": "account",
    "trustline": "trustline",
    "instance": "contract",
    "code": "WASM",
    "contract_data": "stored value",
}


def snapshot(
    ctx: typer.Context,
    archive: Annotated[
        str, typer.Argument(metavar="ARCHIVE", help="The root of a Stellar history archive: a folder or a URL.")
    ],
    at: Annotated[
        str | None,
        typer.Option(
            metavar="LEDGER",
            help="A checkpoint. Default: the last that the lake's ledgers join on to, or the newest for an empty lake.",
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Load it again if it is loaded already.")] = False,
) -> None:
    """Load the whole state at a checkpoint: contracts, code, storage and balances."""
    from sidx.cli.reports import state_lines

    with open_indexer(ctx) as indexer, progress_bar("snapshot, in MB") as progress:
        report = indexer.snapshot(archive, at, force=force, progress=progress)
        from sidx.audit.state import StateCoverage
        from sidx.projector import active_plugins

        state, plugins = StateCoverage.read(indexer.reader()), active_plugins(indexer.reader())
    backfill = [f"Next: sidx plugin backfill {' '.join(plugins) or 'NAME'}"] if report.loaded else []
    say([*_summary(report), *state_lines(state, "ledger"), *backfill])


def _summary(report: "SnapshotReport") -> list[str]:
    if not report.loaded:
        return [f"Skipped the snapshot at ledger {report.ledger}, loaded already."]
    held = ", ".join(counted(report.entries[kind], noun) for kind, noun in _NOUNS.items())
    archived = (
        f" Of these, {report.entries['archived']:,} are from the hot archive." if report.entries["archived"] else ""
    )
    witness = "which the lake's ledgers confirm" if report.is_linked else f"which ledger {report.ledger + 1} must name"
    return [
        f"Loaded the state at ledger {report.ledger}: {held}.{archived}",
        f"Every bucket is proven by that ledger's hash, {report.header.hash.hex()}, {witness}.",
    ]
