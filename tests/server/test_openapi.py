"""schemathesis sends what the document allows and what it does not, and checks each reply against it."""

import subprocess
import sys
from pathlib import Path

import pytest

from sidx import Indexer
from sidx.testing import builders as b
from sidx_blend import demo
from tests.support.api import served

TABLES = "blend_actions|blend_positions|contract_storage|contract_versions|dex_trades_plain|tokens"


@pytest.fixture(scope="module")
def indexer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with Indexer(folder / "db") as opened:
        opened.ingest(b.write_lake(folder / "lake", demo.ledgers()))
        opened.backfill("blend")
        yield opened


@pytest.mark.slow
def test_the_server_does_what_its_document_says(indexer, workdir):
    with Indexer(indexer.settings.db, serve_token="sesame") as guarded, guarded.serving(0) as url:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json", "--no-color"]
        command += ["--header", "Authorization: Bearer sesame", "--seed", "1", "--generation-database", "none"]
        command += ["--include-path-regex", f"^/(health|metrics|stream|tables|tables/({TABLES}))$"]
        command += ["--phases", "fuzzing", "--max-examples", "25", "--suppress-health-check", "all"]
        # No schema can say which texts are cursors.
        command += ["--checks", "all", "--exclude-checks", "positive_data_acceptance"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Tested: 10" in result.stdout, result.stdout


EDGES = {"date-time": ["0001-01-01T00:00:00Z", "2026-06-19T12:00:00.5+02:00"], "date": ["2026-06-19"]}


def values_of(schema):
    schema = schema.get("items", schema)
    if "enum" in schema or "format" in schema:
        return schema.get("enum") or EDGES[schema["format"]]
    if "minimum" in schema:
        return [schema["minimum"], schema["maximum"]]
    return ["0"] if "pattern" in schema else {"boolean": [True], "number": [-1.5e300]}.get(schema["type"], ["'\\\0"])


@pytest.mark.long
def test_every_kind_of_filter_in_the_document_is_taken(indexer):
    with served(indexer) as api:
        tables, tried, paths = api.tables(), set(), api.get("/openapi.json").json()["paths"]
        del tables["dex_candles"], paths["/tables/dex_candles"]
        # Views go last, since they take longer to plan.
        for path, entry in sorted(paths.items(), key=lambda each: tables.get(each[0][8:], {}).get("kind", "")):
            for parameter in (each for each in entry["get"]["parameters"] if "name" in each and "/tables/" in path):
                table, (name, _, operator) = tables[path.rpartition("/")[2]], parameter["name"].partition(".")
                [kind] = [(column["type"], operator) for column in table["columns"] if column["name"] == name]
                for value in values_of(parameter["schema"]) if kind not in tried else ():
                    assert api.get(path, params={parameter["name"]: value}).status_code == 200, (path, parameter)
                tried.add(kind)
        for name, table in tables.items():
            assert table["key"], name
            assert api.page(name, limit=1)["complete_through"] == table["complete_through"]
    assert len(tried) > 50
