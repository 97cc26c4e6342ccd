"""The steps from each format to the next, one file a step.

After an interruption all the steps of a format run again, so a step must be harmless after any part of itself or of a
later one. Two processes may run them at once.
"""

from collections.abc import Callable

from sidx.store.migrations import step_1_commit_log, step_2_lake_lines
from sidx.store.store import Store

STEPS: dict[int, list[Callable[[Store], None]]] = {
    2: [step_1_commit_log.migrate, step_2_lake_lines.migrate],
}
"""By the format that they lead to, in order."""
