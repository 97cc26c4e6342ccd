"""The views that unite all plugins' parts, also of those plugins that are not installed here."""

import threading
from collections.abc import Iterable

from sidx.chain import Ticker
from sidx.compiler import schema
from sidx.compiler.markets import MARKET_VIEWS, market_ddl
from sidx.store import Store
from sidx.store.activity import ACTIVITY, create_activity
from sidx.store.schema import table_names
from sidx.store.views import part_name

OPERATOR_TICKERS = "_operator_tickers"
ALL_SHARED = frozenset({*schema.SHARED_VIEWS, *MARKET_VIEWS, ACTIVITY})

RENEWING = threading.RLock()
"""A shared view is made from a listing of its parts, which another plugin's switch would outdate."""


def renew_shared_views(db: Store, changed: set[str], leaving: Iterable[str] = ()) -> None:
    """Make those that are absent, or that read a changed part. They no longer read what is `leaving`."""

    def is_due(shared: str) -> bool:
        # A database that lacks one may be older than the columns of the others.
        is_outdated = not existing >= schema.SHARED_VIEWS.keys()
        return is_outdated or shared not in existing or any(name.startswith(part_name(shared, "")) for name in changed)

    with RENEWING:
        existing = table_names(db).difference(leaving)
        for shared in filter(is_due, schema.SHARED_VIEWS.keys() - MARKET_VIEWS):
            parts = sorted(name for name in existing if name.startswith(part_name(shared, "")))
            db.command(schema.shared_view_ddl(shared, parts, db.chain.naming))
        if OPERATOR_TICKERS in changed or any(map(is_due, MARKET_VIEWS)):
            for statement in market_ddl(db.chain, _tickers(db, existing), existing):
                db.command(statement)
        if is_due(ACTIVITY):
            create_activity(db, leaving)


def operator_tickers(db: Store, existing: set[str]) -> list[Ticker]:
    return (
        [Ticker(*row) for row in db.rows(f"SELECT * FROM {OPERATOR_TICKERS}")] if OPERATOR_TICKERS in existing else []
    )


def _tickers(db: Store, existing: set[str]) -> list[Ticker]:
    """An operator's name for a token replaces the chain's own."""
    listed, named = db.chain.tickers.get(db.passphrase, ()), operator_tickers(db, existing)
    decimals, renamed = {each.contract: each.decimals for each in listed}, {each.contract for each in named}
    kept = [each for each in listed if each.contract not in renamed]
    return kept + [each._replace(decimals=decimals.get(each.contract, each.decimals)) for each in named]
