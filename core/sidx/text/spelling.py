"""Helps with a name that was mistyped."""

import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

_QUOTES_AND_PUNCTUATION = "\"'`\u2018\u2019\u201c\u201d<>,;."


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """A question that names the nearest known word, if one is near."""
    nearest = get_close_matches(word.lower(), list(known), n=1, cutoff=0.7)
    return f"did you mean {nearest[0]}?" if nearest else None


def bare(text: str) -> str:
    """Pasted text without its spaces, invisible characters and quotes."""
    plain = unicodedata.normalize("NFKC", text)
    visible = "".join(character for character in plain if character.isprintable() and character != " ")
    return visible.strip(_QUOTES_AND_PUNCTUATION)
