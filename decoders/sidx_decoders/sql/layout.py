"""Splits SQL text into tokens, nested by their brackets, and folds long text into lines that fit a screen."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

WIDTH = 120
INDENT = "  "

_ROOM = WIDTH - len("),")
"""What may yet follow on a line is left room for."""

_TOKEN = re.compile(
    r"""(?P<space>(?:\s|--[^\n]*|\#[ !][^\n]*|/\*.*?\*/)*)
    (?P<text>'(?:[^'\\]|\\.|'')*' | "(?:[^"\\]|\\.|"")*" | `(?:[^`\\]|\\.|``)*` | \$(?P<tag>\w*)\$.*?\$(?P=tag)\$
    | (?:\d+\.?\d*|(?<![\w)\]`])\.\d+)(?:e[-+]?\d+)?(?!\w) | \w+ | -> | :: | . | \Z)""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_CLOSERS = {"(": ")", "[": "]", "CASE": "END"}


@dataclass
class Token:
    space: str
    """The white space and the comments before it."""
    text: str
    inside: list["Token"] = field(default_factory=list)
    """What a bracket holds, and last the token that closes it."""

    @property
    def word(self) -> str:
        return self.text.upper()

    def __str__(self) -> str:
        return self.space + self.text + "".join(map(str, self.inside))


def nested_tokens(sql: str) -> list[Token]:
    open_tokens = [Token("", "")]
    for found in _TOKEN.finditer(sql):
        token, inner = Token(found["space"], found["text"]), open_tokens[-1]
        inner.inside.append(token)
        if token.word == _CLOSERS.get(inner.word):
            open_tokens.pop()
        elif token.word in _CLOSERS and (token.word != "CASE" or re.search(r"(?i)\bwhen\b", sql[found.end() :])):
            open_tokens.append(token)
    return open_tokens[0].inside


def _before(*words: str) -> Callable[[Token, Token], bool]:
    return lambda _, token: token.word in words and bool(token.space)


_BREAKS: list[Callable[[Token, Token], bool]] = [
    _before("SELECT", "FROM", "PREWHERE", "WHERE", "GROUP", "ORDER", "UNION"),
    lambda previous, _: previous.text == ",",
    _before("OR"),
    _before("AND"),
]
"""Where a line may end, best first."""


def folded(sql: str, margin: str = "") -> str:
    """The same SQL, with each line after the margin. Only a token that is too long by itself makes a line too long."""
    return _folded(nested_tokens(sql), margin)


def long_lines_folded(sql: str) -> str:
    """The same SQL, in which the lines that fit stay as they are."""
    lines = [""]
    for found in _TOKEN.finditer(sql):
        is_new_line = found["space"].isspace() and "\n" in found["space"]
        lines += found["space"].split("\n")[1:] if is_new_line else []
        lines[-1] += found["text"] if is_new_line else found[0]
    margins = (line[: len(line) - len(line.lstrip())] for line in lines)
    return "\n".join(
        folded(line, margin) if len(line) >= WIDTH and "\n" not in line else line
        for line, margin in zip(lines, margins, strict=True)
    )


def _flat(tokens: list[Token]) -> str:
    """On one line, but for comments, which need their line ends."""
    return "".join(
        (" " if token.space.isspace() else token.space) + token.text + _flat(token.inside) for token in tokens
    )


def _folded(tokens: list[Token], margin: str) -> str:
    line = margin + _flat(tokens).lstrip()
    if len(line) <= _ROOM:
        return line
    for is_break in _BREAKS:
        cuts = [place for place in range(1, len(tokens)) if is_break(tokens[place - 1], tokens[place])]
        if cuts := [place for place in cuts if tokens[place].text]:
            pieces = [tokens[first:beyond] for first, beyond in zip([0, *cuts], [*cuts, len(tokens)], strict=True)]
            return filled([_folded(piece, margin) for piece in pieces])
    brackets = [place for place, token in enumerate(tokens) if len(token.inside) > 1]
    if not brackets:
        return line
    place = max(brackets, key=lambda place: len(str(tokens[place])))
    bracket = tokens[place]
    head = _folded([*tokens[:place], Token(bracket.space, bracket.text)], margin)
    tail = _folded([bracket.inside[-1], *tokens[place + 1 :]], margin)
    return f"{head}\n{_folded(bracket.inside[:-1], margin + INDENT)}\n{tail}"


def filled(pieces: list[str]) -> str:
    """Puts as many indented pieces on each line as fit. One of several lines stands alone."""
    lines = pieces[:1]
    for piece in pieces[1:]:
        joined = f"{lines[-1]} {piece.lstrip()}"
        if len(joined) <= _ROOM and "\n" not in joined:
            lines[-1] = joined
        else:
            lines.append(piece)
    return "\n".join(lines)
