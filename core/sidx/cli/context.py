"""What commands share: their options, and the way from those to an `Indexer`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sidx.cli.interrupts import open_indexers
from sidx.cli.logs import configure_logging
from sidx.errors import BoundsError

if TYPE_CHECKING:
    from sidx.indexer import Indexer

SHARED_OPTIONS = ("db", "network", "config", "log_format")


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def open_indexer(ctx: typer.Context, **options: Any) -> "Indexer":
    """An indexer with the shared options and the command's own. An option that is None is not given."""
    from sidx.indexer import Indexer

    given = {name: ctx.meta.get(name) for name in SHARED_OPTIONS} | options
    if given["log_format"]:
        configure_logging(given["log_format"])
    indexer = Indexer(**given)
    configure_logging(indexer.settings.log_format)
    open_indexers.add(indexer)
    return indexer


def names_in(text: str | None) -> list[str] | None:
    return None if text is None else text.replace(",", " ").split()


def _shared(flag: str, metavar: str, description: str) -> Any:
    """An option that may stand before or after a command's name. All levels of a context see one `meta`."""

    def remember(ctx: typer.Context, parameter: typer.CallbackParam, value: Any) -> None:
        if value is not None:
            ctx.meta[str(parameter.name)] = str(value)

    return typer.Option(flag, metavar=metavar, help=description, callback=remember, expose_value=False)


def _bound(flag: str, description: str) -> Any:
    def check(text: str | None) -> str | None:
        from sidx.lake.bounds import parse_bound

        try:
            parse_bound(text)
        except BoundsError as error:
            raise typer.BadParameter(str(error)) from None
        return text

    return typer.Option(flag, metavar="LEDGER|DATE|AGE", help=description, callback=check)


DbOption = Annotated[str | None, _shared("--db", "DIR|URL", "A directory, or a ClickHouse URL. Default: ./.sidx")]
NetworkOption = Annotated[
    str | None,
    _shared(
        "--network",
        "NAME",
        "pubnet, testnet, a passphrase, ethereum, gnosis, celo or evm:CHAIN_ID. Default: the database's, else pubnet.",
    ),
]
ConfigOption = Annotated[Path | None, _shared("--config", "FILE", "The settings file. Default: ./sidx.toml")]
LogFormatOption = Annotated[LogFormat | None, _shared("--log-format", "text|json", "How logs and errors are written.")]
FromOption = Annotated[str | None, _bound("--from", "The first ledger or block, UTC date or time, or age: 7d, 12h.")]
ToOption = Annotated[str | None, _bound("--to", "The last ledger or block, date, time or age. It is included.")]
OnlyOption = Annotated[
    str | None,
    typer.Option(metavar="NAME|CONTRACT,...", help="Load just these plugins' and contracts' events, from an RPC."),
]
ConfirmationsOption = Annotated[
    int | None, typer.Option(metavar="N", min=0, help="Stay N blocks behind an EVM node's head. Default: 0.")
]
SourcesArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE...",
        help="An RPC URL, or an export. On Stellar also a SEP-54 directory, ledger files or a folder of them, "
        "s3://BUCKET/PATH, pubnet, or event files. On EVM also a folder of recorded replies.",
    ),
]
