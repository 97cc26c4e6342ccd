"""The test kit for plugin authors."""

from sidx.testing import builders

__all__ = ["builders"]
