"""Decodes the fixtures that a plugin ships, and writes its page."""

import logging
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from sidx.authoring.pages import markdown
from sidx.authoring.pages.contents import Rows, contents
from sidx.authoring.pages.queries import check_queries
from sidx.chains.stellar.networks import PUBNET
from sidx.errors import PluginError
from sidx.language import Protocol
from sidx.registry import Registry
from sidx.testing import Decoded, builders, decode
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


def stand_in(role: str) -> str:
    """The synthetic contract that counts as a role's member in the examples of a page."""
    return builders.contract(f"stand-in for {role}")


def decoded_examples(protocol: Protocol, module: object) -> Decoded | None:
    """The rows that the package's fixtures give, if it has any. Raises if an example query does not run."""
    decoded = None
    if fixtures := list(_shipped_fixtures(module)):
        stand_ins = {name: [stand_in(name)] for name, role in protocol.roles.items() if not role.any_contract}
        decoded = decode(protocol, fixtures, contracts=stand_ins, network=[*protocol.networks, PUBNET][0])
    check_queries(protocol, decoded)
    return decoded


def _shipped_fixtures(module: object) -> Iterator[Any]:
    if isinstance(module, ModuleType) and module.__package__ and module.__file__:
        folder = Path(module.__file__).with_name("fixtures")
        if folder.is_dir() and any(folder.iterdir()):
            yield folder
        if folder.with_suffix(".py").is_file():
            yield import_module(f"{module.__package__}.fixtures").ledgers()
