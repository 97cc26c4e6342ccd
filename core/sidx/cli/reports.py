"""What `status`, `validate` and `repair` print."""

from collections.abc import Iterator, Mapping
from datetime import timedelta

from sidx.audit.coverage import CAUSES, extent
from sidx.audit.problems import Kind
from sidx.audit.repair import RepairReport
from sidx.audit.state import StateCoverage
from sidx.audit.status import PluginStatus, Status
from sidx.audit.validation import Validation
from sidx.cli.words import aligned, counted, cut_short_line, ledger_ranges, lookalike_lines
from sidx.ranges import Span, Spans

BAR_CELLS = 40
MOST_FAILURES = 10


def status_lines(status: Status, unit: str) -> Iterator[str]:
    yield f"{status.database} ({status.network})"
    if (window := extent(status.lake.window)) is None:
        if status.state and status.state.snapshot:
            yield from [*state_lines(status.state, unit), *_notes(status, unit)]
        else:
            yield "The lake is empty. Load it with `sidx ingest`."
        return
    yield f"{unit.capitalize()}s {window}, with {counted(status.events, 'event')}."
    if status.last_close_time:
        lag = timedelta(seconds=max(status.lag_seconds or 0, 0))
        yield f"The last closed at {status.last_close_time:%Y-%m-%d %H:%M:%S} UTC, {lag} ago."
    yield from state_lines(status.state, unit)
    yield ""
    rows = [_row("lake", status.lake.complete, status.lake.held, window, unit)]
    rows += [_row(name, plugin.coverage.done, Spans(), window, unit) for name, plugin in status.plugins.items()]
    yield from aligned(rows)
    if notes := list(_notes(status, unit)):
        yield from ["", *notes]


def state_lines(state: StateCoverage | None, unit: str) -> Iterator[str]:
    if state is None:
        return
    answers = "members by WASM, token metadata and totals"
    origin = f", from the snapshot at {state.snapshot}" if state.snapshot not in (None, state.whole_through) else ""
    if state.is_whole:
        yield f"State is whole at {unit} {state.whole_through}{origin}: {answers} are complete."
    elif state.lost:
        yield f"State is not whole, so {answers} are incomplete."
        yield _lost_line(state.lost, unit)
    elif state.whole_through is None:
        yield f"State is known only where it changed, so {answers} are incomplete. `sidx snapshot` loads the rest."
    else:
        yield f"State is whole only through {unit} {state.whole_through}{origin}, so {answers} are incomplete."
        datasets = f" --datasets {','.join(state.datasets)}" if state.datasets else ""
        mending = f"sidx ingest SOURCE --from {state.whole_through + 1}{datasets}"
        yield f"It lacks the changes of {ledger_ranges(state.missing, unit)}. Run `{mending}`, or a later snapshot."


def _lost_line(lost: Spans, unit: str) -> str:
    return (
        f"--keep went on without the changes of {ledger_ranges(lost, unit)}, so what changed there is absent from the "
        "current state, or outdated. Only `sidx snapshot` mends that."
    )


def validation_lines(found: Validation, unit: str) -> Iterator[str]:
    yield from map(str, found.problems)
    yield from (f"{name}: {each.describe(unit)}" for name, tables in found.left_out.items() for each in tables)
    yield from (cut_short_line(name, spans, unit) for name, spans in found.cut_short.items())
    if found.selected:
        yield f"lake: only some contracts' events: {ledger_ranges(found.selected, unit)}"
    if found.lost:
        yield f"lake: {_lost_line(found.lost, unit)}"
    if found.ok:
        places = ", ".join(["the lake", *found.plugins])
        checked = ledger_ranges(found.ledgers, unit) if found.ledgers else "the base of state"
        yield f"No gaps or damage in {checked}. Checked: {places}."
    else:
        advice = (
            " `sidx repair SOURCE` redoes the ranges." if any(each.is_for_repair for each in found.problems) else ""
        )
        yield f"{counted(len(found.problems), 'problem')}.{advice}"


def repair_lines(report: RepairReport, unit: str) -> Iterator[str]:
    if report.reloaded:
        yield f"Loaded {ledger_ranges(report.reloaded, unit)}."
    yield from (f"{name}: decoded {ledger_ranges(spans, unit)}." for name, spans in report.decoded.items() if spans)
    left = report.remaining
    if left.ok:
        yield from validation_lines(left, unit)
    else:
        yield from map(str, left.problems)
        yield f"{counted(len(left.problems), 'problem')} left."


def _row(name: str, done: Spans, partial: Spans, window: Span, unit: str) -> list[str]:
    # Rounded down, so that only the whole is 100%.
    share = done.count * 1000 // window.count / 10
    return [name, f"[{_bar(done, partial, window)}]", f"{share:5.1f}%", counted(done.count, unit)]


def _bar(done: Spans, partial: Spans, window: Span) -> str:
    """A cell is `#` only if all of its ledgers are done, so that no gap is too small to show."""
    cells = []
    for index in range(BAR_CELLS):
        first, beyond = (window.first + window.count * edge // BAR_CELLS for edge in (index, index + 1))
        cell = Spans.between(first, max(first, beyond - 1))
        cells.append("#" if cell & done == cell else "+" if cell & done or cell & partial else ".")
    return "".join(cells)


def _notes(status: Status, unit: str) -> Iterator[str]:
    if status.lake.selected:
        yield f"lake: only some contracts' events: {ledger_ranges(status.lake.selected, unit)}"
    yield from _ranges("lake", status.lake.lacking | {Kind.NOT_IN_SOURCE: Spans()}, CAUSES, unit)
    unsourced = status.lake.unsourced.items()
    yield from (f"lake: not in source: {ledger_ranges(spans, unit)}: {cause}" for cause, spans in unsourced if spans)
    yield from (f"lake: without {name}: {ledger_ranges(spans, unit)}" for name, spans in status.lake.without.items())
    if names := ",".join(status.lake.unloaded):
        yield f"lake: not loaded, so no view has their rows: {names}. `sidx ingest SOURCE --datasets …` adds them"
    for name, plugin in status.plugins.items():
        yield from _plugin_notes(name, plugin, unit)
    failures = status.failures
    yield from map(str, failures[:MOST_FAILURES])
    if len(failures) > MOST_FAILURES:
        yield f"`sidx validate` lists {len(failures) - MOST_FAILURES:,} more."


def _plugin_notes(name: str, plugin: PluginStatus, unit: str) -> Iterator[str]:
    if plugin.lag_ledgers:
        yield f"{name}: {counted(plugin.lag_ledgers, unit)} behind the lake"
    yield from _ranges(name, plugin.coverage.lacking, plugin.coverage.causes, unit)
    yield from (f"{name}: {each.describe(unit)}" for each in plugin.coverage.left_out)
    if plugin.cut_short:
        yield cut_short_line(name, plugin.cut_short, unit)
    if reasons := ", ".join(f"{count:,} {reason}" for reason, count in plugin.decode_failures.items()):
        yield f"{name}: in decode_failures: {reasons}"
    yield from (f"{name}: {notice}" for notice in [*plugin.notices, *lookalike_lines(name, plugin.coverage.lookalikes)])


def _ranges(subject: str, lacking: dict[Kind, Spans], causes: Mapping[Kind, str], unit: str) -> Iterator[str]:
    """Failures are listed apart, with their causes."""
    for kind, spans in lacking.items():
        if spans and kind != Kind.FAILED:
            yield f"{subject}: {kind.replace('_', ' ')}: {ledger_ranges(spans, unit)}" + (
                f": {causes[kind]}" if kind in causes else ""
            )
