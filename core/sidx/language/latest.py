"""A view of the current row for each key."""

from collections.abc import Iterable

from sidx.errors import PluginError
from sidx.language.rows import Row
from sidx.language.views import View
from sidx_decoders.patterns import Column

ADDED_COLUMNS = {
    "as_of": ("UInt32", "The last ledger at which the row is known to hold."),
    "is_whole": ("Bool", "Whether the view has a row for every key that has one on the chain."),
}


class Latest(View):
    """The current row of a table for each contract and `key`, which is a column or a list of them.

    Where storage fills the table, a row ends when its entry is removed, expires, or gets a value that does not fit, and
    the view starts from the base of state. With `history=False` only the view is made, and no table of changes.

    In the SQL of later views, the constant `NAME_is_whole` says whether no key is missing, as one is whose value
    does not fit.
    """

    def __init__(
        self, name: str, row: type[Row], key: Column | Iterable[Column] = (), doc: str = "", *, history: bool = True
    ) -> None:
        if not (isinstance(name, str) and isinstance(row, type) and issubclass(row, Row)):
            raise PluginError(f'expected Latest("name", Table, key=…), found Latest({name!r}, {row!r})')
        columns = tuple(key) if isinstance(key, Iterable) and not isinstance(key, str) else (key,)
        for column in columns:
            if not any(column is stored for stored in row.__table__.stored):
                raise PluginError(f"{name}: expected a key of stored columns of {row.__name__}, found {column!r}")
        names = tuple(column.name for column in columns if isinstance(column, Column))
        super().__init__(name, "", doc or row.__table__.doc, names)
        self.table, self.history = row.__table__, history
        self.columns = [column for column in columns if isinstance(column, Column)]
