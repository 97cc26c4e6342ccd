"""Text as SQL literals."""

import re
from collections.abc import Iterable

_SPECIAL = re.compile(r"['\\]")


def quote(text: str) -> str:
    return "'" + _SPECIAL.sub(r"\\\g<0>", text) + "'"


def quote_all(texts: Iterable[str]) -> str:
    """An array literal, as `IN` takes it."""
    return "[" + ", ".join(map(quote, texts)) + "]"
