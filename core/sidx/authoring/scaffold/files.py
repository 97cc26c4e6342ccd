"""The text of each file of a new project."""

import textwrap
from collections.abc import Iterable, Sequence

from sidx.authoring.scaffold.blueprint import STAND_IN, Blueprint
from sidx.authoring.scaffold.declarations import ROLE, Declaration
from sidx.authoring.scaffold.python_text import (
    INDENT,
    WIDTH,
    Brackets,
    Code,
    Text,
    call,
    docstring,
    import_line,
    labelled,
    laid_out,
    listing,
    prose,
)
from sidx_templates import render


def package_of(name: str) -> str:
    return f"sidx_{name}"


def project_files(name: str, blueprint: Blueprint, declarations: Sequence[Declaration]) -> dict[str, bytes]:
    """By path. The snapshot is not among them, as it comes from running them."""
    package = package_of(name)
    templates = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        ".gitignore": "gitignore",
        f"{package}/__init__.py": "init.py",
        f"{package}/tables.py": "tables.py",
        f"{package}/test_{name}.py": "test.py",
    } | ({"sidx.toml": "sidx.toml"} if blueprint.contracts and not blueprint.network else {})
    values = _values(name, blueprint, declarations)
    files = {path: render(f"project/{template}.j2", **values).encode() for path, template in templates.items()}
    return files | {f"{package}/fixtures/{file}": content for file, content in blueprint.fixtures.items() if content}


def stand_ins(blueprint: Blueprint) -> dict[str, list[str]]:
    """The emitters of the fixtures that the plugin does not list."""
    unlisted = [STAND_IN] if blueprint.is_declared else []
    if not blueprint.network:
        unlisted += blueprint.contracts
    return {ROLE: unlisted} if unlisted else {}


def _values(name: str, blueprint: Blueprint, declarations: Sequence[Declaration]) -> dict[str, object]:
    parser_imports = {"Contracts", "Protocol", "hookimpl"}.union(*(each.parser_imports for each in declarations))
    unlisted = tuple(labelled(f'"{role}": ', _texts(ids)) for role, ids in stand_ins(blueprint).items())
    return {
        "name": name,
        "package": package_of(name),
        "distribution": package_of(name).replace("_", "-"),
        "role": ROLE,
        "contracts": blueprint.contracts,
        "network": blueprint.fixtures_network,
        "unused": textwrap.wrap(prose(", ".join(blueprint.unused)), WIDTH // 2),
        "advice": _advice(blueprint),
        "table_imports": import_line("sidx", set().union(*(each.table_imports for each in declarations))),
        "parser_imports": import_line("sidx", parser_imports),
        "own_imports": import_line(f"{package_of(name)}.tables", (each.class_name for each in declarations)),
        "tables": map(_table, declarations),
        "role_declaration": laid_out(labelled(f"{ROLE} = ", _role(blueprint))),
        "protocol_declaration": laid_out(labelled("protocol = ", _protocol(name, declarations))),
        "stand_ins": unlisted and laid_out(Brackets("CONTRACTS = {", unlisted, "}")),
    }


def _table(declaration: Declaration) -> str:
    header = Brackets(f"class {declaration.class_name}(", ("Row", labelled("table=", Text(declaration.table))), "):")
    columns = [laid_out(column, INDENT) for column in declaration.columns]
    heading = f"{laid_out(header)}\n{docstring(declaration.doc)}"
    return "\n".join([heading, "", *columns]) if columns else heading


def _role(blueprint: Blueprint) -> Code:
    options: list[Code] = []
    if blueprint.network:
        options.append(labelled(f"{blueprint.network}=", _texts(blueprint.contracts)))
    if len(blueprint.versions) > 1:
        by_version = (labelled(f'"{name}": ', _texts(each.hashes)) for name, each in blueprint.versions.items())
        options.append(Brackets("wasm={", tuple(by_version), "}"))
    elif blueprint.hashes:
        options.append(labelled("wasm=", _texts(blueprint.hashes)))
    if blueprint.hashes and not blueprint.contracts:
        options.append("members_by_wasm=True")
    return call("Contracts", Text(ROLE), *options)


def _advice(blueprint: Blueprint) -> str:
    if blueprint.contracts:
        return "" if blueprint.network else "Its members on this network are in sidx.toml."
    if blueprint.hashes:
        return "Anyone can deploy this code. To decode only your own contracts, list them and drop `members_by_wasm`."
    return "Only the events of these contracts are decoded. List your IDs here."


def _protocol(name: str, declarations: Sequence[Declaration]) -> Code:
    parsers = tuple(parser.code for each in declarations for parser in each.parsers)
    query = Text(f"SELECT * FROM {declarations[0].table} ORDER BY ledger DESC LIMIT 10")
    return call(
        "Protocol",
        Text(name),
        Text(f"The events of {name}."),
        Brackets("parsers=[", parsers, "]", is_exploded=True),
        Brackets("queries={", (labelled('"The latest rows": ', query),), "}"),
    )


def _texts(values: Iterable[str]) -> Code:
    return listing(map(Text, values))
