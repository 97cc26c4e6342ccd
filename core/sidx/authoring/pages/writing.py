"""Decodes the fixtures that a plugin ships, tries its example queries on them, and writes its page."""

import logging
import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from sidx.authoring.pages import markdown
from sidx.authoring.pages.contents import Rows, contents
from sidx.chains.choosing import open_store
from sidx.database import quote
from sidx.errors import PluginError, SidxError
from sidx.language import Protocol
from sidx.registry import Registry
from sidx.results.statement import PLACEHOLDER, Statement
from sidx.testing import Decoded, decode
from sidx.testing.fixtures import network_for
from sidx.testing.kits import kit_of
from sidx_templates import render

log = logging.getLogger(__name__)


def write_pages(names: Iterable[str], folder: Path) -> list[Path]:
    """With no name, a page for every plugin. An operator's additions are no part of a page."""
    registry = Registry.load()
    chosen = [registry.get(name) for name in dict.fromkeys(names)]
    folder.mkdir(parents=True, exist_ok=True)
    paths = [_write(registry, protocol, folder) for protocol in chosen or registry.protocols.values()]
    if registry.broken and not chosen:
        raise PluginError("; ".join(f"the plugin {name} is broken: {why}" for name, why in registry.broken.items()))
    return paths


def _write(registry: Registry, protocol: Protocol, folder: Path) -> Path:
    examples = decoded_examples(protocol, registry.modules[protocol.name])
    if examples is None:
        log.warning("the package of %s holds no fixtures, so its page has no example rows", protocol.name)
    path = folder / f"{protocol.name}.md"
    path.write_text(page(protocol, examples or {}), encoding="utf-8", newline="\n")
    return path


def page(protocol: Protocol, examples: Rows) -> str:
    escapes = {"line": markdown.line, "paragraphs": markdown.paragraphs, "fenced": markdown.fenced}
    return render("pages/protocol.md.j2", **contents(protocol, examples), **escapes)


def stand_in(chain: str, role: str) -> str:
    """The synthetic contract that counts as a role's member in the examples of a page."""
    return str(kit_of(chain).builders.contract(f"stand-in for {role}"))


def decoded_examples(protocol: Protocol, module: object) -> Decoded | None:
    """The rows that the package's fixtures give, if it has any. Raises if an example query does not run."""
    decoded = None
    if fixtures := list(_shipped_fixtures(module)):
        listed = [name for name, role in protocol.roles.items() if not role.any_contract]
        stand_ins = {name: [stand_in(protocol.language.chain, name)] for name in listed}
        decoded = decode(protocol, fixtures, contracts=stand_ins, network=network_for([protocol]))
    _check_queries(protocol, decoded)
    return decoded


def _shipped_fixtures(module: object) -> Iterator[Any]:
    if isinstance(module, ModuleType) and module.__package__ and module.__file__:
        folder = Path(module.__file__).with_name("fixtures")
        if folder.is_dir() and any(folder.iterdir()):
            yield folder
        if folder.with_suffix(".py").is_file():
            yield import_module(f"{module.__package__}.fixtures").ledgers()


def _check_queries(protocol: Protocol, decoded: Decoded | None) -> None:
    """Raises for the first one that does not run. `decoded` is a database that has the plugin's tables."""
    if not protocol.queries:
        return
    empty = kit_of(protocol.language.chain).new_chain(network_for([protocol])).add()
    fault = _first_fault(protocol, decode(protocol, empty) if decoded is None else decoded)
    if fault and (others := _others_named(protocol)):
        fault = _first_fault(protocol, decode([protocol, *others], empty))
    if fault:
        raise PluginError(f"plugin {protocol.name}: {fault}")


def _first_fault(protocol: Protocol, decoded: Decoded) -> str | None:
    with open_store(decoded.location, None) as db:
        for title, sql in protocol.queries.items():
            try:
                _ = Statement.prepare(db, PLACEHOLDER.sub(_default_value, sql), {}).columns
            except SidxError as error:
                cause = " ".join(str(error).removeprefix(f"{db.name}: ").split())
                return f"the query {title!r} does not run: {cause}"
    return None


def _default_value(found: re.Match[str]) -> str:
    return f"defaultValueOfTypeName({quote(found[2])})" if found[1] else found[0]


def _others_named(protocol: Protocol) -> list[Protocol]:
    words = set(re.findall(r"\w+", " ".join(protocol.queries.values())))
    installed = [each for each in Registry.load().protocols.values() if each.language is protocol.language]
    return [other for other in installed if other.name != protocol.name and words & (other.names - {other.name})]
