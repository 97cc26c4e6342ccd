"""The text of each file of a new project. A contract's text enters code only through `to_source` and `_docstring`."""

import ast
import re
import textwrap
from collections.abc import Iterable
from functools import partial

from sidx.authoring.scaffold.blueprint import ROLE, Blueprint
from sidx.authoring.scaffold.names import prose
from sidx.chains.choosing import network_name
from sidx.language import Column, Protocol
from sidx.language.latest import Latest
from sidx.language.rows import Table
from sidx.language.steps import Input
from sidx_decoders.patterns.columns import Array
from sidx_decoders.patterns.forms import INDENT, Call, Reference, to_source
from sidx_templates import render

_WIDTH = 120
_source = partial(to_source, width=_WIDTH, quote='"')


def package_of(name: str) -> str:
    return f"sidx_{name}"


def project_files(protocol: Protocol, blueprint: Blueprint) -> dict[str, bytes]:
    """By path. The snapshot is not among them, as it comes from decoding the fixtures."""
    package = package_of(protocol.name)
    templates = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        ".gitignore": "gitignore",
        f"{package}/__init__.py": "init.py",
        f"{package}/tables.py": "tables.py",
        f"{package}/test_{protocol.name}.py": "test.py",
    } | ({"sidx.toml": "sidx.toml"} if blueprint.contracts and not blueprint.network else {})
    values = _values(protocol, blueprint)
    files = {path: render(f"project/{template}.j2", **values).encode() for path, template in templates.items()}
    return files | {f"{package}/fixtures/{file}": content for file, content in blueprint.fixtures.items()}


def _values(protocol: Protocol, blueprint: Blueprint) -> dict[str, object]:
    package, tables = package_of(protocol.name), [_table(table) for table in protocol.tables]
    parsers, views = list(protocol.parsers), [_latest(view) for view in protocol.views if isinstance(view, Latest)]
    declared = Call(
        "Protocol", protocol.name, protocol.doc, parsers=parsers, views=views or None, queries=protocol.queries
    )
    declaration = _source(declared, before="protocol = ")
    default_network = network_name(protocol.language.networks[0])
    return {
        "name": protocol.name,
        "package": package,
        "distribution": package.replace("_", "-"),
        "role": ROLE,
        "contracts": blueprint.contracts,
        "network": None if blueprint.fixtures_network == default_network else blueprint.fixtures_network,
        "unused": [line for each in blueprint.unused for line in textwrap.wrap(prose(each), _WIDTH // 2)],
        "why_unused": blueprint.why_unused,
        "is_evm": protocol.language.chain == "evm",
        "has_calls": any(parser.anchor.input is Input.CALL for parser in protocol.parsers),
        "has_invocations": any(parser.anchor.input is Input.INVOCATION for parser in protocol.parsers),
        "advice": blueprint.advice,
        "table_imports": _import_line(blueprint.module, _names_in("\n".join(tables)) & blueprint.imported),
        "parser_imports": _import_line(
            blueprint.module, {"Contracts", "hookimpl", *_names_in(declaration) & blueprint.imported}
        ),
        "own_imports": _import_line(f"{package}.tables", (table.class_name for table in protocol.tables)),
        "tables": tables,
        "role_declaration": _source(Call("Contracts", ROLE, **blueprint.role_options), before=f"{ROLE} = "),
        "protocol_declaration": declaration,
        "stand_ins": blueprint.stand_ins and _source(blueprint.stand_ins, before="CONTRACTS = "),
    }


def _latest(view: Latest) -> Call:
    return Call("Latest", view.name, Reference(view.table.class_name), key=list(view.columns) or None, doc=view.doc)


def _table(table: Table) -> str:
    header = _source(Call(table.class_name, Reference("Row"), table=table.name), before="class ", after=":")
    columns = [_source(_column(each, each.doc), before=f"{INDENT}{each.attribute} = ") for each in table.columns]
    return "\n".join([header, _docstring(table.doc), "", *columns]).rstrip()


def _column(column: Column, doc: str = "") -> Call:
    comment = [doc] if doc else []
    if isinstance(column, Array):
        return Call("Array", _column(column.inner), *comment)
    options = column.wire_type.options if isinstance(column.wire_type, Call) else {}
    return Call(type(column).__name__, *comment, **options, optional=column.optional or None)


def _docstring(text: str) -> str:
    wrapped = textwrap.wrap(text, _WIDTH - 10, break_long_words=False, break_on_hyphens=False)
    lines = [re.sub(r'^"|"(?="|$)', r'\\"', line.replace("\\", "\\\\")) for line in wrapped]
    return f'{INDENT}"""' + f"\n{INDENT}".join([*lines, ""] if len(lines) > 1 else lines) + '"""'


def _names_in(source: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}


def _import_line(module: str, names: Iterable[str]) -> str:
    line = _source([Reference(name) for name in sorted(names, key=_import_order)], before=f"from {module} import ")
    return line.translate(str.maketrans("[]", "()") if "\n" in line else str.maketrans("", "", "[]"))


def _import_order(name: str) -> tuple[bool, bool, str]:
    """As isort has it: constants, classes, functions, with numbers by their value."""
    is_constant = name.isupper() and len(name) > 1
    return not is_constant, name[0].islower(), re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower())
