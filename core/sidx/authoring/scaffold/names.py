"""A contract's names, made into names that Python, SQL and sidx accept."""

import builtins
import keyword
import re
import unicodedata
from collections.abc import Container, Iterable
from itertools import chain, count

from sidx.text import printable

_LONGEST = 48


class Names:
    """Gives each name once."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)

    def take(self, stem: str, ending: str = "", separator: str = "_") -> str:
        candidates = chain([stem + ending], (f"{stem}{separator}{number}{ending}" for number in count(2)))
        name = next(each for each in candidates if each not in self._taken)
        self._taken.add(name)
        return name


def snake_case(text: str, fallback: str) -> str:
    letters = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    parted = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", letters)
    name = "_".join(re.findall("[A-Za-z0-9]+", parted)).lower()
    return (name if name[:1].isalpha() else f"{fallback}_{name}")[:_LONGEST].rstrip("_")


def table_name(plugin: str, event: str) -> str:
    """Without the plugin's name, which will stand before it."""
    return snake_case(snake_case(event, "event").removeprefix(f"{plugin}_"), "event")


def class_name(table: str, imported: Container[str]) -> str:
    name = "".join(word.capitalize() for word in table.split("_"))
    return f"{name}Event" if name in imported or name in (*dir(builtins), "I", "O") else name


def column_name(path: Iterable[str], reserved: Container[str]) -> str:
    name = snake_case(" ".join(path), "value")
    name = f"value_{name}" if name.startswith("as_") else name
    if name.endswith(("_xdr", "_bytes")):  # Results would show such a column's text as hex.
        return f"{name}_value"
    return f"event_{name}" if name in reserved else name


def attribute(column: str) -> str:
    """A table drops the `_`. Linters take a lone `l` for a digit."""
    return f"{column}_" if keyword.iskeyword(column) or column in ("l", "mro") else column


def prose(text: str) -> str:
    """A comment on one line, with nothing that could act on a terminal."""
    return printable(" ".join(text.split()))
