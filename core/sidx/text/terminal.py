"""Makes text from the chain, a file or a library safe to show."""

import json


def printable(text: str) -> str:
    """The text with each character that could steer a terminal written as its JSON escape."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else _escape(character) for character in text)


def printable_lines(text: str) -> str:
    return "\n".join(printable(line) for line in text.split("\n"))


def _escape(character: str) -> str:
    return json.dumps(character)[1:-1]
