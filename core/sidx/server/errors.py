"""What a request is refused with."""

from collections.abc import Iterable
from difflib import get_close_matches

from sidx.errors import SidxError

_LONGEST_ECHO = 80


class RequestError(SidxError):
    """Its message and code are the body of the reply."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message, code)
        self.status = status


def echo(text: str) -> str:
    """A client's text, as a message repeats it."""
    return repr(text if len(text) <= _LONGEST_ECHO else f"{text[:_LONGEST_ECHO]}...")


def nearest(word: str, known: Iterable[str]) -> str:
    """A question that names the nearest known word, however far it is."""
    found = get_close_matches(word[:_LONGEST_ECHO].lower(), list(known), n=1, cutoff=0)
    return f"; did you mean {found[0]}?" if found else ""
