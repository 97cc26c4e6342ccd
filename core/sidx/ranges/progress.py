"""How a long job reports to its caller."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Takes the ledgers done and their total."""
