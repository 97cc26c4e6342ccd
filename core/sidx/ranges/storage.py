"""Tables whose rows carry an attempt, and the views that show only the owners' rows."""

from collections.abc import Sequence

from sidx.database import Database, quote
from sidx_templates import render


def storage_sql(storage_name: str, columns_ddl: str, order_by: str) -> str:
    """The DDL of a storage table. The columns include `ledger`, and `_attempt` is added to them."""
    return render("ddl/storage.sql.j2", name=storage_name, columns=columns_ddl, order_by=order_by)


def create_storage(db: Database, storage_name: str, columns_ddl: str, order_by: str) -> None:
    db.command(storage_sql(storage_name, columns_ddl, order_by))


def owner_view_sql(dataset: str, storage_name: str, select_list: str, where: str | None = None) -> str:
    """The SELECT of a view. Put it in parentheses to unite it with another."""
    return render("ddl/owner_view.sql.j2", dataset=quote(dataset), name=storage_name, select=select_list, where=where)


def count_rows(db: Database, storage_names: Sequence[str], condition: str) -> dict[str, int]:
    counts = [f"SELECT {quote(name)}, count() FROM {name} WHERE {condition}" for name in storage_names]
    return dict(db.rows(" UNION ALL ".join(counts)))
