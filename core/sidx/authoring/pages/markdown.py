"""Markdown in which a plugin's text stays text. Only its `code spans` keep their meaning."""

import html
import re

from sidx.text import printable, printable_lines

_CODE_SPAN = re.compile(r"(?<![`\\])(`[^`|\\<]+`)(?!`)")
_MARKUP = re.compile(r"[\\`*\[\]{}|#]|(?<![^\W_])_|_(?![^\W_])|^[-+!]")


def line(text: str) -> str:
    """Fit for a heading, or for a cell of a table."""
    pieces = _CODE_SPAN.split(printable(" ".join(text.split())))
    return "".join(piece if place % 2 else _escaped(piece) for place, piece in enumerate(pieces))


def paragraphs(text: str) -> str:
    return "\n\n".join(map(line, re.split(r"\n\s*\n", text.strip())))


def fenced(code: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{printable_lines(code.strip())}\n{fence}"


def _escaped(text: str) -> str:
    marked = re.sub(r"^(\d+)([.)] )", r"\1\\\2", _MARKUP.sub(r"\\\g<0>", text))
    return html.escape(marked, quote=False).replace("~", "&#126;")
