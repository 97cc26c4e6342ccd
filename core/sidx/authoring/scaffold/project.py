"""`sidx plugin new`: checks where a project is to go, decodes its fixtures for a first snapshot, and writes it."""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pathlib import Path

from sidx.authoring.fetching import Access
from sidx.authoring.scaffold.blueprint import Blueprint
from sidx.authoring.scaffold.files import package_of, project_files
from sidx.authoring.scaffold.names import snake_case
from sidx.authoring.toolkits import Inputs, chain_of_contract, toolkit_of
from sidx.chains.choosing import DEFAULT_NETWORK, chain_of, network_name, parse_contract
from sidx.errors import PluginError, SidxError
from sidx.language.validation import is_plugin_name
from sidx.testing import Decoded, decode

PathText = str | os.PathLike[str]
Files = PathText | Iterable[PathText] | None

_LONGEST_NAME = 24
_OWN_PACKAGES = ("decoders", "templates")


@dataclass(frozen=True)
class NewPlugin:
    directory: Path
    rows: dict[str, int]
    """For each table, the rows that the fixtures give."""
    failures: int
    """The fixtures that no parser decodes."""
    unused: list[str]
    """What is declared, and gets no table."""
    why_unused: str
    network: str
    """That of its fixtures."""
    views: list[str]
    """Its `Latest` views, which alone show what a snapshot holds."""


def new_plugin(
    name: str,
    directory: PathText | None,
    wasm: Files,
    contracts: Iterable[str],
    access: Access,
    abi: Files = None,
) -> NewPlugin:
    folder = Path(directory or f"sidx-{name.replace('_', '-')}").expanduser()
    _check_destination(name, folder)
    chosen = list(dict.fromkeys(map(parse_contract, [contracts] if isinstance(contracts, str) else contracts)))
    files = {"stellar": _paths(wasm), "evm": _paths(abi)}
    try:
        chain, network = _chain_and_network(files, chosen, access.network)
        with replace(access, network=network).reading(chosen) as (open_lake, fetched):
            blueprint = toolkit_of(chain).blueprint(Inputs(files[chain], chosen, network, open_lake, fetched))
    except SidxError:
        if abis := [path for path in files["stellar"] if toolkit_of("evm").recognises(path)]:
            raise PluginError(f"{abis[0]} is the ABI of an EVM contract: give it with --abi") from None
        raise
    access.close_lake()
    return _write_project(name, folder, blueprint)


def _paths(files: Files) -> list[Path]:
    return [Path(file).expanduser() for file in ([files] if isinstance(files, str | os.PathLike) else files or ())]


def _chain_and_network(files: Mapping[str, list[Path]], contracts: list[str], network: str) -> tuple[str, str]:
    """Where no network was chosen, an ABI or an address of an EVM chain stands for Ethereum."""
    given = {chain: str(paths[0]) for chain, paths in files.items() if paths}
    given |= {chain_of_contract(contract): contract for contract in contracts}
    if len(given) > 1:
        raise PluginError(f"a plugin is for one chain, and {given['stellar']} and {given['evm']} are of two")
    [(chain, cause)] = given.items() or [(chain_of(network).name, "")]
    language = toolkit_of(chain).language
    if language.has_network(network):
        return chain, network
    if network != DEFAULT_NETWORK:
        example = network_name(language.networks[0])
        raise PluginError(f"{cause} is not of the chain of {network_name(network)}: give a --network such as {example}")
    return chain, language.networks[0]


def _check_destination(name: str, directory: Path) -> None:
    built_in = [each.name for each in entry_points(group="sidx") if each.dist and each.dist.name == "sidx"]
    if not re.fullmatch("[a-z][a-z0-9_]*(?<!_)", name) or len(name) > _LONGEST_NAME:
        suggestion = snake_case(name, "plugin")[:_LONGEST_NAME].rstrip("_")
        raise PluginError(
            f"a plugin's name is up to {_LONGEST_NAME} lower-case letters, digits and _, such as {suggestion}; "
            f"found {name!r}"
        )
    if not is_plugin_name(name) or name in (*built_in, *_OWN_PACKAGES):
        raise PluginError(f"sidx itself uses the name {name}: choose another")
    if directory.exists() and not (directory.is_dir() and not any(directory.iterdir())):
        raise PluginError(
            f"{directory} exists and is not an empty folder, so nothing was written: choose another --dir"
        )


def _write_project(name: str, directory: Path, blueprint: Blueprint) -> NewPlugin:
    """Nothing is written unless the plugin has registered and decoded its fixtures."""
    decoded = _decoded(name, blueprint)
    if blueprint.learn_from(decoded):
        decoded = _decoded(name, blueprint)
    snapshot = f"{package_of(name)}/__snapshots__/test_{name}/test_events.txt"
    [protocol] = decoded.protocols
    _write(directory, project_files(protocol, blueprint) | {snapshot: decoded.text.encode()})
    rows = {table.name: len(decoded[table.name]) for table in protocol.tables}
    unused, views = blueprint.unused, [view.name for view in protocol.latest]
    return NewPlugin(
        directory, rows, len(decoded.failures), unused, blueprint.why_unused, blueprint.fixtures_network, views
    )


def _decoded(name: str, blueprint: Blueprint) -> Decoded:
    with tempfile.TemporaryDirectory(prefix="sidx-new-") as fixtures:
        _write(Path(fixtures), blueprint.fixtures)
        protocol, network = blueprint.protocol(name), blueprint.fixtures_network
        return decode(protocol, Path(fixtures), contracts=blueprint.stand_ins, network=network)


def _write(directory: Path, files: Mapping[str, bytes]) -> None:
    for path, content in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        with (directory / path).open("xb") as file:
            file.write(content)
