"""`sidx plugin check`."""

from sidx.authoring.checking.report import Check, check

__all__ = ["Check", "check"]
