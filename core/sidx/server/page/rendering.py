"""Fills the templates. Every value is escaped, and characters that cannot be seen are spelt out."""

import base64
import hashlib
import re
from collections.abc import Mapping
from functools import cache
from http import HTTPStatus
from importlib.resources import files
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from markupsafe import Markup
from starlette.responses import HTMLResponse

from sidx.chain import LAKE
from sidx.naming import Naming
from sidx.ranges import Span, Spans
from sidx.results.columns import Column, unwrapped
from sidx.server.catalogue import Table
from sidx.server.errors import RequestError
from sidx.server.filters import family
from sidx.server.page.reading import Filters, as_object
from sidx.store.activity import ACTIVITY
from sidx.text import printable, rough_duration

PREFIX = "/browse"
BAR_CELLS = 200

_MINOR = ("tx_index", "op_index", "event_index", "item_index", "version")
_STYLE = files("sidx_templates").joinpath("browse/style.css").read_text("utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def render(template: str, status: int = 200, headers: Mapping[str, str] | None = None, **values: Any) -> HTMLResponse:
    text = _environment().get_template(f"{template}.html.j2").render(values)
    return HTMLResponse(text, status, {**_HEADERS, **(headers or {})})


def error_page(error: RequestError, headers: Mapping[str, str] | None = None) -> HTMLResponse:
    return render("error", error.status, headers, title=HTTPStatus(error.status).phrase, error=error)


def url(kind: str, name: str, filters: Filters = ()) -> str:
    """`kind` is `table`, `plugin`, `address`, or `api` for a table's JSON."""
    folder = "/tables" if kind == "api" else f"{PREFIX}/{kind}"
    return f"{folder}/{quote(name, safe='')}{'?' * bool(filters)}{urlencode(filters)}"


def _columns(table: Table, naming: Naming, is_brief: bool) -> list[Column]:
    """The time first, then what the row says, and then where in the chain it is."""
    rank = {"ledger_close_time": -2, "contract_id": -1 if table.kind == "lake" else 1, "ledger": 2, "tx_hash": 3}
    rank |= dict.fromkeys(_MINOR, 4)
    rank = {naming.name(column): place for column, place in rank.items()} if table.ledger else {}
    columns = sorted(table.columns.values(), key=lambda column: rank.get(column.name, 0))
    left_out = {*_MINOR, *(["protocol", "ledger"] if table.name == ACTIVITY else [])} if is_brief else set()
    return [column for column in columns if column.name not in map(naming.name, left_out)]


def _bar(done: Spans, partial: Spans, window: Span) -> list[tuple[str, int, int]]:
    """The kind, start and width of each stretch that is not done. A cell is done only if all of its ledgers are."""

    def cells(spans: Spans) -> Spans:
        edges = ((span.first - window.first, span.last + 1 - window.first) for span in spans.clip(window))
        return Spans.union(
            Spans.between(start * BAR_CELLS // window.count, (end * BAR_CELLS - 1) // window.count)
            for start, end in edges
        )

    lacking, held = cells(~done), cells(done | partial)
    kinds = {"gap": lacking - held, "partial": lacking & held}
    return [(kind, span.first, span.count) for kind, spans in kinds.items() for span in spans]


def _in_units(amount: str, decimals: int) -> str:
    """Exact, and for any `decimals` that a stranger's token may claim."""
    if decimals > 77:
        return f"{amount}e-{decimals}"
    whole, fraction = divmod(abs(int(amount)), 10**decimals)
    return f"{'-' * (int(amount) < 0)}{whole:,}.{fraction:0{decimals}}".rstrip("0").rstrip(".")


def _with_code(text: object) -> Markup:
    """Prose of sidx or of a plugin, in which backticks mark code."""
    pieces = enumerate(printable(" ".join(str(text).split())).split("`"))
    return Markup().join(Markup("<code>{}</code>").format(piece) if at % 2 else piece for at, piece in pieces)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sidx_templates", "browse"),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"url": url, "columns_of": _columns, "stretches": _bar, "style": Markup(_STYLE)}
    environment.globals |= {"PREFIX": PREFIX, "BAR_CELLS": BAR_CELLS}
    environment.filters |= {
        "count": "{:,}".format,
        "duration": rough_duration,
        "family": lambda column: family(unwrapped(column.type)),
        "groups": lambda digits: re.findall(r"-?\d{1,3}(?=(?:\d{3})*$)", digits),
        "in_units": _in_units,
        "as_object": as_object,
        "prose": _with_code,
    }
    environment.tests["like"] = lambda text, pattern: re.fullmatch(pattern, text) is not None
    environment.tests["decoded"] = lambda table: any(line.partition(".")[0] != LAKE for line in table.lines)
    return environment
