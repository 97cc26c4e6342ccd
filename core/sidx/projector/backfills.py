"""Backfills several plugins side by side, since planning a statement takes only one core."""

from collections.abc import Callable, Container, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from sidx.errors import DatabaseError, DatabaseUnavailableError, PluginError, SidxError
from sidx.language import Protocol
from sidx.projector.report import BackfillReport
from sidx.projector.run import Projector
from sidx.ranges import Span
from sidx.ranges.spans import Progress
from sidx.store import Store

PLUGINS_AT_ONCE = 2
"""Each may take over a gigabyte."""


def backfill_all(
    db: Store,
    protocols: Sequence[Protocol],
    span: Span,
    forced: Container[str],
    progress: Progress | None,
    require_members: Callable[[str], None],
) -> dict[str, BackfillReport | SidxError]:
    """Each plugin's report, or the error that stopped it alone, in the order given: dependencies first."""
    meters: dict[str, tuple[int, int]] = {}
    tasks: dict[str, Future[BackfillReport | SidxError]] = {}

    def backfill(protocol: Protocol) -> BackfillReport | SidxError:
        def advance(done: int, total: int) -> None:
            meters[protocol.name] = (done, total)
            if progress:
                progress(*map(sum, zip(*meters.copy().values(), strict=True)))

        for name in protocol.depends_on:
            if isinstance(error := tasks[name].result(), SidxError):
                return PluginError(f"the plugin {protocol.name} depends on {name}, which failed: {error}")
        try:
            require_members(protocol.name)
            return Projector(db, protocol).backfill(span, protocol.name in forced, advance)
        except DatabaseUnavailableError:
            raise
        except (PluginError, DatabaseError) as failure:
            return failure

    if len(protocols) == 1:
        return {protocols[0].name: backfill(protocols[0])}
    pool = ThreadPoolExecutor(PLUGINS_AT_ONCE, "sidx-backfill")
    try:
        for protocol in sorted(protocols, key=_turn):
            tasks[protocol.name] = pool.submit(backfill, protocol)
        return {protocol.name: tasks[protocol.name].result() for protocol in protocols}
    finally:
        pool.shutdown(cancel_futures=True)


def _turn(protocol: Protocol) -> int:
    """Those that read every contract take longest, and so start first. Those that wait for others start last."""
    return 2 if protocol.depends_on else not any(role.any_contract for role in protocol.roles.values())
