"""The commands put together, and what holds for all of them: shared options, errors and exit codes."""

import atexit
import gc
import io
import logging
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from sidx.cli import cryo, demo, export, ingest, inspection, operations, plugin, query, scaffold, serve, snapshot
from sidx.cli.context import SHARED_OPTIONS, ConfigOption, DbOption, LogFormatOption, NetworkOption
from sidx.cli.interrupts import exit_soon_after_interrupt
from sidx.cli.logs import configure_logging
from sidx.errors import SidxError
from sidx.text import printable_lines, without_secrets

EXIT_FAILURE = 1
EXIT_CLOSED_PIPE = 141

log = logging.getLogger(__name__)


class Root(TyperGroup):
    """Gives every command below it the shared options, and turns expected errors into exit codes."""

    def __init__(self, **attributes: Any) -> None:
        super().__init__(**attributes)
        _share(self, [option for option in self.params if option.name in SHARED_OPTIONS])

    def invoke(self, ctx: Any) -> None:
        configure_logging(os.environ.get("SIDX_LOG_FORMAT"))
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits.
            raise typer.Exit(EXIT_CLOSED_PIPE) from None
        except typer.TyperException as error:  # Bad usage repeats the argument, which may be a URL.
            error.message = printable_lines(without_secrets(error.message))
            raise
        except (SidxError, OSError) as error:
            log.error("%s", _cause(error))
            raise typer.Exit(EXIT_FAILURE) from None


def _cause(error: Exception) -> str:
    return f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)


def _share(group: TyperGroup, options: list[Any]) -> None:
    for command in group.commands.values():
        command.params.extend(options)
        if isinstance(command, TyperGroup):
            _share(command, options)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"sidx {version('sidx')}")
        raise typer.Exit


app = typer.Typer(
    cls=Root,
    name="sidx",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


@app.callback()
def root(
    db: DbOption = None,
    network: NetworkOption = None,
    config: ConfigOption = None,
    log_format: LogFormatOption = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Turn Stellar and EVM chains into typed ClickHouse tables, a set for each protocol. Start with `sidx demo`."""


app.command()(demo.demo)
app.command()(ingest.ingest)
app.command()(snapshot.snapshot)
app.command()(operations.follow)
app.command()(operations.status)
app.command()(operations.validate)
app.command()(operations.repair)
app.command()(query.query)
app.command()(serve.serve)
app.command()(export.export)
app.command()(cryo.cryo)
plugin.commands.command()(scaffold.new)
plugin.commands.command()(scaffold.docs)
app.command()(inspection.inspect)
plugin.commands.command()(inspection.capture)
plugin.commands.command()(inspection.check)
app.add_typer(plugin.commands)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    _spare_start_and_exit()
    exit_soon_after_interrupt()
    app()


def _spare_start_and_exit() -> None:
    """The libraries make many objects that live to the end, and numpy starts threads that sidx never uses."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
