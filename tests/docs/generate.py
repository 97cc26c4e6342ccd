"""Writes the pages that restate the code: `python -m tests.docs.generate`, which `make docs` runs."""

import inspect

import typer

from sidx import Indexer
from sidx.authoring.pages.markdown import line, paragraphs
from sidx.cli import app
from sidx.cli.context import SHARED_OPTIONS
from sidx.registry import Registry
from tests.docs.blocks import DOCS

NOTICE = "<!-- Written by `make docs`. -->\n"


def built_in_plugins():
    return sorted(path.name.removeprefix("sidx_") for path in (DOCS.parent / "plugins").glob("sidx_*"))


def command_line_page():
    root = typer.main.get_command(app)
    context = typer.Context(root, info_name="sidx")
    introduction = (
        "These options may stand before or after a command's name. "
        "[Configuration](configuration.md) has their variables, the forms of a bound, and the exit codes.\n"
    )
    return "\n".join([NOTICE, "# Command line\n", introduction, _parameters(context, root.params), *_commands(context)])


def _commands(parent):
    for name, command in parent.command.commands.items():
        context = typer.Context(command, parent, name)
        if hasattr(command, "commands"):
            yield from _commands(context)
            continue
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
        yield f"## {context.command_path}\n\n{paragraphs(inspect.cleandoc(command.help))}\n\n```text\n{usage}\n```\n"
        if own := [parameter for parameter in command.params if parameter.name not in SHARED_OPTIONS]:
            yield _parameters(context, own)


def _parameters(context, parameters):
    records = filter(None, (parameter.get_help_record(context) for parameter in parameters))
    rows = [f"| <code>{line(name)}</code> | {line(meaning)} |\n" for name, meaning in records]
    return "| Parameter | Meaning |\n|---|---|\n" + "".join(rows)


def protocols_page():
    protocols = map(Registry.load().get, built_in_plugins())
    rows = [
        f"| [{each.name}]({each.name}.md) | {len(each.tables)} | {paragraphs(each.doc).splitlines()[0]} |\n"
        for each in protocols
    ]
    return f"{NOTICE}\n# Protocols\n\n| Plugin | Tables | Decodes |\n|---|---|---|\n{''.join(rows)}"


PAGES = {"cli.md": command_line_page, "protocols/index.md": protocols_page}

if __name__ == "__main__":
    Indexer().plugin_docs(DOCS / "protocols", built_in_plugins())
    for path, text in PAGES.items():
        (DOCS / path).write_text(text(), encoding="utf-8", newline="\n")
