"""`sidx serve`."""

from typing import Annotated

import typer

from sidx.cli.context import open_indexer
from sidx.cli.interrupts import stopping_on_termination

HostOption = Annotated[
    str, typer.Option(metavar="ADDRESS", help="Where to serve. Any but loopback needs SIDX_SERVE_TOKEN or --public.")
]
PublicOption = Annotated[bool, typer.Option("--public", help="Let anyone who reaches that address read every table.")]


def serve(
    ctx: typer.Context,
    host: HostOption = "127.0.0.1",
    port: Annotated[int, typer.Option("--port", metavar="PORT", min=0, max=65535, help="0 takes a free one.")] = 8080,
    public: PublicOption = False,
) -> None:
    """Serve the tables over HTTP, with filters, paging and an OpenAPI document."""
    with open_indexer(ctx) as indexer, stopping_on_termination():
        indexer.serve(port, host, public=public)
