"""Keeps the secrets in a URL out of messages. Providers put tokens in the userinfo, the path or the query."""

import logging
import re
from collections.abc import Iterable
from urllib.parse import unquote

_URL = re.compile(r"(?P<scheme>[a-z][\w+.-]*://)(?P<userinfo>[^/?#]*@)?(?P<host>[^/?#]*)(?P<rest>.*)", re.I | re.S)
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(://[^\s?]+)\?[^\s'\")]*[^\s'\"):,.]")
_SHORTEST_TOKEN = 4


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
