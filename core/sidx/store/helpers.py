"""A chain's SQL helpers outside plugins: in a user's query, and as a server's functions for its other clients."""

import logging
import re

from sidx.database.reading import QUOTED, without_quoted
from sidx.errors import DatabaseError, DatabaseUnavailableError
from sidx.store.store import Store
from sidx_decoders.sql.expr import Function, quote, quote_all

REVISION = 1
"""Raise it when a helper is added or gives other results, so that servers get the new ones."""

_CONSTANT = "network_id"
"""The one helper that needs no brackets. As a server's function it does, so a query may have them too."""

_CALLED = re.compile(rf"(?<![\w.])([a-z]+_\w+(?=\()|{_CONSTANT}\b)")
"""ClickHouse's own functions hardly ever have such names, so most queries import nothing."""

_FIRST_CLAUSE = re.compile(QUOTED + r"|\b(SELECT|WITH(?: RECURSIVE)?)\b")

log = logging.getLogger(__name__)


def with_helpers(db: Store, statement: str) -> str:
    """A statement in the engine's spelling, with the helpers that it names in its first WITH clause."""
    bare = without_quoted(statement)
    clause = next((found for found in _FIRST_CLAUSE.finditer(statement) if found[1]), None)
    if not (clause and (called := set(_CALLED.findall(bare)))):
        return statement
    from sidx_decoders.sql.render import definition

    helpers = db.chain.sql_helpers(db.passphrase)
    if not (named := sorted(label for label in called & helpers.keys() if not _is_users_own(db, label, bare))):
        return statement
    # An alias or a column would hide a lambda of its name.
    local = {label: f"_{label}" if re.search(rf"\b{label}\b(?!\()", bare) else label for label in named}
    definitions = ", ".join(definition(local[label], helpers[label]()) for label in named)
    start = f"WITH {definitions}\nSELECT" if clause[1] == "SELECT" else f"{clause[1]} {definitions},"
    uses = re.compile(QUOTED + rf"|(?<![\w.])(?:({_CONSTANT})\b(?:\(\))?|(\w+)(?=\())")
    rest = uses.sub(lambda found: local.get(found[1] or found[2], found[0]), statement[clause.end() :])
    return statement[: clause.start()] + start + rest


def _is_users_own(db: Store, label: str, statement: str) -> bool:
    """Whether the name is that of the statement's own lambda, or for the constant, of any alias or column."""
    if label != _CONSTANT:
        return any(_ends_with_lambda(statement[: each.start()]) for each in re.finditer(rf" AS {label}\b", statement))
    if re.search(rf"\bAS {label}\b", statement):
        return True
    tables = quote_all(sorted(set(re.findall(r"\w+", statement))))
    return bool(db.rows(f"SELECT 1 FROM system.columns WHERE table IN {tables} AND name = {quote(label)}"))


def _ends_with_lambda(text: str) -> bool:
    """Whether the last item of a list has an arrow outside of all brackets."""
    while (shorter := re.sub(r"\([^()]*\)|\[[^][]*\]", "", text)) != text:
        text = shorter
    return "->" in re.split(r",|\bSELECT\b", text)[-1]


def share_helpers(db: Store, network: str) -> None:
    """Make them functions of the server, if this user may. Where they are there already, it costs one statement.

    Functions are common to all databases, so they take the network from the current one, by the subquery `network`.
    One more function lists those that sidx made, so that it never replaces anyone else's.
    """
    record = f"sidx_{db.chain.name}_helpers"
    try:
        try:
            [(revision, ours)] = db.rows(f"SELECT {record}().1, {record}().2")
        except DatabaseError as error:
            if error.code != "UNKNOWN_FUNCTION":
                raise
            revision, ours = 0, []
        if revision < REVISION:
            _create_functions(db, network, record, set(ours))
    except DatabaseUnavailableError:
        raise
    except DatabaseError as error:
        level = logging.DEBUG if error.code == "ACCESS_DENIED" else logging.WARNING
        log.log(level, "the server's other clients get no SQL helpers, which sidx itself does not need: %s", error)


def _create_functions(db: Store, network: str, record: str, ours: set[str]) -> None:
    # A user without the grant stops here, before any work is done.
    db.command(f"CREATE FUNCTION IF NOT EXISTS {record} AS () -> (0, emptyArrayString())")
    from sidx_decoders.sql.query import Raw
    from sidx_decoders.sql.render import expression

    helpers = db.chain.sql_helpers(Raw(f"assumeNotNull({network})"))
    taken = {label for (label,) in db.rows(f"SELECT name FROM system.functions WHERE name IN {quote_all(helpers)}")}
    if foreign := sorted(taken - ours):
        log.warning("the server has other functions named %s, which are left as they are", ", ".join(foreign))
    labels = [label for label in helpers if label not in foreign]
    # The names are recorded first, so that a run that is cut short still knows them for its own.
    db.command(f"CREATE OR REPLACE FUNCTION {record} AS () -> (0, {quote_all(labels)})")
    for label in labels:
        helper = helpers[label]()
        function = helper if isinstance(helper, Function) else Function([], helper)
        db.command(f"CREATE OR REPLACE FUNCTION {label} AS {expression(function)}")
    db.command(f"CREATE OR REPLACE FUNCTION {record} AS () -> ({REVISION}, {quote_all(labels)})")
