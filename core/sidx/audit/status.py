"""`status`: how much is loaded and decoded, how far behind it is, and what has failed."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from sidx.audit.base import undecoded_base
from sidx.audit.coverage import LakeCoverage, PluginCoverage, extent, failure_problems, plugin_states
from sidx.audit.problems import Kind, Problem, span_json
from sidx.audit.state import StateCoverage
from sidx.chain import LAKE, LEDGERS
from sidx.projector.absence import cut_short
from sidx.projector.state import State
from sidx.projector.unread import describe_unread, unread_entries
from sidx.ranges import Spans
from sidx.registry import Registry
from sidx.store import Store

QUERIES_AT_ONCE = 3


@dataclass(frozen=True)
class PluginStatus:
    coverage: PluginCoverage
    lag_ledgers: int
    """The lake's ledgers after the last one that is decoded."""
    decode_failures: dict[str, int]
    """By reason."""
    notices: list[str]
    cut_short: Spans
    """The ledgers in which calls that it may read were not all recorded."""

    def as_json(self) -> dict[str, object]:
        return {
            "decoded": _ranges(self.coverage.done),
            **_ranges_by_kind(self.coverage.lacking),
            "left_out": [each.as_json() for each in self.coverage.left_out],
            "cut_short": _ranges(self.cut_short),
            "lag_ledgers": self.lag_ledgers,
            "decode_failures": self.decode_failures,
            "notices": self.notices,
            "lookalikes": [asdict(each) for each in self.coverage.lookalikes],
        }


@dataclass(frozen=True)
class Status:
    database: str
    network: str
    lake: LakeCoverage
    events: int
    last_close_time: datetime | None
    plugins: dict[str, PluginStatus]
    state: StateCoverage | None

    @property
    def lag_seconds(self) -> int | None:
        """Since the lake's last ledger closed."""
        return int((datetime.now(UTC) - self.last_close_time).total_seconds()) if self.last_close_time else None

    @property
    def failures(self) -> list[Problem]:
        """The problems that have a cause to tell."""
        of_plugins = [fault for plugin in self.plugins.values() for fault in plugin.coverage.faults]
        return failure_problems(self.lake.failures, LAKE) + of_plugins

    def as_json(self) -> dict[str, object]:
        lake = {
            **span_json(extent(self.lake.owners.spans)),
            "ledgers": self.lake.complete.count,
            "events": self.events,
            "complete": _ranges(self.lake.complete),
            "only": _ranges(self.lake.selected),
            **_ranges_by_kind(self.lake.lacking),
            "without": {name: _ranges(spans) for name, spans in self.lake.without.items()},
            "not_loaded": list(self.lake.unloaded),
            "last_close_time": self.last_close_time and self.last_close_time.isoformat(),
            "lag_seconds": self.lag_seconds,
        }
        return {
            "database": self.database,
            "network": self.network,
            "lake": lake,
            "state": self.state and self.state.as_json(),
            "plugins": {name: plugin.as_json() for name, plugin in self.plugins.items()},
            "failures": [problem.as_json() for problem in self.failures],
        }


def status(db: Store, registry: Registry, network: str) -> Status:
    lake, names = LakeCoverage.read(db), plugin_states(db, registry)
    [(events, last_close_time)] = db.rows(
        f"SELECT sum({db.chain.events.count_column}), maxOrNull(ledger_close_time) FROM {LEDGERS} "
        f"WHERE {lake.owners.sql_filter()}"
    )
    with ThreadPoolExecutor(QUERIES_AT_ONCE) as pool:
        counting = pool.submit(_decode_failures, db) if names else None
        coverages = list(pool.map(lambda name: PluginCoverage.of(name, names[name](), lake.held), names))
    failures = counting.result() if counting else {}
    plugins, state = {}, StateCoverage.read(db)
    for name, coverage in zip(names, coverages, strict=True):
        loaded = (lake.complete | lake.selected) - coverage.lacking[Kind.INCOMPLETE]
        ahead = loaded & Spans.between(coverage.done.last + 1 if coverage.done else None)
        decoded = names[name]()
        notices = [f"{each.detail}. Run `sidx plugin backfill {name}`" for each in undecoded_base(decoded)]
        notices += describe_unread(name, unread_entries(decoded)) if isinstance(decoded, State) else []
        notices += _notices(db, registry, coverage, lake, state)
        cut = cut_short(decoded, lake.complete) if isinstance(decoded, State) else Spans()
        plugins[name] = PluginStatus(coverage, ahead.count, failures.get(name, {}), notices, cut)
    return Status(db.name, network, lake, events, last_close_time, plugins, state)


def _decode_failures(db: Store) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for plugin, reason, count in db.rows(
        "SELECT plugin, reason, count() FROM decode_failures GROUP BY ALL ORDER BY ALL"
    ):
        counts[plugin][reason] = count
    return counts


def _notices(
    db: Store, registry: Registry, coverage: PluginCoverage, lake: LakeCoverage, state: StateCoverage | None
) -> list[str]:
    if not lake.owners or not (protocol := registry.find(coverage.name)):
        return []
    start = lake.owners.spans.first if coverage.known_from is None else coverage.known_from
    return [
        f"the lake starts at {db.chain.unit} {start}, after its {role.name} did at {first}, so contracts made "
        "in between are watched only if the plugin or sidx.toml lists them"
        for role in protocol.roles.values()
        if (first := role.first_ledgers.get(db.passphrase, start)) < start
        and not (role.members_by_wasm and state and state.is_whole)
    ]


def _ranges(spans: Spans) -> list[object]:
    return [span_json(span) for span in spans]


def _ranges_by_kind(lacking: dict[Kind, Spans]) -> dict[str, object]:
    return {kind: _ranges(spans) for kind, spans in lacking.items()}
