"""The examples of docs/recipes.md, on the demo's ledgers."""

import shlex

import httpx
import pytest

from sidx import Indexer
from sidx.testing import builders as b
from sidx_blend import demo
from tests.docs.blocks import blocks
from tests.support.clickhouse import as_user
from tests.support.clickhouse_server import USERS

pytestmark = pytest.mark.slow

COMMANDS, DUCKDB, POLARS, USER, PANEL = (block.text for block in blocks("recipes.md"))


def load(indexer, folder):
    indexer.ingest(b.write_lake(folder / "lake", demo.ledgers()))
    indexer.backfill("blend")


def test_duckdb_and_polars_give_the_answer_of_sidx(workdir, sidx):
    with Indexer() as indexer:
        load(indexer, workdir)
        expected = indexer.reader().rows(
            "SELECT action, count(), sum(amount), sum(fee) FROM blend_actions JOIN transactions USING tx_hash "
            "GROUP BY action ORDER BY action"
        )
    for command in COMMANDS.splitlines():
        sidx(*shlex.split(command)[1:])
    for example in (DUCKDB, POLARS):
        exec(example, names := {})
        assert names["answer"] == expected
    assert len(expected) > 2


def test_a_dashboard_reads_every_view_and_changes_nothing(workdir, front_database):
    profile, grants = USERS["dashboard"]
    assert all(f"{name} = " in USER and f"<{name}>" in profile for name in ("readonly", "max_execution_time"))
    assert [grant.split()[0] for grant in grants] == ["SELECT"]
    server, database = as_user(front_database, "dashboard").rsplit("/", 1)

    def ask(sql, **settings):
        return httpx.post(server, params={"database": database, **settings}, content=sql, timeout=60)

    with Indexer(front_database) as indexer:
        load(indexer, workdir)
        [(actions,)] = indexer.reader().rows("SELECT count() FROM blend_actions")
    panel = ask(PANEL, max_execution_time=100).raise_for_status().text.splitlines()
    assert sum(int(line.split("\t")[2]) for line in panel) == actions > 0
    for view in set(ask(r"SHOW TABLES NOT LIKE '\_%'").text.split()) - {"dex_candles"}:
        assert ask(f"SELECT * FROM {view} LIMIT 1 FORMAT Null").text == "", view
    for refused in ("TRUNCATE TABLE _ledgers", "SELECT * FROM file('users.xml', LineAsString)"):
        assert "Not enough privileges" in ask(refused).text
    assert "shouldn't be greater than 300" in ask("SELECT 1", max_execution_time=301).text
