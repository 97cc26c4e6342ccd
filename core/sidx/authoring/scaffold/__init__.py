"""`sidx plugin new`: a plugin's project, from a contract's spec, from its events in the lake, or from a starter."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from sidx.authoring.scaffold.blueprint import Blueprint
from sidx.authoring.scaffold.project import NewPlugin, check_destination, write_project
from sidx.database import Database
from sidx.pasted import parse_contract

__all__ = ["Blueprint", "NewPlugin", "check_destination", "new_plugin", "write_project"]

PathText = str | os.PathLike[str]


def new_plugin(
    name: str,
    directory: PathText | None,
    wasm: PathText | Iterable[PathText] | None,
    contracts: Iterable[str],
    open_lake: Callable[[], Database],
    close_lake: Callable[[], None],
) -> NewPlugin:
    folder = Path(directory or f"sidx-{name.replace('_', '-')}").expanduser()
    check_destination(name, folder)
    chosen = list(dict.fromkeys(map(parse_contract, [contracts] if isinstance(contracts, str) else contracts)))
    specs = [wasm] if isinstance(wasm, str | os.PathLike) else list(wasm or ())
    blueprint = Blueprint() if specs or chosen else Blueprint.starter()
    for spec in specs:
        blueprint.read_spec(Path(spec).expanduser(), is_required=not chosen)
    if chosen:
        blueprint.read_lake(open_lake(), chosen)
    close_lake()
    return write_project(name, folder, blueprint)
