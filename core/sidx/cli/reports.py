"""What `status`, `validate` and `repair` print."""

from collections.abc import Iterator
from datetime import timedelta

from sidx.audit.coverage import CAUSES, extent
from sidx.audit.problems import Kind
from sidx.audit.repair import RepairReport
from sidx.audit.status import PluginStatus, Status
from sidx.audit.validation import Validation
from sidx.cli.words import aligned, counted, ledger_ranges, lookalike_lines
from sidx.ranges import Span, Spans

BAR_CELLS = 40
MOST_FAILURES = 10


def status_lines(status: Status) -> Iterator[str]:
    yield f"{status.database} ({status.network})"
    if (window := extent(status.lake.window)) is None:
        yield "The lake is empty. Load it with `sidx ingest`."
        return
    yield f"Ledgers {window}, with {counted(status.events, 'event')}."
    if status.last_close_time:
        lag = timedelta(seconds=max(status.lag_seconds or 0, 0))
        yield f"The last closed at {status.last_close_time:%Y-%m-%d %H:%M:%S} UTC, {lag} ago."
    yield ""
    rows = [_row("lake", status.lake.complete, status.lake.partial, window)]
    rows += [_row(name, plugin.coverage.done, Spans(), window) for name, plugin in status.plugins.items()]
    yield from aligned(rows)
    if notes := list(_notes(status)):
        yield from ["", *notes]


def validation_lines(found: Validation) -> Iterator[str]:
    yield from map(str, found.problems)
    if found.ok:
        places = ", ".join(["the lake", *found.plugins])
        yield f"No gaps or damage in {ledger_ranges(found.ledgers)}. Checked: {places}."
    else:
        yield f"{counted(len(found.problems), 'problem')}. `sidx repair SOURCE` redoes the ranges."


def repair_lines(report: RepairReport) -> Iterator[str]:
    if report.reloaded:
        yield f"Loaded {ledger_ranges(report.reloaded)}."
    yield from (f"{name}: decoded {ledger_ranges(spans)}." for name, spans in report.decoded.items() if spans)
    left = report.remaining
    if left.ok:
        yield from validation_lines(left)
    else:
        yield from map(str, left.problems)
        yield f"{counted(len(left.problems), 'problem')} left."


def _row(name: str, done: Spans, partial: Spans, window: Span) -> list[str]:
    # Rounded down, so that only the whole is 100%.
    share = done.count * 1000 // window.count / 10
    return [name, f"[{_bar(done, partial, window)}]", f"{share:5.1f}%", counted(done.count, "ledger")]


def _bar(done: Spans, partial: Spans, window: Span) -> str:
    """A cell is `#` only if all of its ledgers are done, so that no gap is too small to show."""
    cells = []
    for index in range(BAR_CELLS):
        first, beyond = (window.first + window.count * edge // BAR_CELLS for edge in (index, index + 1))
        cell = Spans.between(first, max(first, beyond - 1))
        cells.append("#" if cell & done == cell else "+" if cell & done or cell & partial else ".")
    return "".join(cells)


def _notes(status: Status) -> Iterator[str]:
    yield from _ranges("lake", status.lake.lacking)
    for name, plugin in status.plugins.items():
        yield from _plugin_notes(name, plugin)
    failures = status.failures
    yield from map(str, failures[:MOST_FAILURES])
    if len(failures) > MOST_FAILURES:
        yield f"`sidx validate` lists {len(failures) - MOST_FAILURES:,} more."


def _plugin_notes(name: str, plugin: PluginStatus) -> Iterator[str]:
    if plugin.lag_ledgers:
        yield f"{name}: {counted(plugin.lag_ledgers, 'ledger')} behind the lake"
    yield from _ranges(name, plugin.coverage.lacking)
    if reasons := ", ".join(f"{count:,} {reason}" for reason, count in plugin.decode_failures.items()):
        yield f"{name}: in decode_failures: {reasons}"
    yield from (f"{name}: {notice}" for notice in [*plugin.notices, *lookalike_lines(name, plugin.coverage.lookalikes)])


def _ranges(subject: str, lacking: dict[Kind, Spans]) -> Iterator[str]:
    """Failures are listed apart, with their causes."""
    for kind, spans in lacking.items():
        if spans and kind != Kind.FAILED:
            yield f"{subject}: {kind.replace('_', ' ')}: {ledger_ranges(spans)}" + (
                f": {CAUSES[kind]}" if kind in CAUSES else ""
            )
