"""`sidx query`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from sidx.cli.context import open_indexer
from sidx.results.formats import Format

STANDARD_STREAM = "-"


def query(
    ctx: typer.Context,
    sql: Annotated[str, typer.Argument(metavar="SQL", help="One statement that reads, or - for standard input.")],
    output_format: Annotated[
        Format | None,
        typer.Option("--format", "-f", case_sensitive=False, help="Default: the suffix of FILE, else table."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Replaced only if the query succeeds.")
    ] = None,
    parameters: Annotated[
        list[str] | None,
        typer.Option("--param", "-p", metavar="NAME=VALUE", help="The value of {NAME:Type} in the SQL. Repeatable."),
    ] = None,
) -> None:
    """Stream the result of a read-only SQL query."""
    values = dict(map(_name_and_value, parameters or []))
    if sql == STANDARD_STREAM:
        sql = sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape")
    with open_indexer(ctx) as indexer:
        target = sys.stdout.buffer if output in (None, Path(STANDARD_STREAM)) else output
        indexer.query(sql, values).write(target, output_format)


def _name_and_value(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise typer.BadParameter(f"{text!r} is not NAME=VALUE", param_hint="'--param'")
    return name.strip(), value
