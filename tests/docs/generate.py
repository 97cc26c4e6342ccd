"""Writes the pages that restate the code: `python -m tests.docs.generate`, which `make docs` runs."""

import inspect
from functools import partial

import typer

from sidx import Indexer
from sidx.authoring.pages.markdown import line, paragraphs
from sidx.chains.evm.chain import EVM
from sidx.chains.stellar.chain import STELLAR
from sidx.cli import app
from sidx.cli.context import SHARED_OPTIONS
from sidx.registry import Registry
from tests.docs.blocks import DOCS

ROOT = typer.main.get_command(app)
NOTICE = "<!-- Written by `make docs`. -->\n"


def built_in_plugins():
    return sorted(path.name.removeprefix("sidx_") for path in (DOCS.parent / "plugins").glob("sidx_*"))


def command_line_page():
    introduction = (
        "The first four may stand before or after a command's name. "
        "[Configuration](configuration.md) has their variables and the exit codes, "
        "and [Loading](loading.md#bounds) the forms of `--from` and `--to`.\n"
    )
    return "\n".join([NOTICE, "# Command line\n", introduction, _table(ROOT.params), *_commands(ROOT, "sidx")])


def _commands(group, prefix):
    for name, command in group.commands.items():
        path = f"{prefix} {name}"
        if hasattr(command, "commands"):
            yield from _commands(command, path)
            continue
        own = [parameter for parameter in command.params if parameter.name not in SHARED_OPTIONS]
        yield f"## {path}\n\n{paragraphs(inspect.cleandoc(command.help))}\n\n```text\n{_usage(path, own)}\n```\n"
        yield from [_table(own)] * bool(own)


def _usage(path, parameters):
    arguments = [each.metavar if each.required else f"[{each.metavar}]" for each in parameters if not _is_option(each)]
    required = [_spelled(each) for each in parameters if _is_option(each) and each.required]
    return " ".join([path, *arguments, *required, "[OPTIONS]"])


def _is_option(parameter):
    return parameter.param_type_name == "option"


def _spelled(parameter):
    return parameter.get_help_record(typer.Context(ROOT))[0] if _is_option(parameter) else parameter.metavar


def _table(parameters):
    rows = [f"| {_cell(_spelled(each))} | {line(_meaning(each))} |\n" for each in sorted(parameters, key=_is_option)]
    return "| Parameter | Meaning |\n|---|---|\n" + "".join(rows)


def _cell(spelled):
    return "`" + spelled.replace("<", "").replace(">", "").replace("|", "`\\|`") + "`"


def _meaning(parameter):
    return parameter.help + (f" Default: {parameter.default}" if parameter.default else "")


def protocols_page():
    protocols = map(Registry.load().get, built_in_plugins())
    rows = [
        f"| [{each.name}]({each.name}.md) | {len(each.tables)} | {paragraphs(each.doc).splitlines()[0]} |\n"
        for each in protocols
    ]
    return f"{NOTICE}\n# Protocols\n\n| Plugin | Tables | Decodes |\n|---|---|---|\n{''.join(rows)}"


def lake_tables(chain):
    """The chain's datasets, and a section for each of its tables."""
    filled = [
        f"| `{each.name}` | {each.doc} | {', '.join(f'`{table.name}`' for table in each.tables)} |\n"
        for each in chain.datasets
    ]
    return "\n".join(["| Dataset | Holds | In |\n|---|---|---|\n" + "".join(filled), *map(_lake_table, chain.tables)])


def _lake_table(table):
    rows = "".join(f"| `{column.name}` | {column.doc} |\n" for column in table.columns if column.doc)
    order = ", ".join(f"`{name}`" for name in table.order_by)
    always = " It is written whichever datasets are chosen." * table.is_always_written
    return f"### `{table.name}`\n\n{table.doc} Sorted by {order}.{always}\n\n| Column | Meaning |\n|---|---|\n{rows}"


def tables_page(path, chain):
    """Only the part between the two notices is written from the code."""
    before, _, after = (DOCS / path).read_text(encoding="utf-8").split(NOTICE)
    return NOTICE.join([before, f"\n{lake_tables(chain)}\n", after])


PAGES = {
    "cli.md": command_line_page,
    "lake.md": partial(tables_page, "lake.md", STELLAR),
    "evm.md": partial(tables_page, "evm.md", EVM),
    "protocols/index.md": protocols_page,
}

if __name__ == "__main__":
    Indexer().plugin_docs(DOCS / "protocols", built_in_plugins())
    for path, text in PAGES.items():
        (DOCS / path).write_text(text(), encoding="utf-8", newline="\n")
