"""What a server's profile lets a user set, and which settings sidx cannot do without."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

from sidx.database.engine import Settings
from sidx.errors import DatabaseError

# The engine's defaults, on which the meaning of every statement rests. A profile may have changed them.
STOCK_BEHAVIOUR: Settings = {
    "enable_analyzer": 1,
    "join_default_strictness": "ALL",
    "short_circuit_function_evaluation": "enable",
    "count_distinct_implementation": "uniqExact",
    **dict.fromkeys(("join_use_nulls", "group_by_use_nulls", "transform_null_in", "cast_keep_nullable"), 0),
    **dict.fromkeys(("aggregate_functions_null_for_empty", "empty_result_for_aggregation_by_empty_set"), 0),
    **dict.fromkeys(("prefer_column_name_to_alias", "use_query_cache", "limit", "offset"), 0),
    # At a limit a statement must fail, and never give a part of its result.
    **{f"{kind}_overflow_mode": "throw" for kind in ("read", "result", "timeout", "group_by", "sort", "distinct")},
    **{f"{kind}_overflow_mode": "throw" for kind in ("set", "join")},
    "http_write_exception_in_output_format": 0,
}

_TUNING_PREFIXES = ("max_", "min_", "preferred_", "compile_", "optimize_", "query_plan_", "cancel_")
_TUNING = {"readonly", "insert_quorum_timeout", "output_format_arrow_compression_method"}
_TUNING |= {"output_format_parallel_formatting", "local_filesystem_read_method"}
_TUNING |= {"use_skip_indexes_on_data_read", "use_statistics", "enable_multiple_prewhere_read_steps"}

log = logging.getLogger(__name__)


class Setting(NamedTuple):
    """A row of `system.settings`."""

    value: str
    least: str | None
    most: str | None
    is_locked: bool

    def nearest(self, wanted: str | int) -> str:
        """The value closest to `wanted` that the user may have."""
        if self.is_locked:
            return self.value
        if isinstance(wanted, str):
            return wanted
        if self.most and wanted > float(self.most):
            return self.most
        return self.least if self.least and wanted < float(self.least) else str(wanted)


class Profile:
    """`dispensable` names settings that this connection can do without, beside limits and tuning."""

    def __init__(self, name: str, settings: dict[str, Setting], dispensable: Iterable[str], level: int) -> None:
        self._name, self._settings, self._level = name, settings, level
        self._dispensable = {*dispensable, *_TUNING}
        self._reported: set[str] = set()

    def permitted(self, wanted: Settings) -> dict[str, str | int]:
        """The settings to send. Raises if the profile rules out one that the result rests on."""
        sent: dict[str, str | int] = {}
        for name, value in wanted.items():
            if setting := self._settings.get(name):  # A server that lacks a setting lacks what it would turn off.
                if (nearest := setting.nearest(value)) != str(value):
                    self._do_without(name, value, nearest)
                if not setting.is_locked:
                    sent[name] = nearest
        return sent

    def _do_without(self, name: str, wanted: str | int, held: str) -> None:
        conflict = f"{self._name}: this user's profile holds {name} at {held or repr(held)}"
        if name not in self._dispensable and not name.startswith(_TUNING_PREFIXES):
            raise DatabaseError(
                f"{conflict}, and sidx needs {wanted} to give the right rows. Set that in the profile, or unlock it",
                "SETTING_CONSTRAINT_VIOLATION",
            )
        if name not in self._reported:
            self._reported.add(name)
            log.log(self._level, "%s, so sidx goes on without %s", conflict, wanted)
