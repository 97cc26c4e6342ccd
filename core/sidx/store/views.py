"""The DDL of a view, and the names of the parts that a shared one unites."""

from sidx.naming import Columns
from sidx_decoders.sql.expr import identifier, quote_prose
from sidx_templates import render

PLUGIN = ("LowCardinality(String)", "The plugin's name.")


def create_view(view: str, query: str, doc: str = "", columns: Columns | None = None) -> str:
    declared = [
        f"{identifier(column)} {kind} COMMENT {quote_prose(text)}" for column, (kind, text) in (columns or {}).items()
    ]
    return render("ddl/view.sql.j2", name=view, columns=declared, query=query.strip(), doc=quote_prose(doc)).strip()


def part_name(shared: str, plugin: str) -> str:
    return f"_{shared}__{plugin}"
