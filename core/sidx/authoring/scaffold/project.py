"""Checks where a project is to go, runs it once for its snapshot, and writes it."""

import re
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from operator import itemgetter
from pathlib import Path

from sidx.authoring.checking.overlaps import find_overlaps
from sidx.authoring.scaffold.blueprint import Blueprint
from sidx.authoring.scaffold.declarations import declare
from sidx.authoring.scaffold.files import package_of, project_files, stand_ins
from sidx.authoring.scaffold.names import snake_case
from sidx.errors import PluginError
from sidx.language import Protocol
from sidx.language.validation import is_plugin_name
from sidx.testing import Decoded, decode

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
    """The events that the spec declares and the code cannot emit, which get no table."""


def check_destination(name: str, directory: Path) -> None:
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


def write_project(name: str, directory: Path, blueprint: Blueprint) -> NewPlugin:
    """Nothing is written unless the plugin has registered and decoded its fixtures."""
    files, decoded = _tried(name, blueprint)
    unfit = [row for row in decoded.failures if row["reason"] != "ambiguous_version"]
    if unfit and blueprint.is_declared:
        blueprint.infer_missed(map(itemgetter("ledger", "tx_index", "op_index", "event_index"), unfit))
        files, decoded = _tried(name, blueprint)
    snapshot = f"{package_of(name)}/__snapshots__/test_{name}/test_events.txt"
    _write(directory, files | {snapshot: decoded.text.encode()})
    [protocol] = decoded.protocols
    rows = {table.name: len(decoded[table.name]) for table in protocol.tables}
    return NewPlugin(directory, rows, len(decoded.failures), blueprint.unused)


def _tried(name: str, blueprint: Blueprint) -> tuple[dict[str, bytes], Decoded]:
    """Events whose parsers overlap are merged first, or one event would give a row in the table of each."""
    while True:
        declarations = declare(name, {key: version.events for key, version in blueprint.versions.items()})
        files = project_files(name, blueprint, declarations)
        with tempfile.TemporaryDirectory(prefix="sidx-new-") as draft:
            _write(Path(draft), files)
            package = Path(draft, package_of(name))
            protocol = _imported(package)
            if not (overlaps := find_overlaps(protocol)):
                unlisted, network = stand_ins(blueprint), blueprint.fixtures_network
                return files, decode(protocol, package / "fixtures", contracts=unlisted, network=network)
        generated = dict(zip(protocol.parsers, (each for table in declarations for each in table.parsers), strict=True))
        pairs = [(generated[each.first], generated[each.second]) for each in overlaps]
        for version in blueprint.versions:
            own = [pair for pair in pairs if all(version in parser.versions for parser in pair)]
            blueprint.merge(version, [(first.event, second.event) for first, second in own])


def _write(directory: Path, files: Mapping[str, bytes]) -> None:
    for path, content in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        with (directory / path).open("xb") as file:
            file.write(content)


def _imported(package: Path) -> Protocol:
    """The draft's protocol. An installed package of the same name is neither read nor displaced."""
    names = (package.name, f"{package.name}.tables")
    installed = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    spec = spec_from_file_location(package.name, package / "__init__.py")
    if spec is None or spec.loader is None:
        raise PluginError(f"cannot import {package}")
    try:
        module = sys.modules[package.name] = module_from_spec(spec)
        spec.loader.exec_module(module)
    finally:
        for name in names:
            sys.modules.pop(name, None)
        sys.modules.update(installed)
    protocol: Protocol = module.protocol
    return protocol
