"""Text for people: safe to print, with hints for what was mistyped, and without the secrets of URLs."""

import json
import logging
import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from urllib.parse import unquote

_QUOTES_AND_PUNCTUATION = "\"'`\u2018\u2019\u201c\u201d<>,;."

_URL = re.compile(r"(?P<scheme>[a-z][\w+.-]*://)(?P<userinfo>[^/?#]*@)?(?P<host>[^/?#]*)(?P<rest>.*)", re.I | re.S)
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(://[^\s?]+)\?[^\s'\")]*[^\s'\"):,.]")
_SHORTEST_TOKEN = 4


def printable(text: str) -> str:
    """The text with each character that could steer a terminal written as its JSON escape."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else _escape(character) for character in text)


def printable_lines(text: str) -> str:
    return "\n".join(printable(line) for line in text.split("\n"))


def _escape(character: str) -> str:
    return json.dumps(character)[1:-1]


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """A question that names the nearest known word, if one is near."""
    nearest = get_close_matches(word.lower(), list(known), n=1, cutoff=0.7)
    return f"did you mean {nearest[0]}?" if nearest else None


def bare(text: str) -> str:
    """Pasted text without its spaces, invisible characters and quotes."""
    plain = unicodedata.normalize("NFKC", text)
    visible = "".join(character for character in plain if character.isprintable() and character != " ")
    return visible.strip(_QUOTES_AND_PUNCTUATION)


def public_name(text: str) -> str:
    """A URL's scheme, host and port. Other text is left as it is."""
    url = _URL.fullmatch(text)
    if url is None:
        return text
    # An @ further on may end a password with a slash in it, and then what looks like the host is a part of that.
    return url["scheme"] + ("***" if "@" in url["rest"] else url["host"])


def secrets_in(text: str) -> set[str]:
    """Each part of a URL that may be a token."""
    url = _URL.fullmatch(text)
    parts = re.split(r"[:@/?#&=]", f"{url['userinfo'] or ''}{url['rest']}") if url else []
    return {form for part in parts for form in (part, unquote(part)) if len(form) >= _SHORTEST_TOKEN}


def redact(message: str, secrets: Iterable[str]) -> str:
    """For text from a server or a library, which may repeat what it was sent."""
    for secret in sorted(secrets, key=len, reverse=True):
        message = message.replace(secret, "***")
    return message


def without_secrets(text: str) -> str:
    """The text without the credentials and query strings of its URLs, for when the secrets are not known."""
    return _QUERY.sub(r"\1", _CREDENTIALS.sub("", text))


def silence_wire_logs() -> None:
    """At DEBUG these libraries log URLs and tokens. They do so now only if they are asked by name."""
    for logger in map(logging.getLogger, ("botocore", "urllib3")):
        logger.setLevel(logger.level or logging.ERROR)


def rough_count(count: float) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"


def rough_size(size: float) -> str:
    return _in_largest_unit(size, {"TB": 1e12, "GB": 1e9, "MB": 1e6, "kB": 1e3})


def rough_duration(seconds: float) -> str:
    return _in_largest_unit(seconds, {"days": 86_400, "h": 3600, "min": 60, "s": 1})


def _in_largest_unit(amount: float, units: dict[str, float]) -> str:
    unit = next((unit for unit, size in units.items() if amount >= 2 * size), list(units)[-1])
    return f"{float(f'{amount / units[unit]:.2g}'):,g} {unit}"
