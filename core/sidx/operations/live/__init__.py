"""`follow`: one thread stays at the tip, and another looks after everything behind it."""

from sidx.operations.live.monitoring import Monitor
from sidx.operations.live.run import AfterCommit
from sidx.operations.live.starting import Request, follow

__all__ = ["AfterCommit", "Monitor", "Request", "follow"]
