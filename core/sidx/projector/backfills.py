"""Backfills several plugins side by side, since planning a statement takes only one core."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from sidx.errors import DatabaseError, DatabaseUnavailableError, PluginError, SidxError
from sidx.language import Protocol
from sidx.projector.run import BackfillReport, Projector
from sidx.ranges import Span
from sidx.ranges.spans import Progress
from sidx.store import Store

PLUGINS_AT_ONCE = 2
"""Each may take over a gigabyte."""


def backfill_all(
    db: Store,
    protocols: Sequence[Protocol],
    span: Span,
    force: bool,
    progress: Progress | None,
    require_members: Callable[[str], None],
) -> dict[str, BackfillReport | SidxError]:
    """Each plugin's report, or the error that stopped it alone, in the order given."""
    meters: dict[str, tuple[int, int]] = {}

    def backfill(protocol: Protocol) -> BackfillReport | SidxError:
        def advance(done: int, total: int) -> None:
            meters[protocol.name] = (done, total)
            if progress:
                progress(*map(sum, zip(*meters.copy().values(), strict=True)))

        try:
            require_members(protocol.name)
            return Projector(db, protocol).backfill(span, force, advance)
        except DatabaseUnavailableError:
            raise
        except (PluginError, DatabaseError) as error:
            return error

    if len(protocols) == 1:
        return {protocols[0].name: backfill(protocols[0])}
    # Those that read every contract take longest, and so start first.
    ordered = sorted(protocols, key=lambda protocol: not any(role.any_contract for role in protocol.roles.values()))
    pool = ThreadPoolExecutor(PLUGINS_AT_ONCE, "sidx-backfill")
    try:
        tasks = {protocol.name: pool.submit(backfill, protocol) for protocol in ordered}
        return {protocol.name: tasks[protocol.name].result() for protocol in protocols}
    finally:
        pool.shutdown(cancel_futures=True)
