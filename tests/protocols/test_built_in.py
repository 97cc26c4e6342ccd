"""The built-in plugins have no privilege: they are held to what a third party's would be."""

import ast
from functools import cache
from pathlib import Path

import pytest

import sidx
import sidx.evm
from sidx.authoring.checking.overlaps import find_overlaps
from sidx.registry import Registry

PACKAGES = sorted((Path(__file__).parents[2] / "plugins").glob("sidx_*"))
NAMES = [package.name.removeprefix("sidx_") for package in PACKAGES]
HARMLESS = {"collections.abc", "csv", "datetime", "functools", "itertools", "pathlib", "typing"}
DOORS = {"sidx": sidx, "sidx.evm": sidx.evm}

installed = cache(Registry.load)


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names if alias.name != "sidx")
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "sidx":
            yield "sidx", node.attr
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.module, alias.name) for alias in node.names)


def is_public(module, name, package):
    if module in DOORS:
        return name in DOORS[module].__all__
    return module in HARMLESS or module.partition(".")[0] == package


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_a_declaration_imports_only_public_names(package):
    declarations = [path for path in package.glob("*.py") if not path.name.startswith(("test_", "demo", "fixtures"))]
    found = [each for path in declarations for each in imports(path)]
    assert any((door, "Protocol") in found for door in DOORS)
    assert [each for each in found if not is_public(*each, package.name)] == []


@pytest.mark.parametrize("name", NAMES)
def test_no_parsers_overlap(name):
    overlaps = find_overlaps(installed().get(name))
    assert [overlap for overlap in overlaps if overlap.is_fault] == []
