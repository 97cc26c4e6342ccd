"""Fixtures that every area of the suite may use."""

import pytest

from sidx.chains.choosing import open_store

pytest_plugins = ["tests.support.cli", "tests.support.clickhouse", "tests.support.minio"]


@pytest.fixture
def db(tmp_path):
    """An empty embedded database on pubnet. While it is open, this process can open no other directory."""
    with open_store(str(tmp_path / "db"), None) as database:
        yield database
