"""`follow`: one thread stays at the tip, and two look after everything behind it."""

from sidx.live.monitoring import Monitor
from sidx.live.run import AfterCommit

__all__ = ["AfterCommit", "Monitor"]
