"""`sidx plugin new`: a plugin's project, from a contract's spec, from its events in the lake, or from a starter."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from sidx.authoring.scaffold.blueprint import Blueprint, listable_network
from sidx.authoring.scaffold.project import NewPlugin, check_destination, write_project
from sidx.chains.stellar.networks import PUBNET
from sidx.chains.stellar.user_input import parse_contract
from sidx.database import Database
from sidx.errors import DatabaseMissingError

__all__ = ["Blueprint", "NewPlugin", "check_destination", "new_plugin", "write_project"]

PathText = str | os.PathLike[str]


def new_plugin(
    name: str,
    directory: PathText | None,
    wasm: PathText | Iterable[PathText] | None,
    contracts: Iterable[str],
    open_lake: Callable[[], Database],
    close_lake: Callable[[], None],
    passphrase: str = PUBNET,
) -> NewPlugin:
    folder = Path(directory or f"sidx-{name.replace('_', '-')}").expanduser()
    check_destination(name, folder)
    chosen = list(dict.fromkeys(map(parse_contract, [contracts] if isinstance(contracts, str) else contracts)))
    specs = [wasm] if isinstance(wasm, str | os.PathLike) else list(wasm or ())
    blueprint = Blueprint(listable_network(passphrase), contracts=chosen)
    if specs:
        blueprint.read_specs([Path(spec).expanduser() for spec in specs], is_required=not chosen)
    elif not chosen:
        blueprint.add_starter()
    if chosen:
        try:
            blueprint.read_lake(open_lake())
        except DatabaseMissingError:
            if not blueprint.is_declared:
                raise
    close_lake()
    return write_project(name, folder, blueprint)
