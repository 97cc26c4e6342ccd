"""`follow`: one thread stays at the tip, and another looks after everything behind it."""

from sidx.live.monitoring import Monitor
from sidx.live.run import AfterCommit
from sidx.live.starting import Request, follow

__all__ = ["AfterCommit", "Monitor", "Request", "follow"]
