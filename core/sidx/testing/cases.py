"""Many small cases that share one backfill."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from sidx.testing.decoding import Plugin, decode

if TYPE_CHECKING:
    from sidx.testing.builders import Effect


def decode_cases(plugin: Plugin, cases: "Mapping[str, Iterable[Effect]]", **options: Any) -> Callable[..., list[Any]]:
    """Decode each case as one operation, in a ledger of its own. The options are those of `decode`.

    The result is called with a case's name, a table and columns, and picks among that case's rows.
    """
    from sidx.testing import builders

    chain = builders.Chain()
    ledgers = {case: chain.add(builders.transaction(*effects)).sequence for case, effects in cases.items()}
    decoded = decode(plugin, chain, **options)

    def pick(case: str, table: str, *columns: str) -> list[Any]:
        rows = zip(decoded.pick(table, "ledger"), decoded.pick(table, *columns), strict=True)
        return [values for ledger, values in rows if ledger == ledgers[case]]

    return pick
