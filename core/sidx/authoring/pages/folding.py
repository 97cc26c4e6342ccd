"""Breaks a parser's one long line at its outermost commas."""

import re
from collections.abc import Iterator
from itertools import pairwise

_WIDTH = 88
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[][(){},]""")


def folded(code: str, indent: str = "") -> str:
    if len(indent + code) <= _WIDTH or not (marks := _last_brackets(code)):
        return indent + code
    items = [code[start + 1 : end + 1].strip() for start, end in pairwise(marks)]
    items[-1] = items[-1][:-1]
    lines = [folded(line, indent + "    ") for line in _filled(items, _WIDTH - len(indent) - 4)]
    return "\n".join([indent + code[: marks[0] + 1], *lines, indent + code[marks[-1] :]])


def _last_brackets(code: str) -> list[int]:
    """Where the last outermost pair opens, has its commas, and closes."""
    marks: list[int] = []
    depth = 0
    for token in _TOKEN.finditer(code):
        if token[0] in "([{":
            if depth == 0:
                marks = [token.start()]
            depth += 1
        elif token[0] in ")]},":
            if depth == 1:
                marks.append(token.start())
            if token[0] != ",":
                depth -= 1
    return marks


def _filled(items: list[str], width: int) -> Iterator[str]:
    line = items[0]
    for item in items[1:]:
        if len(f"{line} {item}") > width:
            yield line
            line = item
        else:
            line += f" {item}"
    yield line
