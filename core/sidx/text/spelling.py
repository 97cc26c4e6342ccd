"""Helps with a name that was mistyped."""

from collections.abc import Iterable
from difflib import get_close_matches


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """A question that names the nearest known word, if one is near."""
    nearest = get_close_matches(word.lower(), list(known), n=1, cutoff=0.7)
    return f"did you mean {nearest[0]}?" if nearest else None
