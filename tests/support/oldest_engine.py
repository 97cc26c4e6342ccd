"""A pytest plugin for `make oldest-engine`, where chdb stands in for the oldest server that sidx supports.

That chdb can neither listen nor take a streamed insert, so rows reach it through a file.
"""

import tempfile

import chdb
import pyarrow.ipc
import pytest

from sidx.database import quote
from sidx.database.embedded import Embedded
from sidx.database.server import LOWEST_VERSION


def insert_from_file(engine, table, rows, _on_copied):
    with tempfile.NamedTemporaryFile() as file:
        with pyarrow.ipc.new_stream(file.name, rows.schema) as writer:
            writer.write_table(rows)
        columns = ", ".join(f"`{name}`" for name in rows.column_names)
        engine.command(f"INSERT INTO {table} ({columns}) FROM INFILE {quote(file.name)} FORMAT ArrowStream", {})


def pytest_configure():
    if not chdb.engine_version.startswith(f"{LOWEST_VERSION}."):
        raise pytest.UsageError(f"the engine is {chdb.engine_version}, not {LOWEST_VERSION}. Run `make oldest-engine`")
    Embedded.insert = insert_from_file


def pytest_collection_modifyitems(items):
    """Of the plugins' tests, only the snapshots. They reach every parser and view, and this engine plans slowly."""
    items[:] = [each for each in items if each.nodeid.startswith("tests/") or "assert_snapshot" in each.fixturenames]
