"""The URL of a ClickHouse server. No refusal repeats it: where it is malformed, any part may be the password."""

from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from sidx.errors import DatabaseError

OPTIONS = ("user", "password", "database", "verify", "ca_cert", "client_cert", "client_cert_key")
# The driver takes any other word for "do not verify".
_VERIFY_VALUES = ("true", "false", "1", "0", "yes", "no", "y", "n", "proxy")


@dataclass(frozen=True)
class ServerUrl:
    public_name: str
    database: str
    """Empty for the user's default one."""
    secrets: tuple[str, ...] = field(repr=False)
    client_arguments: dict[str, Any] = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> Self:
        parts = _split(url)
        options = _options(parts.query)
        database = options.pop("database", unquote(parts.path.strip("/")))
        name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/{database}"
        passwords = [parts.password, unquote(parts.password or ""), options.get("password")]
        # The driver ignores the scheme, and would send the password in the clear to any port but 443 and 8443.
        address = {"dsn": parts._replace(query="").geturl(), "secure": parts.scheme == "https"}
        return cls(name, database, tuple(filter(None, passwords)), address | options)


def _split(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        well_formed = parts.hostname and parts.port != 0 and "@" not in parts.path + parts.query + parts.fragment
    except ValueError:
        well_formed = False
    if not well_formed or parts.scheme not in ("http", "https"):
        raise DatabaseError(
            "the database URL must be http:// or https:// followed by [USER:PASSWORD@]HOST[:PORT][/NAME], "
            "with special characters in the password percent-encoded"
        )
    return parts


def _options(query: str) -> dict[str, str]:
    options = dict(parse_qsl(query))
    if not options.keys() <= set(OPTIONS):
        raise DatabaseError(f"the database URL may have only these options: {', '.join(OPTIONS)}")
    if options.get("verify", "true").lower() not in _VERIFY_VALUES:
        raise DatabaseError("`verify` in the database URL must be true or false")
    return {"username" if name == "user" else name: value for name, value in options.items()}
