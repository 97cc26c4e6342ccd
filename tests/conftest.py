"""Fixtures that every area of the suite may use."""

pytest_plugins = ["tests.support.clickhouse"]
