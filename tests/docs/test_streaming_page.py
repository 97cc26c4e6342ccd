"""The examples of docs/streaming.md, and the client in `examples`, on the demo's database."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from sidx import Indexer
from sidx.testing import builders as b
from sidx_blend import demo
from tests.docs.blocks import DOCS, blocks
from tests.operations.histories import eventually
from tests.support.api import served, unordered
from tests.support.streams import events_in, rows_of

pytestmark = pytest.mark.slow

TABLE = "blend_actions"


@pytest.fixture
def source(workdir):
    return b.write_lake(workdir / "lake", demo.ledgers())


def test_the_examples_do_what_the_page_says(source, capsys):
    asking, reply, program = (block.text for block in blocks("streaming.md"))
    rows, retraction = events_in([*reply.replace("…", "").splitlines(), ""])
    with Indexer() as indexer, served(indexer) as api:
        indexer.ingest(source)
        indexer.backfill("blend")
        path = re.search("8080(.*)'", asking)[1] + "&wait=false"
        first, *_, last = events_in(api.get(path).text.split("\n"))
        assert first | {"rows": [], "cursor": "CURSOR"} == rows
        indexer.backfill("blend", retraction["first"], force=True)
        again = next(events_in(api.get(f"{path}&after={last['cursor']}").text.split("\n")))
        assert again | {"cursor": "CURSOR"} == retraction
        count = len(rows_of(indexer, TABLE))
    exec(program, {})
    assert capsys.readouterr().out == f"{count} rows, whole through {rows['last']}\n"


@contextmanager
def mirroring(url, table=TABLE):
    command = [sys.executable, DOCS.parent / "examples" / "mirror.py", url, table, "app.sqlite"]
    with subprocess.Popen(command, env=os.environ | {"no_proxy": "*"}, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def mirrored(through):
    with closing(sqlite3.connect("app.sqlite")) as db:
        whole = "SELECT row FROM rows WHERE (SELECT complete_through FROM progress) = ?"
        is_made = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'progress'").fetchone()
        return is_made and unordered(json.loads(row) for (row,) in db.execute(whole, [through]))


def test_the_mirror_equals_the_table_through_kills_repairs_and_restarts(source):
    def load(first, last, force=False):
        indexer.ingest(source, first, last, force=force)
        indexer.backfill("blend")
        rows = rows_of(indexer, TABLE)
        assert rows
        return rows

    with Indexer() as indexer:
        rows = load(None, 60_000_020)
        with indexer.serving(0) as url, mirroring(url):
            eventually(lambda: mirrored(60_000_020) == rows)
        rows = load(60_000_015, 60_000_025, force=True)
        with mirroring(url), indexer.serving(port := int(url.rpartition(":")[2])):
            eventually(lambda: mirrored(60_000_025) == rows)
            with mirroring(url, "ledgers") as other:
                assert "Start again" in other.communicate(timeout=60)[1]
        with mirroring(url):
            with indexer.serving(port):
                rows = load(None, 60_000_028)
                eventually(lambda: mirrored(60_000_028) == rows)
            rows = load(60_000_010, None, force=True)
            with indexer.serving(port):
                eventually(lambda: mirrored(60_000_032) == rows)
